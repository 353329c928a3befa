"""What a run store holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from recipeplan.errors import RecipeplanError
from recipeplan.store.jobs import damage, read_manifest
from recipeplan.store.records import Record


class Stored(NamedTuple):
    stage: str  # the job's name, as in its manifest
    key: str
    state: str
    bytes: int
    seconds: float | None
    settings: dict[str, object]


def inventory(root: Path) -> Iterator[Stored]:
    for folder in sorted(path for path in root.glob("*/*") if _is_job(path)):
        state = _state(folder)
        manifest = read_manifest(folder) if state == "whole" else {}
        size = sum(_size(path) for path in folder.rglob("*"))
        yield Stored(
            folder.parent.name,
            folder.stem,
            state,
            size,
            manifest.get("seconds"),
            manifest.get("settings", {}),
        )


def _is_job(path: Path) -> bool:
    return path.is_dir() and not path.name.startswith(".") and not Record.is_at(path.parent)


def _state(folder: Path) -> str:
    if folder.suffix:
        return "partial" if folder.suffix == ".partial" else "set aside"
    try:
        return f"damaged: {problem}" if (problem := damage(folder)) else "whole"
    except RecipeplanError:
        return "of a newer format"


def _size(path: Path) -> int:
    try:
        return path.stat().st_size if path.is_file() else 0
    except FileNotFoundError:  # a run that is going on has just removed it
        return 0
