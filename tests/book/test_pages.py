"""A small book with the real configuration, read as a reader would."""

import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from recipeplan.book import building, display
from recipeplan.book.building import VARIABLE, Repository
from recipeplan.book.cells import verdict
from recipeplan.errors import RecipeplanError
from recipeplan.settings import ROOT

URL = "https://github.com/someone/recipes"
CHAPTERS = {  # in the book's order: the tables of each, by caption and row
    "front": [],
    "definitions": [("What changes", "Kendall τ"), ("What changes", "NeuroLogic")],
    "zeta": [("Table 4. GPT-2", "Beam"), ("Table 4. Zero-shot", "Beam")],
    "five": [("Table 4, P1", "Kendall τ")],
}


def executed(name, patch):
    shown = []
    patch.setattr(display, "display", lambda html: shown.append(html.data))
    for caption, row in CHAPTERS[name]:
        display.table({row: {"Score": "high"}}, caption, "Ours.")
    tables = new_code_cell("hiddenword = 'Kendall'", metadata={"tags": ["hide-input"]})
    tables.outputs = [new_output("display_data", {"text/html": html}) for html in shown]
    text = new_markdown_cell(f"# {name.title()}\n\n## A table\n\nSee Table 4.\n\n## Later")
    language = {"language_info": {"name": "python"}}
    return new_notebook(cells=[text, tables], metadata=language)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    root = tmp_path_factory.mktemp("book")
    shutil.copytree(ROOT / "chapters" / "_static", root / "chapters" / "_static")
    for name in ("_config.yml", "references.bib"):
        shutil.copy(ROOT / name, root)
    for name in CHAPTERS:
        shutil.copy(ROOT / "chapters" / "credits.md", root / "chapters" / f"{name}.md")
    files = ", ".join(f"{{file: chapters/{name}}}" for name in list(CHAPTERS)[1:])
    (root / "_toc.yml").write_text(f"format: jb-book\nroot: chapters/front\nchapters: [{files}]")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VARIABLE, f"{URL}.git")
        patch.setattr(
            building,
            "execute_chapter",
            lambda _, to, __: nbformat.write(executed(to.stem, patch), to),
        )
        return building.build_book(root, root / "build", {}).parent


@pytest.fixture(scope="module")
def site(build):
    """Served, since a browser reads no excerpts from files."""
    handler = partial(SimpleHTTPRequestHandler, directory=build / "html")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def read(build, name):
    return BeautifulSoup((build / f"html/chapters/{name}.html").read_bytes(), "html.parser")


def test_a_page_links_to_its_source_and_to_a_notebook_that_installs_the_project(build):
    assert [link["href"] for link in read(build, "zeta").select(".page-links a")] == [
        f"{URL}/blob/main/chapters/zeta.md?plain=1",
        "https://colab.research.google.com/github/someone/recipes/blob/colab/zeta.ipynb",
        URL,
    ]
    install, title, *_ = nbformat.read(build / "colab" / "zeta.ipynb", 4).cells
    assert f"--branch main {URL} book\n%pip install" in install.source
    assert title.source.startswith("# Code and credits")


def test_the_repository_may_be_absent_or_elsewhere_but_not_misspelt(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    assert Repository.configured({"repository": {"url": ""}}) is None
    elsewhere = Repository.configured({"repository": {"url": "https://example.org/a/b/"}})
    assert list(elsewhere.links("chapters/one")) == ["Source of this page", "Repository"]
    with pytest.raises(RecipeplanError, match="OWNER/NAME, not 'someone/recipes'"):
        Repository.configured({"repository": {"url": "someone/recipes"}})


def test_search_finds_a_word_in_a_table(site, page):
    page.goto(f"{site}/search.html?q=Kendall")
    page.wait_for_selector("ul.search a[href*='five.html']")


def test_on_a_phone_the_drawer_closes(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{site}/chapters/zeta.html")
    page.click(".secondary-toggle:visible")
    page.click("dialog[open] a[href='#later']")
    assert page.locator("dialog[open]").count() == 0


def test_a_highlighted_link_reads_in_dark_mode_and_a_verdict_on_paper(site, page):
    def style(selector, name):
        return page.eval_on_selector(selector, f"found => getComputedStyle(found).{name}")

    def luminance(colour):
        channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
        red, green, blue = (((value + 0.055) / 1.055) ** 2.4 for value in channels)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    page.emulate_media(color_scheme="dark")
    page.goto(f"{site}/chapters/zeta.html#tab-4-gpt-2")
    link, behind = style(":target a", "color"), style(":target", "backgroundColor")
    assert luminance(link) / luminance(behind) >= 4.5 and "rgba" not in behind
    page.eval_on_selector(
        ":target", "(at, html) => at.innerHTML = html", verdict("Reproduced").html
    )
    page.emulate_media(media="print")
    assert style(".verdict", "color") == "rgb(0, 0, 0)"
