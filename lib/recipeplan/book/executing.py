"""Executing one chapter on a folder of results, in a kernel that nothing of the reader's alters."""

import ast
import logging
import sys
from collections.abc import Mapping
from contextlib import suppress
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from recipeplan.errors import MissingResource, RecipeplanError
from recipeplan.settings import BUILDING
from recipeplan.store.results import FORMAT, MissingJob, Results

_ADDED_BY_PAPERMILL = {"injected-parameters", "papermill-error-cell-tag"}
_PLAIN_ERRORS = (RecipeplanError.__name__, MissingResource.__name__)
_PROMPTS = {"code_prompt_show": "Show the settings", "code_prompt_hide": "Hide the settings"}
_ENVIRONMENT = {
    BUILDING: "1",
    "PYTHONSTARTUP": "",
    # Several chapters run at once, and a page must come out the same on any machine.
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
}

log = logging.getLogger(__name__)
logging.getLogger("papermill").setLevel(logging.ERROR)  # it takes `a = b = ""` for no parameter


def read_chapter(source: Path) -> Any:
    notebook = jupytext.reads(source.read_text(encoding="utf-8-sig"), "md:myst")
    notebook.metadata.pop("jupytext", None)
    return notebook


def has_code(notebook: Any) -> bool:
    return any(cell.cell_type == "code" for cell in notebook.cells)


def tags(cell: Any) -> list[str]:
    return list(cell.metadata.get("tags", ()))


def declared_parameters(notebook: Any) -> list[str]:
    cells = (cell for cell in notebook.cells if "parameters" in tags(cell))
    nodes = (node for cell in cells for node in ast.walk(ast.parse(cell.source)))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def execute_chapter(source: Path, results: Results, parameters: Mapping[str, Any]) -> Any:
    """The executed notebook. It is given the results' folder, and the parameters that it has."""
    log.info("Executing %s", source.stem)
    notebook, offered = read_chapter(source), {"folder": str(results.folder), **parameters}
    given = {name: offered[name] for name in declared_parameters(notebook) if name in offered}
    with TemporaryDirectory() as scratch:
        nbformat.write(notebook, path := Path(scratch, "chapter.ipynb"))
        with suppress(papermill.PapermillExecutionError):  # the errors are in the notebook
            papermill.execute_notebook(
                path,
                path,
                given,
                request_save_on_cell_execute=False,
                progress_bar=False,
                allow_errors=True,
                kernel_manager_class=_own_kernel(scratch),
                shutdown_kernel="immediate",
            )
        notebook = _for_readers(nbformat.read(path, 4))
    _settle_errors(notebook, source.name, results)
    return notebook


def _own_kernel(profile: str) -> type:
    """This interpreter with an empty IPython profile, whatever the user has installed."""
    launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
    spec = KernelSpec(argv=[sys.executable, *launch], env=_ENVIRONMENT | {"IPYTHONDIR": profile})
    return type("OwnKernel", (AsyncKernelManager,), {"kernel_spec": spec})


def _settle_errors(notebook: Any, name: str, results: Results) -> None:
    """A cell that fails for what the results lack shows a note. Any other failure is an error."""
    is_earlier = results.about["format"] < FORMAT  # its jobs may lack a file or a field, too
    lack = "These results are an earlier release's, and have less in them" * is_earlier
    for cell in notebook.cells:
        if not (error := next((one for one in cell.get("outputs", ()) if "ename" in one), None)):
            continue
        place = f"{name}, code cell {cell.execution_count}: {error.ename}: {error.evalue}"
        if error.ename == MissingJob.__name__:
            lack = error.evalue.replace(str(results.folder), "This folder of results")
        elif error.ename in _PLAIN_ERRORS:
            raise RecipeplanError(place)
        elif not lack:
            raise RecipeplanError("\n".join([place, *error.traceback]))
        log.warning("Left out: %s", place)
        note = f'<p class="missing">Something is left out here. {escape(lack)}.</p>'
        cell.outputs[cell.outputs.index(error)] = nbformat.v4.new_output(
            "display_data", {"text/html": note}
        )


def _for_readers(notebook: Any) -> Any:
    """Without the builder's paths, which papermill's metadata and injected cell hold."""
    for name in ("papermill", "widgets"):
        notebook.metadata.pop(name, None)
    notebook.cells = [cell for cell in notebook.cells if _ADDED_BY_PAPERMILL.isdisjoint(tags(cell))]
    for cell in notebook.cells:
        for name in ("papermill", "execution"):
            cell.metadata.pop(name, None)
        if "parameters" in tags(cell):
            cell.metadata["mystnb"] = _PROMPTS | cell.metadata.get("mystnb", {})
    return notebook
