"""The book as one report for paper: its findings, and the two papers' parts."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import yaml

from recipeplan.book.building import chapters, mirror_sources, render
from recipeplan.errors import RecipeplanError
from recipeplan.runtime.devices import provenance

REPORT = "recipeplan.pdf"
_REPORTED_PARTS = 3
_BYLINE = "*{author}, {copyright}. {title} {version}, commit {commit}.*"
_REFERENCES = "# References\n\n```{bibliography}\n:all:\n:list: bullet\n```\n"
_OWN_LINK = re.compile(r"\[([^\]]+)\]\(([\w-]+)\)")
_CHROMIUMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_PRINTING = (
    "--headless",
    "--disable-background-networking",
    "--no-pdf-header-footer",
    "--generate-pdf-document-outline",
)


def find_chromium() -> str:
    if found := next(filter(None, map(shutil.which, _CHROMIUMS)), None):
        return found
    raise RecipeplanError(
        "make pdf prints the report with Chromium or Google Chrome, and finds neither. Install "
        "one, as with `sudo apt install chromium` or `brew install --cask google-chrome`"
    )


def build_report(root: Path, build: Path) -> Path:
    """Print the built book's findings and its two papers' parts as ``build/recipeplan.pdf``.

    Jupyter Book joins them in one page, as its own builder of PDFs does before it prints.
    """
    toc, config = (
        yaml.safe_load((build / "source" / name).read_text(encoding="utf-8"))
        for name in ("_toc.yml", "_config.yml")
    )
    toc["parts"] = [*toc["parts"][:_REPORTED_PARTS], {"chapters": [{"file": "references"}]}]
    config["sphinx"]["config"]["page_links"] = {}
    mirror_sources(root, mirror := build / "report", config)
    (mirror / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")
    (mirror / "references.md").write_text(_REFERENCES, encoding="utf-8")
    pages = list(chapters(mirror))[:-1]
    for page in pages:
        notebook = nbformat.read(build / "source" / f"{page}.ipynb", 4)
        _for_print(notebook, [root / f"{page}.md" for page in pages])
        if page == toc["root"]:
            title, _, rest = notebook.cells[0].source.partition("\n")
            commit = provenance()["commit"] or "unknown"
            byline = _BYLINE.format(commit=commit, version=version("recipeplan"), **config)
            notebook.cells[0].source = f"{title}\n\n{byline}\n{rest}"
        nbformat.write(notebook, mirror / f"{page}.ipynb")
    html = render(mirror, "singlehtml") / f"{toc['root']}.html"
    command = [find_chromium(), *_PRINTING, f"--print-to-pdf={mirror / REPORT}", html.as_uri()]
    if sys.platform == "linux" and os.geteuid() == 0:  # as in a container, where it has no sandbox
        command.append("--no-sandbox")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if not (mirror / REPORT).exists():
        raise RecipeplanError(f"{command[0]} printed no report:\n{result.stderr}")
    return (mirror / REPORT).replace(build / REPORT)


def _for_print(notebook: Any, pages: list[Path]) -> None:
    """A link into the manual becomes its text, and one to a table stays inside the report."""
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    targets = {page.stem for page in pages} | set(re.findall(r"(?m)^\(([\w-]+)\)=", text))
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _OWN_LINK.sub(lambda m: m[0] if m[2] in targets else m[1], cell.source)
        for data in (output.get("data", {}) for output in cell.get("outputs", ())):
            if "text/html" in data:
                data["text/html"] = re.sub(r'href="[\w-]+\.html#', 'href="#', data["text/html"])
