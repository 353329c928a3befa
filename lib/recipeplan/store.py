"""The run store: one mechanism for caching, resuming and the recorded run."""

import errno
import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from recipeplan import team
from recipeplan.errors import RecipeplanError
from recipeplan.files import checksum, locked, read_json, write_json
from recipeplan.provenance import provenance

FORMAT = 1
MANIFEST = "manifest.json"
SCRATCH = "scratch"  # inside a partial folder: survives a kill, goes when the stage is whole
_HASHED_UP_TO = 32 << 20  # larger files are checked by size
_FULL_BELOW = 1 << 20  # bytes

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Stage:
    """A unit of stored work. ``build`` fills a folder, and may find its own partial work there."""

    name: str
    version: int  # raise it when the same settings would give another result
    settings: Mapping[str, Any]
    build: Callable[[Path], None] = field(repr=False)
    parents: Sequence["Stage"] = ()
    shared: bool = False  # a team's processes all call `build`, and divide its work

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


def as_stored(stage: Stage, folder: Path) -> Stage:
    """The stage under the identity of another folder of its kind."""
    manifest, twin = read_manifest(folder), replace(stage)
    vars(twin)["identity"] = {name: manifest[name] for name in stage.identity}
    return twin


class Store:
    """Builds stages under ``root``, unless it or a read-only ``recorded`` store holds them."""

    def __init__(self, root: Path, recorded: Sequence[Path] = ()) -> None:
        self.root = root
        self.recorded = tuple(recorded)
        self._counted = 0.0  # seconds; a stage that builds another does not count them again

    def find(self, stage: Stage) -> Path | None:
        """The stage's folder, if a whole one exists."""
        for root in self.recorded:
            folder = root / stage.name / stage.key
            if folder.exists():
                if problem := damage(folder):
                    raise RecipeplanError(f"{folder} is damaged ({problem}); restore it from git")
                return folder
        folder = self.root / stage.name / stage.key
        return folder if folder.exists() and not damage(folder) else None

    def variants(self, stage: Stage, setting: str) -> Iterator[Path]:
        """The whole folders that differ from the stage in that one setting alone."""

        def rest(identity: Mapping[str, Any]) -> list[Any]:
            settings = {k: v for k, v in identity["settings"].items() if k != setting}
            return [identity["version"], identity["parents"], settings]

        for root in (*self.recorded, self.root):
            for folder in sorted(root.glob(f"{stage.name}/*")):
                is_whole = not folder.suffix and not damage(folder)
                if is_whole and rest(read_manifest(folder)) == rest(stage.identity):
                    yield folder

    def obtain(self, stage: Stage) -> Path:
        """The stage's folder, built or resumed first if need be."""
        if found := self.find(stage):
            return found
        with self._building(stage) as partial:
            if partial:
                stage.build(partial)
        return self.root / stage.name / stage.key

    def obtain_together(self, stage: Stage) -> None:
        """For all of a team's processes. The first keeps the store, on a disk that they share."""
        if team.agreed(team.is_first() and bool(self.find(stage))):
            return
        for parent in stage.parents:
            self.obtain_together(parent)
        with self._building(stage) if team.is_first() else nullcontext() as own:
            if (partial := team.agreed(own)) and (stage.shared or team.is_first()):
                stage.build(partial)
            team.wait()
        team.wait()

    @contextmanager
    def _building(self, stage: Stage) -> Iterator[Path | None]:
        """The partial folder to fill, or None if another run has finished it meanwhile."""
        folder = self.root / stage.name / stage.key
        with locked(folder), _naming_a_full_disk(self.root):
            if self.find(stage):
                yield None
                return
            _set_aside(folder)
            partial = folder.with_suffix(".partial")
            earlier, origin = _start_clock(partial), provenance()
            started = time.monotonic() - self._counted
            log.info("Building %s/%s", stage.name, stage.key)
            yield partial
            own = time.monotonic() - self._counted - started
            self._counted += own
            _seal(stage, partial, {**origin, "seconds": round(earlier + own, 1)})


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = read_json(folder / MANIFEST)
    return manifest


def damage(folder: Path) -> str | None:
    """What keeps a stage folder from matching its manifest, if anything."""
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


def _seal(stage: Stage, partial: Path, origin: Mapping[str, Any]) -> None:
    folder = partial.with_suffix("")
    files = [path.relative_to(partial) for path in sorted(partial.rglob("*")) if path.is_file()]
    manifest = {
        "format": FORMAT,
        "key": stage.key,
        **stage.identity,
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


@contextmanager
def _naming_a_full_disk(root: Path) -> Iterator[None]:
    """Each library that writes has its own error for it, and torch's does not say so."""
    try:
        yield
    except Exception as error:
        says_so = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
        if not says_so and shutil.disk_usage(root).free > _FULL_BELOW:
            raise
        raise RecipeplanError(
            f"the disk is full under {root}. What was finished is stored; make room, and run the "
            "same command again. `recipeplan runs` lists the sizes"
        ) from error


def _set_aside(folder: Path) -> None:
    if folder.exists():
        problem = damage(folder)
        aside = folder.rename(folder.with_suffix(f".damaged-{time.time_ns()}"))
        log.warning("%s is damaged (%s). Kept as %s; building it again", folder, problem, aside)


def describe(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    return {"bytes": size, **({"sha256": checksum(path)} if size <= _HASHED_UP_TO else {})}


def _canonical(value: Any) -> Any:
    """JSON data in which 1 and 1.0 are the same setting."""
    if isinstance(value, Mapping):
        return {name: _canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
