"""A record: a run's results as plain, named files beside one manifest, small enough for git.

The book opens the files by name. A run store takes them back by their jobs' keys, and so goes on
from a record on any machine.
"""

import logging
import shutil
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.files import describe, read_json, write_json

FORMAT = 1
MANIFEST = "manifest.json"  # of a record, and of a job
UNFINISHED = "unfinished"  # a folder of what only a job that is not whole yet needs
PROGRESS_SECONDS = 20 * 60.0

log = logging.getLogger(__name__)


def plain_paths(name: str, files: Collection[str]) -> dict[str, str]:
    """Where a job's files go: a single one takes the name, and several share a folder of it."""
    if len(files) == 1:
        return {file: name + PurePosixPath(file).suffix for file in files}
    return {file: f"{name}/{file}" for file in files}


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, _read_manifest(folder / MANIFEST)
        self._saved = time.monotonic()

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / MANIFEST).is_file() and "jobs" in _read_json(folder / MANIFEST)

    @property
    def jobs(self) -> dict[str, Any]:
        """Each job's own manifest, by its name here."""
        jobs: dict[str, Any] = self.manifest["jobs"]
        return jobs

    def files(self, name: str) -> dict[str, Path]:
        """A job's files, checked against the manifest, by the names that the job gave them."""
        if name not in self.jobs:
            raise RecipeplanError(
                f"{self.folder} has no {name} yet; `make reproduce PROFILE=study` goes on with it"
            )
        expected = self.jobs[name]["files"]
        paths = {file: self.folder / path for file, path in plain_paths(name, expected).items()}
        for file, path in paths.items():
            if not path.is_file() or describe(path) != expected[file]:
                raise RecipeplanError(f"{path} is missing or has changed; restore it from git")
        return paths

    def update(self, facts: Mapping[str, Any]) -> None:
        self.manifest = {**self.manifest, **facts}
        self.manifest["jobs"] = self.manifest.pop("jobs")  # the long part comes last
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(self.folder / MANIFEST, self.manifest)

    def keep(self, name: str, source: Path) -> None:
        """Copy a whole job here, in place of any other of that name."""
        job = read_json(source / MANIFEST)
        if self.jobs.get(name, {}).get("key") == job["key"]:
            return
        self.remove(name)
        for file, path in plain_paths(name, job["files"]).items():
            _copy(source / file, self.folder / path)
        self.update({"jobs": self.jobs | {name: job}})
        shutil.rmtree(self._progress(source), ignore_errors=True)
        log.info("Recorded %s", self.folder / name)

    def remove(self, name: str) -> None:
        if job := self.jobs.pop(name, None):
            self.update({})  # first, so that the manifest never lists a file that is gone
            for path in plain_paths(name, job["files"]).values():
                (self.folder / path).unlink(missing_ok=True)

    def restore(self, target: Path) -> None:
        """Fill a store's folder, which is named by its job and key, if that job is here."""
        for name, job in self.jobs.items():
            if (job["stage"], job["key"]) == (target.parent.name, target.name):
                files = {Path(file): path for file, path in self.files(name).items()}
                _copy_whole(files, target, job)
                return

    def save_progress(self, partial: Path, files: Iterable[Path]) -> None:
        """Now and then, copy these files of a job that is being built."""
        if time.monotonic() - self._saved >= PROGRESS_SECONDS:
            _copy_whole({f.relative_to(partial): f for f in files}, self._progress(partial))
            self._saved = time.monotonic()
            log.info("Recorded the progress in %s", self._progress(partial))

    def resume(self, partial: Path) -> None:
        """Start a job's partial folder from its recorded progress, unless it has its own."""
        if self._progress(partial).is_dir() and not partial.exists():
            shutil.copytree(self._progress(partial), partial)

    def _progress(self, folder: Path) -> Path:
        return self.folder / UNFINISHED / f"{folder.parent.name}-{folder.stem}"


def _read_manifest(path: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = _read_json(path) if path.exists() else {"format": FORMAT, "jobs": {}}
    if manifest.get("format", 0) > FORMAT:
        raise RecipeplanError(f"{path} has record format {manifest['format']}; upgrade recipeplan")
    if not isinstance(manifest.get("jobs"), dict):
        raise RecipeplanError(f"{path} is damaged; restore it from git")
    return manifest


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise RecipeplanError(f"{path} is damaged: {error}") from error


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _copy_whole(files: Mapping[Path, Path], target: Path, manifest: Any = None) -> None:
    """The target folder appears with all its files, or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        (draft := Path(scratch, "new")).mkdir()
        for name, source in files.items():
            _copy(source, draft / name)
        if manifest:
            write_json(draft / MANIFEST, manifest)
        if target.exists():
            target.rename(Path(scratch, "old"))
        draft.rename(target)
