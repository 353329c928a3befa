"""The run store: one mechanism for caching, resuming and the recorded run."""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recipeplan.errors import RecipeplanError
from recipeplan.files import checksum, read_json, write_json
from recipeplan.provenance import provenance

FORMAT = 1
MANIFEST = "manifest.json"
SCRATCH = "scratch"  # inside a partial folder: survives a kill, goes when the stage is whole
_HASHED_UP_TO = 32 << 20  # larger files are checked by size

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Stage:
    """A unit of stored work. ``build`` fills a folder, and may find its own partial work there."""

    name: str
    version: int  # raise it when the same settings would give another result
    settings: Mapping[str, Any]
    build: Callable[[Path], None] = field(repr=False)
    parents: Sequence["Stage"] = ()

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
    """Builds stages under ``root``, unless it or a read-only ``recorded`` store holds them."""

    def __init__(self, root: Path, recorded: Sequence[Path] = ()) -> None:
        self.root = root
        self.recorded = tuple(recorded)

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

    def obtain(self, stage: Stage) -> Path:
        """The stage's folder, built or resumed first if need be."""
        if found := self.find(stage):
            return found
        folder = self.root / stage.name / stage.key
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.warning("Waiting for another run that is building %s", folder)
            lock.acquire()
        try:
            if not self.find(stage):
                _set_aside(folder)
                _build(stage, folder)
        finally:
            lock.release()
        return folder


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
        if _describe(folder / name) != expected:
            return f"{name} has changed"
    return None


def _build(stage: Stage, folder: Path) -> None:
    partial = folder.with_suffix(".partial")
    earlier_seconds = _start_clock(partial)
    started, origin = time.monotonic(), provenance()
    log.info("Building %s/%s", stage.name, stage.key)
    stage.build(partial)
    files = [path.relative_to(partial) for path in sorted(partial.rglob("*")) if path.is_file()]
    manifest = {
        "format": FORMAT,
        "key": stage.key,
        **stage.identity,
        **origin,
        "seconds": round(earlier_seconds + time.monotonic() - started, 1),
        "files": {
            path.as_posix(): _describe(partial / path)
            for path in files
            if path.parts[0] not in (SCRATCH, MANIFEST)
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
    if clock.exists():
        last_write = max(path.stat().st_mtime for path in partial.rglob("*"))
        spent = read_json(clock) + last_write - clock.stat().st_mtime
    write_json(clock, spent)
    return spent


def _set_aside(folder: Path) -> None:
    if folder.exists():
        problem = damage(folder)
        aside = folder.rename(folder.with_suffix(f".damaged-{time.time_ns()}"))
        log.warning("%s is damaged (%s). Kept as %s; building it again", folder, problem, aside)


def _describe(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    return {"bytes": size, **({"sha256": checksum(path)} if size <= _HASHED_UP_TO else {})}


def _canonical(value: Any) -> Any:
    """JSON data in which 1 and 1.0 are the same setting."""
    if isinstance(value, Mapping):
        return {name: _canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
