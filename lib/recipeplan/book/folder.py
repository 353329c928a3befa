"""The folder that a book is built into. It lists what it made there, and removes nothing else."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.files import locked, read_json, write_json
from recipeplan.settings import RESULTS

MADE = ".recipeplan-built.json"
SITE, NOTEBOOKS, COLAB, REPORT = "html", "source", "colab", "recipeplan.pdf"


def check_folder(build: Path) -> None:
    """Refuse, before any work, a folder in which one of the book's names is taken."""
    if build.resolve().is_relative_to(RESULTS.resolve()):
        raise RecipeplanError(f"{RESULTS} holds our results. Name another folder with BUILD=")
    ours = {Path(name).parts[0] for name in _made(build)}
    paths = (build / name for name in (SITE, NOTEBOOKS, COLAB, REPORT) if name not in ours)
    _refuse([path for path in paths if path.is_file() or _files(path)])


@contextmanager
def replacing(build: Path) -> Iterator[Path]:
    """An empty draft, whose files take the place of the last build's if the block ends well."""
    check_folder(build)
    with locked(build / MADE), TemporaryDirectory() as draft:
        yield Path(draft)
        old, new = _made(build), _files(Path(draft))
        _refuse([build / name for name in new - old if (build / name).exists()])
        write_json(build / MADE, sorted(old | new))  # so that a kill leaves no file unlisted
        for name in new:
            (build / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(draft, name), build / name)
        for name in old - new:
            (build / name).unlink(missing_ok=True)
            with suppress(OSError):  # it goes only if it is empty
                (build / name).parent.rmdir()
        write_json(build / MADE, sorted(new))


def _made(build: Path) -> set[str]:
    return set(read_json(build / MADE)) if (build / MADE).exists() else set()


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _refuse(taken: list[Path]) -> None:
    if taken:
        raise RecipeplanError(
            f"the book would be written over {', '.join(map(str, taken[:4]))}, which no build is "
            "known to have made. Name another folder with BUILD=, or move that away. If an earlier "
            "release built it, delete it, but keep keys/, which rating pages need"
        )
