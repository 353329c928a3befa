"""A results folder: all that the book shows of a run, as plain, named files beside one manifest.

It is small enough for git, and reading it needs no corpus, no model and no run store.
"""

import json
import shutil
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema, open_schema
from recipeplan.runtime.files import (
    Row,
    describe,
    digest,
    read_json,
    read_rows,
    user_path,
    write_json,
)
from recipeplan.settings import ROOT, STUDY, Settings, stored_settings

FORMAT = 2  # 2 lists the labels and the schema, and has a checksum of its own
MANIFEST = "manifest.json"  # of a results folder, and of a job
JUDGED, SCHEMA = "labels", "schema.toml"  # what no job makes: model labels, and a user's stages

# The tables of decoders, and their rows.
TABLES = ("table_4", "controls", "rivals", "sweep", "zero_shot")
BASELINES = ("Top-k", "Beam", "NeuroLogic")
PLAN_AWARE, ORACLE, REFERENCES = "Plan-aware", "Plan-aware, oracle", "References"
GREEDY, OTHER_PLAN = "Greedy", "Plan-aware, another plan"
COPIED, IN_PROMPT = "Nearest recipe, copied", "Plan in the prompt"
PLAN_BEAM, ADAPTER, STRICT = "Classifier in a beam", "Adapter", "Strict"


class MissingJob(RecipeplanError):
    """The book shows a note in place of whatever needed it."""


class Entry(NamedTuple):
    """One column of Geluykens et al.'s Table 4."""

    model: str
    problem: str

    @property
    def name(self) -> str:
        return f"{self.model}_{self.problem.lower()}"


class Results:
    def __init__(self, folder: str | Path = "") -> None:
        """Ours, unless another is named. A relative folder starts at the checkout."""
        self.folder = ROOT / user_path(folder) if folder else STUDY
        if not (path := self.folder / MANIFEST).is_file():
            raise RecipeplanError(f"{self.folder} holds no results: it has no {MANIFEST}")
        try:
            self.about: dict[str, Any] = _checked(read_json(path), self.folder)
        except (ValueError, TypeError, KeyError) as error:
            raise self._damaged(path) from error

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / MANIFEST).is_file() and b'\n "jobs": ' in (folder / MANIFEST).read_bytes()

    @property
    def is_ours(self) -> bool:
        return self.folder.resolve() == STUDY.resolve()

    @cached_property
    def settings(self) -> Settings:
        return stored_settings(self.about["profile"], self.about["settings"])

    @cached_property
    def schema(self) -> Schema:
        kept = SCHEMA in self.about["files"]
        return open_schema(self._whole(SCHEMA) if kept else self.settings.schema)

    def has(self, name: str) -> bool:
        """Whether it holds that job. A run of one chapter, or an earlier release's, has fewer."""
        return name in self.about["jobs"]

    def files(self, name: str) -> dict[str, Path]:
        """A job's files, checked against the manifest, by the names that the job gave them."""
        if not self.has(name):
            raise MissingJob(f"{self.folder} has no {name}; a whole `make reproduce` makes it")
        expected = self.about["jobs"][name]["files"]
        paths = plain_paths(name, expected)
        return {file: self._whole(path, expected[file]) for file, path in paths.items()}

    def rows(self, name: str, file: str = "") -> list[Row]:
        rows = read_rows(self._path(name, file))
        for row in rows if self.about["format"] == 1 else ():
            if "surprise" in row:
                row["nll"] = row.pop("surprise")
        return rows

    def json(self, name: str, file: str = "") -> Any:
        return read_json(self._path(name, file))

    def weights(self, role: str) -> Path:
        """The folder of the generator, planner, classifier, adapter, gpt2 or bart."""
        return self._path(role, "").parent

    def recipes(self) -> list[Procedure]:
        """The first test recipes, without their steps. `rows("recipes")` has their links too."""
        rows = self.rows("recipes")
        found = (
            Procedure.from_text(row["title"], row["ingredients"], (), row["id"]) for row in rows
        )
        return list(map(self.schema.parsed, found))

    def predicted_plans(self, split: str) -> dict[str, list[int]]:
        return {row["id"]: row["plan"] for row in self.rows(f"plans/{split}")}

    def plans(self, split: str) -> tuple[list[list[int]], list[list[int]]]:
        """The planner's plans, and the reference plans in the same order."""
        predicted = self.predicted_plans(split)
        references = self.rows("reference_plans", f"{split}.jsonl")
        return [predicted[row["id"]] for row in references], [row["plan"] for row in references]

    def table(self, table: str = "table_4") -> dict[str, list[str]]:
        """Each row's name among the outputs and the scores, once for each seed."""
        return dict(self.about.get(table, {}))

    def scores(self, row: str, table: str = "table_4") -> list[list[Row]]:
        """A row's statistics for each recipe, once for each seed."""
        return [self.rows(f"scores/{name}") for name in self.about[table][row]]

    def outputs(self, row: str, table: str = "table_4") -> list[Row]:
        """What a decoder wrote, with its first seed."""
        return self.rows(f"outputs/{self.about[table][row][0]}")

    def translators(self, problem: str) -> list[str]:
        return list(self.settings.translators) if problem in self.settings.problems else []

    def translations(self, entry: Entry) -> list[Row]:
        return self.rows(f"translations/{entry.name}", "outputs.jsonl")

    def eight_metrics(self, entry: Entry) -> list[Row]:
        return self.rows(f"eight_metrics/{entry.name}")

    def label_files(self, pattern: str) -> list[Path]:
        """What judges said of these results, if any has read them."""
        listed = (PurePosixPath(name) for name in self.about["files"])
        return [self._whole(str(path)) for path in listed if path.match(f"{JUDGED}/{pattern}")]

    def labels(self, file: str) -> list[Row]:
        return [row for path in self.label_files(file) for row in read_rows(path)]

    def _path(self, name: str, file: str) -> Path:
        files = self.files(name)
        return files[file] if file else next(iter(files.values()))

    def _whole(self, name: str, expected: Any = None) -> Path:
        path = self.folder / name
        if not path.is_file() or describe(path) != (expected or self.about["files"][name]):
            raise self._damaged(path)
        return path

    def _damaged(self, path: Path) -> RecipeplanError:
        in_git = "restore it from git" if self.folder.is_relative_to(ROOT) else "reinstall it"
        remedy = "`make reproduce` writes it again" if "runs" in path.parts else in_git
        return RecipeplanError(f"{path} is damaged; {remedy}")


def _checked(manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    if manifest["format"] > FORMAT:
        raise RecipeplanError(f"{folder} has format {manifest['format']}; upgrade recipeplan")
    if manifest["format"] == 1:
        return {**manifest, "files": _described(labels_in(folder))}
    if manifest.pop("checksum") != digest(json.dumps(manifest)):
        raise ValueError("it has been edited")
    return manifest


def labels_in(folder: Path) -> dict[str, Path]:
    found = filter(Path.is_file, sorted(folder.glob(f"{JUDGED}/**/*")))
    return {path.relative_to(folder).as_posix(): path for path in found}


def _described(files: Mapping[str, Path]) -> dict[str, Any]:
    return {name: describe(path) for name, path in files.items()}


def plain_paths(name: str, files: Collection[str]) -> dict[str, str]:
    """Where a job's files go: a single one takes the name, and several share a folder of it."""
    if len(files) == 1:
        return {file: name + PurePosixPath(file).suffix for file in files}
    return {file: f"{name}/{file}" for file in files}


def write_results(
    folder: Path, about: Mapping[str, Any], jobs: Mapping[str, Path], others: Mapping[str, Path]
) -> None:
    """From whole jobs of a run store and other files, each by its name here.

    The folder appears whole or not at all. It takes the place only of earlier results.
    """
    if folder.exists() and not Results.is_at(folder):
        raise RecipeplanError(f"{folder} holds something other than results; move it")
    manifests = {name: read_json(job / MANIFEST) for name, job in jobs.items()}
    sources = dict(others)
    for name, job in jobs.items():
        paths = plain_paths(name, manifests[name]["files"])
        sources |= {path: job / file for file, path in paths.items()}
    manifest = {"format": FORMAT, **about, "files": _described(others), "jobs": manifests}
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        (draft := Path(scratch, "new")).mkdir()
        for name, source in sources.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, draft / name)
        write_json(draft / MANIFEST, {"checksum": digest(json.dumps(manifest)), **manifest})
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        draft.rename(folder)
