"""Links from each page to its source and to Colab, once the book knows its repository.

It is a Sphinx extension too.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from recipeplan.book.executing import read_chapter
from recipeplan.errors import RecipeplanError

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
