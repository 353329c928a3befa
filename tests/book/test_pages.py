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

from recipeplan.book import building, cells, display
from recipeplan.book.building import VARIABLE, Repository
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.statistics import Contrast, Difference
from recipeplan.settings import BUILDING, ROOT

URL = "https://github.com/someone/recipes"
TEXT = """# {}

[A table](zeta.md#tab-4-gpt-2), [a section](zeta.md#zeta-end) and [a page](front.md).

## A table

<span id="{}-end"></span>

## Later"""


def executed(name, patch):
    shown = []
    patch.setattr(display, "display", lambda html: shown.append(html.data))
    row = {"Ours": cells.picture(Contrast("", Difference(1.0, 0.1, 9)))} if name == "front" else {}
    display.table({cells.link("Kendall τ", "zeta.html"): row}, "Table 4. GPT-2", "Ours.")
    if name == "zeta":
        with display.figure("Lengths", "Ours.", panels="AB") as (left, _):
            left.set(xlabel="Steps")
    tables = new_code_cell("hiddenword = 1", metadata={"tags": ["hide-input"]})
    tables.outputs = [new_output("display_data", {"text/html": html}) for html in shown]
    text = new_markdown_cell(TEXT.format(name.title(), name))
    return new_notebook(cells=[text, tables], metadata={"language_info": {"name": "python"}})


def small_book(root, names):
    shutil.copytree(ROOT / "chapters" / "_static", root / "chapters" / "_static")
    for name in ("_config.yml", "references.bib"):
        shutil.copy(ROOT / name, root)
    for name in names:
        (root / "chapters" / f"{name}.md").write_text(TEXT.format(name.title(), name))
    parts = f"parts: [{{caption: All, chapters: [{{file: chapters/{names[1]}}}]}}]"
    (root / "_toc.yml").write_text(f"format: jb-book\nroot: chapters/{names[0]}\n{parts}")
    (root / "build").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VARIABLE, f"{URL}.git")
        patch.setenv(BUILDING, "1")
        building.write_site(root, {name: executed(name, patch) for name in names}, root / "build")
    return root / "build"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return small_book(tmp_path_factory.mktemp("book"), ["front", "zeta"])


def test_a_dead_link_fails_the_build(tmp_path):
    with pytest.raises(RecipeplanError, match="not found: 'zeta-end'"):
        small_book(tmp_path, ["front", "other"])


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
    assert '"peft>=0.22"' in install.source
    pages = "https://someone.github.io/recipes/chapters"
    assert re.findall(r"\]\((.*?)\)", title.source) == [
        f"{pages}/{target}"
        for target in ("zeta.html#tab-4-gpt-2", "zeta.html#zeta-end", "front.html")
    ]


def test_a_link_leads_to_a_result_a_label_or_a_page(build):
    links = [link["href"] for link in read(build, "front").select("article p:not([class]) > a")]
    assert links == ["zeta.html#tab-4-gpt-2", "zeta.html#zeta-end", "#"]
    assert read(build, "zeta").select_one(".bd-sidebar-primary a.reference[href='front.html']")


def test_the_repository_may_be_absent_or_elsewhere_but_not_misspelt(monkeypatch):
    def configured(url, site=""):
        config = {"repository": {"url": url, "branch": "main"}, "html": {"baseurl": site}}
        return Repository.configured(config)

    monkeypatch.delenv(VARIABLE, raising=False)
    assert configured("") is None
    elsewhere = configured("https://example.org/a/b/", "https://a.example.org")
    assert list(elsewhere.links("one", True)) == ["Source of this page", "Repository"]
    assert elsewhere.site == "https://a.example.org"
    assert configured("https://github.com/me/me.github.io").site == "https://me.github.io"
    with pytest.raises(RecipeplanError, match="OWNER/NAME, not 'someone/recipes'"):
        configured("someone/recipes")


def test_search_finds_a_word_in_a_table(site, page):
    page.goto(f"{site}/search.html?q=Kendall")
    page.wait_for_selector("ul.search a[href*='zeta.html']")


@pytest.mark.parametrize("width", [320, 1000])
def test_the_front_page_s_drawer_opens_and_closes(site, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site}/chapters/front.html")
    page.click(".secondary-toggle:visible")
    page.click("dialog[open] a[href='#later']", timeout=5000)
    assert page.locator("dialog[open]").count() == 0


def test_a_phone_gets_a_figure_that_is_drawn_for_it(site, page):
    page.set_viewport_size({"width": 320, "height": 800})
    page.goto(f"{site}/chapters/zeta.html")
    pixels_an_inch = page.eval_on_selector("img.result", "at => 200 * at.width / at.naturalWidth")
    assert pixels_an_inch >= 70  # so that type of 10 points is about 10 pixels high


def test_a_link_reads_in_dark_mode_and_a_verdict_on_paper(site, page):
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
    link, stripe = style("table.result a", "color"), style("tbody tr", "backgroundColor")
    assert luminance(link) / luminance(stripe) >= 4.5 and "rgba" not in stripe
    page.eval_on_selector(
        ":target", "(at, html) => at.innerHTML = html", cells.verdict("Reproduced").html
    )
    page.emulate_media(media="print")
    assert style(".verdict", "color") == "rgb(0, 0, 0)"
