"""Building the site: its chapters executed and rendered, and our extension to Sphinx."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urljoin

import nbformat
import yaml
from docutils import nodes
from latex2mathml.converter import convert

from recipeplan.book.display import SITE_ADDRESS, whose
from recipeplan.book.executing import declared_parameters, execute_chapter, has_code, read_chapter
from recipeplan.book.folder import COLAB, NOTEBOOKS, SITE
from recipeplan.errors import RecipeplanError
from recipeplan.runtime.devices import cores
from recipeplan.runtime.files import digest
from recipeplan.store.results import Results

_STATIC = "chapters/_static"
_KERNELS = 4  # at most, since each may hold a gigabyte or two
_NOT_RUN = "This build has not run this chapter, so it shows no results."
# A chapter's labels and links are written so that JupyterLab can show and follow them.
_LABEL = re.compile(r'(?m)^<span id="([\w-]+)"></span>$')
_LINK_TO_RESULT = re.compile(r"\[([^\]]+)\]\(([\w-]+)\.md#((?:tab|fig)-[\w-]+)\)")
_LINK = re.compile(r"\]\((?P<page>[\w-]+)\.md(?:#(?P<label>[\w-]+))?\)")

log = logging.getLogger(__name__)


def read_config(root: Path, name: str = "_config.yml") -> dict[str, Any]:
    return dict(yaml.safe_load((root / name).read_text(encoding="utf-8")))


def chapters(root: Path) -> dict[str, Path]:
    """The table of contents' files in order, by names such as ``data``."""
    contents = read_config(root, "_toc.yml")
    pages = [entry["file"] for part in contents.get("parts", ()) for entry in part["chapters"]]
    return {Path(page).name: root / f"{page}.md" for page in [contents["root"], *pages]}


def execute_book(
    root: Path, build: Path, results: Results, parameters: Mapping[str, str], only: str = ""
) -> dict[str, Any]:
    """Each chapter's notebook.

    With ``only``, no other is executed: each stays as the last build left it if that showed the
    same results, and else is shown without any.
    """
    shows = digest(json.dumps([results.about, results.is_ours, parameters]))

    def notebook_of(source: Path) -> Any:
        notebook, last = read_chapter(source), build / NOTEBOOKS / f"{source.stem}.ipynb"
        if not has_code(notebook):
            return notebook
        if only and only != source.stem:
            if last.exists() and (kept := nbformat.read(last, 4)).metadata.get("shows") == shows:
                return kept
            return _with_notice(notebook, _NOT_RUN)
        notebook = execute_chapter(source, results, parameters)
        notebook.metadata["shows"] = shows
        if results.is_ours or "folder" not in declared_parameters(notebook):
            return notebook
        return _with_notice(notebook, not_ours(results))

    with ThreadPoolExecutor(min(cores(), _KERNELS)) as pool:
        return dict(
            zip(chapters(root), pool.map(notebook_of, chapters(root).values()), strict=True)
        )


def not_ours(results: Results) -> str:
    return f"{whose(results)}. The tables and figures show it, but the prose is about our study."


def _with_notice(notebook: Any, text: str) -> Any:
    """Under the title."""
    first, notice = notebook.cells[0], f'<p class="notice site">{escape(text)}</p>'
    first.source = re.sub(r"(?m)^# .*", lambda at: f"{at[0]}\n\n{notice}\n", first.source, count=1)
    return notebook


def write_site(root: Path, notebooks: Mapping[str, Any], draft: Path) -> None:
    """The pages, the notebooks that they show, and those for Colab."""
    config = read_config(root)
    config.pop("report", None)  # ours, and unknown to Jupyter Book
    if repository := Repository.configured(config):
        with_code = [name for name, notebook in notebooks.items() if has_code(notebook)]
        links = {f"chapters/{n}": repository.links(n, n in with_code) for n in notebooks}
        config["sphinx"]["config"]["page_links"] = links
        repository.write_notebooks(map(chapters(root).__getitem__, with_code), draft / COLAB)
    (draft / NOTEBOOKS).mkdir()
    with TemporaryDirectory() as scratch:
        mirror = Path(scratch)
        shutil.copytree(root / _STATIC, mirror / _STATIC)
        (mirror / "_config.yml").write_text(
            yaml.safe_dump(config, sort_keys=False), encoding="utf-8"
        )
        for name in ("_toc.yml", "references.bib"):
            shutil.copy(root / name, mirror)
        for name, notebook in notebooks.items():
            nbformat.write(notebook, draft / NOTEBOOKS / f"{name}.ipynb")
            nbformat.write(_for_sphinx(notebook), mirror / "chapters" / f"{name}.ipynb")
        shutil.move(_render(mirror), draft / SITE)


def _for_sphinx(notebook: Any) -> Any:
    """It takes a link to a page or a label, and knows nothing of the captions that cells print."""
    notebook = nbformat.from_dict(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            text = _LINK_TO_RESULT.sub(r'<a href="\2.html#\3">\1</a>', cell.source)
            text = _LINK.sub(lambda link: f"]({link['label'] or link['page']})", text)
            cell.source = _LABEL.sub(r"(\1)=", text)
    return notebook


def _render(mirror: Path) -> Path:
    log.info("Rendering")
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    command = [*jupyter_book, "build", str(mirror), "-W", "-n", "--keep-going", "-q"]
    plain = {**os.environ, "NO_COLOR": "1"}
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=plain)
    if result.returncode:
        report = result.stderr.split("Traceback (most recent call last)")[0].strip()
        raise RecipeplanError(f"Jupyter Book failed:\n{report or result.stderr}")
    return mirror / "_build" / "html"


VARIABLE = "REPOSITORY_URL"
_GITHUB = "https://github.com/"


@dataclass(frozen=True)
class Repository:
    url: str
    branch: str
    site: str  # the published book's address

    @classmethod
    def configured(cls, config: Mapping[str, Any]) -> "Repository | None":
        """By the environment, or else by ``repository`` in Jupyter Book's configuration."""
        if not (url := os.environ.get(VARIABLE) or config["repository"]["url"]):
            return None
        if not re.fullmatch(r"https://[\w.:-]+(/[\w.~-]+){2,}/?", url):
            raise RecipeplanError(
                f"the repository's address ({VARIABLE}, or repository.url in _config.yml) must "
                f"look like {_GITHUB}OWNER/NAME, not {url!r}"
            )
        url = url.rstrip("/").removesuffix(".git")
        owner, name = url.split("/")[-2:]
        pages = f"https://{owner}.github.io/{name}".removesuffix(f"/{owner}.github.io")
        return cls(url, config["repository"]["branch"], config["html"]["baseurl"] or pages)

    def links(self, chapter: str, has_notebook: bool) -> dict[str, str]:
        source = f"{self.url}/blob/{self.branch}/chapters/{chapter}.md?plain=1"
        found = {"Source of this page": source}
        if has_notebook and self.url.startswith(_GITHUB):  # Colab opens no other host's notebooks
            colab = self.url.replace(_GITHUB, "https://colab.research.google.com/github/")
            found["Open in Colab"] = f"{colab}/blob/{COLAB}/{chapter}.ipynb"
        return found | {"Repository": self.url}

    def write_notebooks(self, sources: Iterable[Path], folder: Path) -> None:
        """Each links to the site, and installs a clone, since no wheel holds all the results."""
        pages = f"{self.site.rstrip('/')}/chapters/"
        install = (
            f"!test -d book || git clone --quiet --depth 1 --branch {self.branch} {self.url} book\n"
            # An earlier peft cannot load an adapter beside Colab's torchao.
            '%pip install --quiet --editable ./book "peft>=0.22" matplotlib seaborn\n'
            "import os, sys\n"
            'sys.path.insert(0, os.path.abspath("book/lib"))\n'
            f"os.environ[{SITE_ADDRESS!r}] = {pages!r}"
        )

        def on_site(link: re.Match[str]) -> str:
            return f"]({urljoin(pages, link[1].replace('.md', '.html'))})"

        folder.mkdir()
        for source in sources:
            notebook = read_chapter(source)
            for cell in notebook.cells:
                if cell.cell_type == "markdown":
                    cell.source = re.sub(r"\]\(([\w./#-]+)\)", on_site, cell.source)
            notebook.cells.insert(0, nbformat.v4.new_code_cell(install))
            nbformat.write(notebook, folder / f"{source.stem}.ipynb")


def setup(app: Any) -> dict[str, bool]:
    app.add_config_value("page_links", {}, "html")
    app.connect("doctree-resolved", _link_page)
    app.connect("html-page-context", _drop_thebe, priority=900)
    # With MathML, a page needs no script to show its equations.
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))
    return {"parallel_read_safe": True}


def _link_page(app: Any, doctree: Any, page: str) -> None:
    if links := app.config.page_links.get(page):
        line = nodes.paragraph(classes=["page-links"])
        for text, address in links.items():
            line += [nodes.reference("", text, refuri=address), nodes.Text(" ")]
        doctree.next_node(nodes.section).insert(1, line)


def _inline(writer: Any, node: Any) -> None:
    writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def _block(writer: Any, node: Any) -> None:
    writer.body.append(f'<div class="equation">{convert(node.astext(), display="block")}</div>')
    raise nodes.SkipNode


def _drop_thebe(app: Any, page: str, template: str, context: Any, doctree: Any) -> None:
    """Its scripts are unused, and fail on every page."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]
