"""The run store: one mechanism for caching and resuming."""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.runtime import parallel
from recipeplan.runtime.devices import device_used, provenance, revisions
from recipeplan.runtime.files import (
    Row,
    append_rows,
    describe,
    locked,
    read_json,
    resume_rows,
    write_json,
    write_rows,
)
from recipeplan.store.results import MANIFEST, Results

FORMAT = 1
FINISHED = "results"  # the folder of a store that holds each whole run's results
SCRATCH = "scratch"  # inside a partial folder: survives a kill, goes when the job is whole
OUT_OF_MEMORY = "examples_at_once.json"  # in there, once a larger pass has run out of memory


log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Job:
    """A unit of stored work. ``build`` fills a folder, and may find its own partial work there."""

    name: str
    version: int  # raise it when the same settings would give another result
    settings: Mapping[str, Any]
    build: Callable[[Path], None] = field(repr=False)
    parents: Sequence["Job"] = ()
    shared: bool = False  # a launcher's processes all call `build`, and divide its work

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {
            "stage": self.name,
            "version": self.version,
            "settings": _canonical(self.settings),
            "parents": [f"{parent.name}/{parent.key}" for parent in self.parents],
        }

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:12]


class Store:
    """Builds each job under ``root``, once."""

    def __init__(self, root: Path, about: Mapping[str, str] | None = None) -> None:
        """``about`` names the run's profile and corpus, for the manifests."""
        self.root, self._about = root, dict(about or {})
        self._counted = 0.0  # seconds; a job that builds another does not count them again

    def find(self, job: Job) -> Path | None:
        """The job's folder, if a whole one exists."""
        folder = self.root / job.name / job.key
        return folder if folder.exists() and not damage(folder) else None

    def obtain(self, job: Job) -> Path:
        """The job's folder, built or resumed first if need be."""
        if found := self.find(job):
            return found
        with self._building(job) as partial:
            if partial:
                job.build(partial)
        return self.root / job.name / job.key

    def obtain_together(self, job: Job) -> None:
        """For all of a launcher's processes. The first keeps the store, on a shared disk."""
        if parallel.agreed(parallel.is_first() and bool(self.find(job))):
            return
        for parent in job.parents:
            self.obtain_together(parent)
        with self._building(job) if parallel.is_first() else nullcontext() as own:
            if (partial := parallel.agreed(own)) and (job.shared or parallel.is_first()):
                job.build(partial)
            parallel.wait()
        parallel.wait()

    @contextmanager
    def _building(self, job: Job) -> Iterator[Path | None]:
        """The partial folder to fill, or None if another run has finished it meanwhile."""
        folder = self.root / job.name / job.key
        with locked(folder):
            if self.find(job):
                yield None
                return
            _set_aside(folder)
            partial = folder.with_suffix(".partial")
            earlier, origin = _start_clock(partial), provenance()
            started = time.monotonic() - self._counted
            log.info("Building %s/%s", job.name, job.key)
            yield partial
            own = time.monotonic() - self._counted - started
            self._counted += own
            origin |= {"revisions": revisions(_all_settings(job)), "device": device_used()}
            _seal(job, partial, {**origin, "run": self._about, "seconds": round(earlier + own, 1)})


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = read_json(folder / MANIFEST)
    return manifest


def siblings(folder: Path, name: str) -> list[Path]:
    """The whole jobs of that name in a job's store that learnt from its corpus or its labels."""
    if not (folder / MANIFEST).is_file():
        return []
    root, parents = folder.resolve().parent.parent, read_manifest(folder)["parents"]

    def children(job: str, of: Sequence[str]) -> list[Path]:
        whole = (one for one in sorted(root.glob(f"{job}/*")) if not (one.suffix or damage(one)))
        return [one for one in whole if {*read_manifest(one)["parents"]} & {*of}]

    return children(
        name, [*parents, *(f"labels/{one.name}" for one in children("labels", parents))]
    )


def damage(folder: Path) -> str | None:
    """What keeps a job folder from matching its manifest, if anything."""
    try:
        manifest = read_manifest(folder)
        version, files = int(manifest["format"]), dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return f"{MANIFEST} is missing or unreadable"
    if version > FORMAT:
        raise RecipeplanError(f"{folder} has store format {version}; upgrade recipeplan to read it")
    for name, expected in files.items():
        if not (folder / name).is_file():
            return f"{name} is missing"
        if describe(folder / name) != expected:
            return f"{name} has changed"
    return None


def _all_settings(job: Job) -> list[Any]:
    return [job.identity["settings"], *map(_all_settings, job.parents)]


def _seal(job: Job, partial: Path, origin: Mapping[str, Any]) -> None:
    folder = partial.with_suffix("")
    files = [path.relative_to(partial) for path in sorted(partial.rglob("*")) if path.is_file()]
    manifest = {
        "format": FORMAT,
        "key": job.key,
        **job.identity,
        **origin,
        "files": {
            path.as_posix(): describe(partial / path)
            for path in files
            if path.parts[0] not in (SCRATCH, MANIFEST, f"{MANIFEST}.draft")
        },
    }
    write_json(partial / MANIFEST, manifest)
    partial.rename(folder)
    shutil.rmtree(folder / SCRATCH, ignore_errors=True)


def _start_clock(partial: Path) -> float:
    """Make the partial folder, and return the seconds that interrupted attempts spent in it."""
    clock = partial / SCRATCH / "clock.json"
    clock.parent.mkdir(parents=True, exist_ok=True)
    spent = 0.0
    with suppress(OSError, ValueError, TypeError):  # a first attempt, or a spoilt clock
        last_write = max(path.stat().st_mtime for path in partial.rglob("*"))
        spent = read_json(clock) + last_write - clock.stat().st_mtime
    write_json(clock, spent)
    return spent


def _set_aside(folder: Path) -> None:
    if folder.exists():
        problem = damage(folder)
        aside = folder.rename(folder.with_suffix(f".damaged-{time.time_ns()}"))
        log.warning("%s is damaged (%s). Kept as %s; building it again", folder, problem, aside)


def _canonical(value: Any) -> Any:
    """JSON data in which 1 and 1.0 are the same setting."""
    if isinstance(value, Mapping):
        return {name: _canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def fill_rows(
    path: Path,
    recipes: Sequence[Procedure],
    make: Callable[[list[Procedure]], Iterable[list[Row]]],
) -> None:
    """``make`` gets the recipes that are left to this process, and gives rows with their ``id``.

    Each process appends to a file of its own, so a run can go on with another number of them.
    """
    scratch = path.parent if path.parent.name == SCRATCH else path.parent / SCRATCH

    def parts() -> list[Path]:
        return [path, *sorted(scratch.glob(f"{path.name}.*"))] if parallel.is_first() else []

    done = parallel.agreed({row["id"] for part in parts() for row in resume_rows(part)})
    if left := parallel.share([recipe for recipe in recipes if recipe.id not in done]):
        own = path if parallel.is_first() else scratch / f"{path.name}.{parallel.rank()}"
        for batch in make(left):
            append_rows(own, batch)
    parallel.wait()
    if parallel.is_first():
        write_rows(path, in_order(recipes, map(resume_rows, parts())))


def in_order(recipes: Sequence[Procedure], batches: Iterable[list[Row]]) -> list[Row]:
    """Each recipe's row, from rows that come as their recipes end."""
    found = {row["id"]: row for batch in batches for row in batch}
    return [found[recipe.id] for recipe in recipes]


def inventory(root: Path) -> Iterator[Row]:
    """Each job as `runs --json` lists it, with the date of its last change and its run."""
    for folder in sorted(path for path in root.glob("*/*") if _is_job(path)):
        state = _state(folder)
        manifest = read_manifest(folder) if state == "whole" else {}
        yield {
            "stage": folder.parent.name,  # a manifest's word for a job's name
            "key": folder.stem,
            "state": state,
            "bytes": sum(map(_size, folder.rglob("*"))),
            "seconds": manifest.get("seconds"),
            "settings": manifest.get("settings", {}),
            "date": date.fromtimestamp(folder.stat().st_mtime).isoformat(),
            **({"profile": "", "corpus": ""} | manifest.get("run", {})),
        }


def _is_job(path: Path) -> bool:
    is_results = Results.is_at(path) or Results.is_at(path.parent)
    return path.is_dir() and not path.name.startswith(".") and not is_results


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
