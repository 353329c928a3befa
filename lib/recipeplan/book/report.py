"""The book as one report for paper: its findings, and the two papers' parts."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import Any

import nbformat
import yaml

from recipeplan.book.building import chapters, mirror_sources, render
from recipeplan.errors import RecipeplanError
from recipeplan.runtime.devices import provenance

REPORT = "recipeplan.pdf"
_FIRST_LEFT_OUT = "chapters/beyond"
_TITLE = """# Testing two papers on recipe generation

{author}, {copyright}. A reproduction by {title} {version}, at commit {commit}.
"""
_REFERENCES = """# References

Quoted recipes are from the Wikibooks Cookbook, by its contributors, under CC BY-SA 4.0.

```{bibliography}
:all:
:list: bullet
```
"""
_PLAIN = {  # Sphinx's settings
    "html_theme": "basic",
    "html_theme_options": {"nosidebar": True},
    "html_css_files": ["book.css", "report.css"],
    "page_links": {},
}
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
    source, mirror = build / "source", build / "report"
    config = yaml.safe_load((source / "_config.yml").read_text(encoding="utf-8"))
    config["sphinx"]["config"] |= _PLAIN
    mirror_sources(root, mirror, config)
    pages = list(takewhile(lambda page: page != _FIRST_LEFT_OUT, chapters(root)))
    files = [{"file": page} for page in [*pages, "references"]]
    commit = provenance()["commit"] or "unknown"
    for name, text in {
        "_toc.yml": yaml.safe_dump({"format": "jb-book", "root": "index", "chapters": files}),
        "index.md": _TITLE.format(commit=commit, version=version("recipeplan"), **config),
        "references.md": _REFERENCES,
    }.items():
        (mirror / name).write_text(text, encoding="utf-8")
    targets = _link_targets([root / f"{page}.md" for page in pages])
    for page in pages:
        notebook = nbformat.read(source / f"{page}.ipynb", 4)
        _for_print(notebook, targets)
        nbformat.write(notebook, mirror / f"{page}.ipynb")
    html = render(mirror, "singlehtml") / "index.html"
    command = [find_chromium(), *_PRINTING, f"--print-to-pdf={mirror / REPORT}", html.as_uri()]
    if sys.platform == "linux" and os.geteuid() == 0:  # as in a container, where it has no sandbox
        command.append("--no-sandbox")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if not (mirror / REPORT).exists():
        raise RecipeplanError(f"{command[0]} printed no report:\n{result.stderr}")
    return (mirror / REPORT).replace(build / REPORT)


def _link_targets(pages: list[Path]) -> set[str]:
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    return {page.stem for page in pages} | set(re.findall(r"(?m)^\(([\w-]+)\)=", text))


def _for_print(notebook: Any, targets: set[str]) -> None:
    """A link that leaves the report becomes its text, and no step stays folded."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _OWN_LINK.sub(lambda m: m[0] if m[2] in targets else m[1], cell.source)
        for data in (output.get("data", {}) for output in cell.get("outputs", ())):
            if "text/html" in data:
                html = re.sub(r'href="[\w-]+\.html#', 'href="#', data["text/html"])
                html = html.replace("<details>", "<details open>")
                data["text/html"] = re.sub(r' href="(?!#|https:)[^"]*"', "", html)
