"""Executing one chapter through papermill, strictly."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
import papermill

from recipeplan.errors import MissingResource, RecipeplanError
from recipeplan.runtime.files import write_json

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
    declared = declared_parameters(notebook, source)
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


def declared_parameters(notebook: Any, source: Path) -> list[str]:
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    if len(cells) != 1:
        raise RecipeplanError(f"{source.name} needs exactly one cell tagged 'parameters'")
    names = (node for node in ast.walk(ast.parse(cells[0].source)) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


@contextmanager
def _own_kernel(folder: Path) -> Iterator[None]:
    """Make ``python3`` this interpreter, whatever other kernels the user has installed."""
    spec = folder / "kernels" / KERNEL / "kernel.json"
    spec.parent.mkdir(parents=True)
    launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
    write_json(
        spec, {"argv": [sys.executable, *launch], "display_name": "Python 3", "language": "python"}
    )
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
