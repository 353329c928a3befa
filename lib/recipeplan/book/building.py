"""Building the book: executing the chapters, rendering them, and our extension to Sphinx."""

import ast
import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
import papermill
import yaml
from docutils import nodes
from latex2mathml.converter import convert

from recipeplan.errors import MissingResource, RecipeplanError
from recipeplan.runtime.files import write_json
from recipeplan.settings import BUILDING

_STATIC = "chapters/_static"

log = logging.getLogger(__name__)


def build_book(
    root: Path, build: Path, parameters: Mapping[str, Any], only: str | None = None
) -> Path:
    """Render ``build/html``. The last book stays in place until the new one is whole.

    With ``only``, a chapter's name, no other is executed: each stays as the last build left it,
    or is shown without results.
    """
    pages, mirror = list(chapters(root)), build / "source"
    notebooks = {page: mirror / f"{page}.ipynb" for page in pages}
    earlier = {page: path.read_bytes() for page, path in notebooks.items() if path.exists()}
    config = yaml.safe_load((root / "_config.yml").read_text(encoding="utf-8")) or {}
    if repository := Repository.configured(config):
        links = {page: repository.links(page) for page in pages}
        config.setdefault("sphinx", {}).setdefault("config", {})["page_links"] = links
        repository.write_notebooks((root / f"{page}.md" for page in pages), build / COLAB)
    mirror_sources(root, mirror, config)
    for page, path in notebooks.items():
        if only and page in earlier:
            path.write_bytes(earlier[page])
        elif only:
            copy_unexecuted(root / f"{page}.md", path)
    for page, path in notebooks.items():
        if not only or path.stem == only:
            log.info("Executing %s", page)
            execute_chapter(root / f"{page}.md", path, parameters)
    rendered = render(mirror)
    if missing := [page for page in pages if not (rendered / f"{page}.html").exists()]:
        raise RecipeplanError(f"Jupyter Book wrote no page for {', '.join(missing)}")
    shutil.rmtree(build / "html", ignore_errors=True)
    return rendered.rename(build / "html")


def chapters(root: Path) -> Iterator[str]:
    """The table of contents' pages in order, such as ``chapters/data``."""

    def walk(entry: Any) -> Iterator[str]:
        if page := entry.get("root") or entry.get("file"):
            yield page
        for group in ("parts", "chapters", "sections"):
            for child in entry.get(group, ()):
                yield from walk(child)

    return walk(yaml.safe_load((root / "_toc.yml").read_text(encoding="utf-8")))


def mirror_sources(root: Path, mirror: Path, config: Mapping[str, Any]) -> None:
    """All that Jupyter Book reads, but for the chapters themselves."""
    shutil.rmtree(mirror, ignore_errors=True)  # a second build would hide the first's warnings
    (mirror / "chapters").mkdir(parents=True)
    (mirror / "_config.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    for path in (root / "_toc.yml", *root.glob("*.bib")):
        shutil.copy(path, mirror)
    if (root / _STATIC).exists():
        shutil.copytree(root / _STATIC, mirror / _STATIC)


def render(mirror: Path, builder: str = "html") -> Path:
    log.info("Rendering")
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    strictly = ["-W", "-n", "--keep-going", "-q"]
    command = [*jupyter_book, "build", str(mirror), f"--builder={builder}", *strictly]
    plain = {**os.environ, "NO_COLOR": "1"}
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=plain)
    if result.returncode:
        report = result.stderr.split("Traceback (most recent call last)")[0].strip()
        raise RecipeplanError(f"Jupyter Book failed:\n{report or result.stderr}")
    return mirror / "_build" / builder


KERNEL = "python3"
OPTIONAL = {"systems", "record"}  # parameters that only some chapters take
_LINK = re.compile(r"\]\((?P<page>[\w-]+)\.md(?:#(?P<label>[\w-]+))?\)")
_SETTINGS_PROMPTS = {
    "code_prompt_show": "Show the settings",
    "code_prompt_hide": "Hide the settings",
}


def execute_chapter(source: Path, target: Path, parameters: Mapping[str, Any]) -> None:
    """Write the executed notebook to ``target``, or nothing if any cell raises."""
    notebook = read_chapter(source)
    declared = declared_parameters(notebook)
    parameters = {k: v for k, v in parameters.items() if k in declared or k not in OPTIONAL}
    for name in parameters:
        if name not in declared:  # papermill would only warn
            raise RecipeplanError(
                f"{source.name} has no parameter {name!r}; it has {', '.join(declared)}"
            )
    with TemporaryDirectory() as scratch, _own_kernel(Path(scratch)):
        path = Path(scratch, "chapter.ipynb")
        nbformat.write(notebook, path)
        try:
            executed = papermill.execute_notebook(
                path,
                None,
                dict(parameters),
                kernel_name=KERNEL,
                progress_bar=False,
                shutdown_kernel="immediate",
            )
        except papermill.PapermillExecutionError as error:
            message = f"{source.name}, code cell {error.exec_count}: {error.ename}: {error.evalue}"
            if error.ename not in (RecipeplanError.__name__, MissingResource.__name__):
                message += "\n" + "\n".join(error.traceback)
            raise RecipeplanError(message) from error
    nbformat.write(_for_readers(executed), target)


def copy_unexecuted(source: Path, target: Path) -> None:
    """The chapter's text and code, under a note that it has no results yet."""
    notebook = read_chapter(source)
    note = ":::{note}\nThis build has not run this chapter, so it shows no results.\n:::"
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(note))
    nbformat.write(_for_readers(notebook), target)


def read_chapter(source: Path) -> Any:
    """Its links name files, so that JupyterLab can follow them. Sphinx wants a page or a label."""
    notebook = jupytext.reads(source.read_text(encoding="utf-8-sig"), "md:myst")
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _LINK.sub(lambda link: f"]({link['label'] or link['page']})", cell.source)
    return notebook


def declared_parameters(notebook: Any) -> list[str]:
    cells = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    nodes = (node for cell in cells for node in ast.walk(ast.parse(cell.source)))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


@contextmanager
def _own_kernel(folder: Path) -> Iterator[None]:
    """Make ``python3`` this interpreter, whatever other kernels the user has installed."""
    spec = folder / "kernels" / KERNEL / "kernel.json"
    spec.parent.mkdir(parents=True)
    launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
    names = {"display_name": "Python 3", "language": "python"}
    write_json(spec, {"argv": [sys.executable, *launch], "env": {BUILDING: "1"}, **names})
    before = os.environ.get("JUPYTER_PATH")
    os.environ["JUPYTER_PATH"] = str(folder)
    try:
        yield
    finally:
        del os.environ["JUPYTER_PATH"]
        if before is not None:
            os.environ["JUPYTER_PATH"] = before


def _for_readers(notebook: Any) -> Any:
    """Without the builder's paths, which papermill's metadata and injected cell hold."""
    for name in ("papermill", "jupytext", "widgets"):
        notebook.metadata.pop(name, None)
    notebook.cells = [
        cell
        for cell in notebook.cells
        if "injected-parameters" not in cell.metadata.get("tags", ())
    ]
    for cell in notebook.cells:
        for name in ("papermill", "execution"):
            cell.metadata.pop(name, None)
        if "parameters" in cell.metadata.get("tags", ()):
            cell.metadata["mystnb"] = _SETTINGS_PROMPTS | cell.metadata.get("mystnb", {})
    return notebook


VARIABLE = "REPOSITORY_URL"
COLAB = "colab"  # the folder in a build, and the branch that the workflow pushes it to
_GITHUB = "https://github.com/"


@dataclass(frozen=True)
class Repository:
    url: str
    branch: str

    @classmethod
    def configured(cls, config: Mapping[str, Any]) -> "Repository | None":
        """By the environment, or else by ``repository`` in Jupyter Book's configuration."""
        given = config.get("repository") or {}
        if not (url := os.environ.get(VARIABLE) or given.get("url")):
            return None
        if not re.fullmatch(r"https://[\w.:-]+(/[\w.~-]+){2,}/?", url):
            raise RecipeplanError(
                f"the repository's address ({VARIABLE}, or repository.url in _config.yml) must "
                f"look like {_GITHUB}OWNER/NAME, not {url!r}"
            )
        return cls(url.rstrip("/").removesuffix(".git"), given.get("branch") or "main")

    def links(self, page: str) -> dict[str, str]:
        found = {"Source of this page": f"{self.url}/blob/{self.branch}/{page}.md?plain=1"}
        if self.url.startswith(_GITHUB):  # Colab opens no other host's notebooks
            colab = self.url.replace(_GITHUB, "https://colab.research.google.com/github/")
            found["Open in Colab"] = f"{colab}/blob/{COLAB}/{Path(page).name}.ipynb"
        return found | {"Repository": self.url}

    def write_notebooks(self, chapters: Iterable[Path], folder: Path) -> None:
        """Each starts with a cell that installs a clone, since the recorded run is in no wheel."""
        install = (
            f"!test -d book || git clone --quiet --depth 1 --branch {self.branch} {self.url} book\n"
            "%pip install --quiet --editable ./book matplotlib seaborn\n"
            "import os, sys\n"
            'sys.path.insert(0, os.path.abspath("book/lib"))'
        )
        folder.mkdir(parents=True, exist_ok=True)
        for chapter in chapters:
            notebook = read_chapter(chapter)
            notebook.metadata.pop("jupytext", None)
            notebook.cells.insert(0, nbformat.v4.new_code_cell(install))
            nbformat.write(notebook, folder / f"{chapter.stem}.ipynb")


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
