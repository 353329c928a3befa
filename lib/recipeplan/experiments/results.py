"""The results that the verdicts rest on, under plain names: a record's, or those of a run."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from recipeplan.experiments import geluykens, liu
from recipeplan.experiments.data import corpus, ingredients_job, near_copies_job
from recipeplan.experiments.geluykens import Entry, translations_job
from recipeplan.experiments.outputs import System, outputs_job, scores_job
from recipeplan.experiments.planning import classified_job, plans_job, reference_plans_job
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_job, generator_job, planner_job
from recipeplan.metrics.scoring import Row, Runs
from recipeplan.models.model_card import CARD
from recipeplan.ratings.analysis import Ratings
from recipeplan.ratings.study import read_versioned, words_digest
from recipeplan.recipes.words import words
from recipeplan.runtime.files import read_json, read_rows, text_digest
from recipeplan.settings import PROFILES, ROOT, STUDY
from recipeplan.store.jobs import Job, read_manifest
from recipeplan.store.records import Record

_JUDGED = "labels"  # a record's folder of what judges said, which no job makes
LABELLED_RECIPES = 100  # at the head of the test sample


@dataclass(frozen=True)
class Results:
    about: Mapping[str, Any]  # as `describe_run` gives it
    files: Callable[[str], Mapping[str, Path]]  # a job's, by its plain name
    folder: Path | None = None  # of a record

    @classmethod
    def recorded(cls, folder: Path = STUDY) -> "Results":
        """Needs no corpus, no model and no key."""
        record = Record(folder)
        record.files("ingredients")  # refuses a folder that holds no record
        return cls(record.manifest, cache(record.files), folder)

    @classmethod
    def of(cls, run: Run) -> "Results":
        """Builds each job when it is first read."""
        early, every = cache(lambda: _jobs_before_decoding(run)), cache(lambda: named_jobs(run))

        def files(name: str) -> dict[str, Path]:
            folder = run.folder(early()[name] if name in early() else every()[name])
            return {file: folder / file for file in read_manifest(folder)["files"]}

        return cls(_Description(run), files)

    @classmethod
    def shown_with(cls, run: Run, folder: str = "") -> "Results":
        """That folder's; or the study's beside the recorded run; or else the run's own."""
        if folder or (run.settings == PROFILES["small"] and run.store.recorded):
            return cls.recorded(ROOT / Path(folder).expanduser() if folder else STUDY)
        return cls.of(run)

    @property
    def settings(self) -> Mapping[str, Any]:
        settings: Mapping[str, Any] = self.about["settings"]
        return settings

    def rows(self, name: str, file: str = "") -> list[Row]:
        return read_rows(self._path(name, file))

    def json(self, name: str, file: str = "") -> Any:
        return read_json(self._path(name, file))

    def weights(self, role: str) -> Path:
        """The folder of the generator, the planner or the classifier."""
        return self.files(role)[CARD].parent

    def plans(self, split: str) -> tuple[list[list[int]], list[list[int]]]:
        """The planner's plans, and the reference plans in the same order."""
        predicted = {row["id"]: row["plan"] for row in self.rows(f"plans/{split}")}
        references = self.rows("reference_plans", f"{split}.jsonl")
        return [predicted[row["id"]] for row in references], [row["plan"] for row in references]

    def scores(self, row: str, table: str = "table_4") -> Runs:
        """A row's statistics for each recipe, once for each seed."""
        return [self.rows(f"scores/{name}") for name in self.about[table][row]]

    def translators(self, problem: str) -> list[str]:
        """The models that were trained for it. A record may not hold them all yet."""
        planned = self.settings["translators"] if problem in self.settings["problems"] else []
        jobs = {model: f"eight_metrics/{Entry(model, problem).name}" for model in planned}
        return [model for model in planned if not self.folder or jobs[model] in self.about["jobs"]]

    def has_translators(self, problem: str, *models: str) -> bool:
        return {*models} <= {*self.translators(problem)}

    def translations(self, entry: Entry) -> list[Row]:
        return self.rows(f"translations/{entry.name}", "outputs.jsonl")

    def eight_metrics(self, entry: Entry) -> list[Row]:
        return self.rows(f"eight_metrics/{entry.name}")

    def verdicts(self, entry: Entry) -> list[str]:
        """Sound, flawed or absurd, for each of its outputs that a blind judge read."""
        labels = {(row["id"], row["text"]): row["verdict"] for row in self.labels("usable.jsonl")}
        if not labels or not self.has_translators(entry.problem, entry.model):
            return []
        keys = ((row["id"], text_digest(row["instructions"])) for row in self.translations(entry))
        return [labels[key] for key in keys if key in labels]

    def blind_plan_matches(self, row: str) -> list[float]:
        head = self.scores(row)[0][:LABELLED_RECIPES]
        return liu.blind_plan_matches(head, self.labels("stages.jsonl"))

    def judged_pairs(self, rival: str) -> Ratings | None:
        """A model judge's imported ratings of plan-aware decoding and a rival, on these texts."""
        names = [self.about["table_4"][row][0] for row in (liu.PLAN_AWARE, rival)]
        for path in sorted(self.folder.glob(f"{_JUDGED}/study-*.json")) if self.folder else ():
            ratings = read_versioned(path, "a file of imported ratings")
            if [Path(system).stem for system in ratings["systems"]] != names:
                continue
            rated = [item["recipe"] for item in ratings["items"].values()]
            if ratings.get("texts") == [self._words_digest(name, rated) for name in names]:
                return ratings
        return None

    def _words_digest(self, name: str, ids: list[str]) -> str:
        steps = {row["id"]: row["instructions"] for row in self.rows(f"outputs/{name}")}
        return words_digest([steps.get(id_, []) for id_ in ids])

    def labels(self, file: str) -> list[Row]:
        """Empty if no judge has read these results."""
        path = self.folder / _JUDGED / file if self.folder else None
        return read_rows(path) if path and path.exists() else []

    def _path(self, name: str, file: str) -> Path:
        files = self.files(name)
        return files[file] if file else next(iter(files.values()))


class _Description(dict[str, Any]):
    """Its tables are named only when they are read, since that needs alpha to be chosen."""

    def __init__(self, run: Run) -> None:
        sizes = {name: len(split) for name, split in corpus(run).items()}
        super().__init__(
            profile=run.settings.profile,
            settings=json.loads(json.dumps(run.settings.flat())),
            corpus={"name": run.corpus_name, "recipes": sizes},
        )
        self._run = run

    def __missing__(self, table: str) -> dict[str, list[str]]:
        self[table] = found = {row: list(seeds) for row, seeds in _tables(self._run)[table].items()}
        return found


def describe_run(run: Run) -> dict[str, Any]:
    """Its settings, its corpus, and the names of each table's files. JSON can hold it."""
    about = _Description(run)
    return {**about, "table_4": about["table_4"], "controls": about["controls"]}


def named_systems(run: Run) -> dict[str, System]:
    rows = (seeds for table in _tables(run).values() for seeds in table.values())
    return {name: system for seeds in rows for name, system in seeds.items()}


def _jobs_before_decoding(run: Run) -> dict[str, Job]:
    return {
        "ingredients": ingredients_job(run),
        "near_copies": near_copies_job(run),
        "reference_plans": reference_plans_job(run),
        "generator": generator_job(run),
        "planner": planner_job(run),
        "classifier": classifier_job(run),
        "classified": classified_job(run),
        "plans/validation": plans_job(run, "validation"),
        "plans/test": plans_job(run, "test"),
    }


def named_jobs(run: Run) -> dict[str, Job]:
    """In the order of work."""
    jobs = _jobs_before_decoding(run)
    for name, system in named_systems(run).items():
        if not system.is_reference:
            jobs[f"outputs/{name}"] = outputs_job(run, system)
        jobs[f"scores/{name}"] = scores_job(run, system)
    for entry in geluykens.entries(run):
        jobs[f"translations/{entry.name}"] = translations_job(run, entry)
        jobs[f"eight_metrics/{entry.name}"] = geluykens.eight_metrics_job(run, entry)
    return jobs


def _tables(run: Run) -> dict[str, dict[str, dict[str, System]]]:
    """Each table's rows, and each row's systems by their files' names."""
    s = run.settings

    def named(
        row: str, seeds: list[System], guard: int, *start: str
    ) -> Iterator[tuple[str, System]]:
        for number, system in enumerate(seeds):
            guard = system.decoding.no_repeat if system.decoding else guard
            parts = [*start, *words(row), "guarded" if guard else "unguarded"]
            yield "-".join([*parts, f"seed-{s.seed + number}"] if number else parts), system

    table_4, controls = liu.table_4_systems(run), liu.controls(run)
    return {
        "table_4": {row: dict(named(row, seeds, s.no_repeat)) for row, seeds in table_4.items()},
        "controls": {row: dict(named(row, [one], 0, "control")) for row, one in controls.items()},
    }
