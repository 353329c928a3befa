"""A job's file of one row for each recipe, which survives a kill and which processes can share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from recipeplan.recipes import Procedure
from recipeplan.runtime import distributed
from recipeplan.runtime.files import append_rows, read_rows, resume_rows, write_rows
from recipeplan.store.jobs import SCRATCH

Row = dict[str, Any]


def fill_rows(
    path: Path,
    recipes: Sequence[Procedure],
    make: Callable[[list[Procedure]], Iterable[list[Row]]],
    known: Iterable[Path] = (),
    save_progress: Callable[[Path, Iterable[Path]], None] | None = None,
) -> None:
    """``make`` gets the recipes that are left to this process, and gives rows with their ``id``.

    Each process appends to a file of its own, so a run can go on with another number of them.
    The rows of the files in ``known`` are taken as they are.
    """
    scratch = path.parent / SCRATCH

    reused = {row["id"]: row for other in known for row in read_rows(other)}

    def parts() -> list[Path]:
        return [path, *sorted(scratch.glob(f"{path.name}.*"))] if distributed.is_first() else []

    def found() -> dict[str, Row]:
        return reused | {row["id"]: row for part in parts() for row in resume_rows(part)}

    done = distributed.agreed(set(found()))
    if left := distributed.share([recipe for recipe in recipes if recipe.id not in done]):
        own = path if distributed.is_first() else scratch / f"{path.name}.{distributed.rank()}"
        for batch in make(left):
            append_rows(own, batch)
            if save_progress:
                save_progress(path.parent, parts())
    distributed.wait()
    if distributed.is_first():
        rows = found()
        write_rows(path, (rows[recipe.id] for recipe in recipes))
