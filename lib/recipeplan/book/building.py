"""Mirroring the book into a build folder, executing it, and rendering it."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from recipeplan.book.executing import copy_unexecuted, execute_chapter
from recipeplan.book.repository import COLAB, Repository
from recipeplan.errors import RecipeplanError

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
    _mirror(root, mirror, config)
    for page, path in notebooks.items():
        if only and page in earlier:
            path.write_bytes(earlier[page])
        elif only:
            copy_unexecuted(root / f"{page}.md", path)
    for page, path in notebooks.items():
        if not only or path.stem == only:
            log.info("Executing %s", page)
            execute_chapter(root / f"{page}.md", path, parameters)
    rendered = _render(mirror)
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


def _mirror(root: Path, mirror: Path, config: Mapping[str, Any]) -> None:
    """All that Jupyter Book reads, but for the chapters themselves."""
    shutil.rmtree(mirror, ignore_errors=True)  # a second build would hide the first's warnings
    (mirror / "chapters").mkdir(parents=True)
    (mirror / "_config.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    for path in (root / "_toc.yml", *root.glob("*.bib")):
        shutil.copy(path, mirror)
    if (root / _STATIC).exists():
        shutil.copytree(root / _STATIC, mirror / _STATIC)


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
