"""A run: settings, and the store in which their jobs are computed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from recipeplan.corpora import allrecipes, wikibooks
from recipeplan.corpora.reading import is_hub_id, raw_records
from recipeplan.errors import RecipeplanError
from recipeplan.recipes.schema import Schema, cooking_schema, open_schema
from recipeplan.recipes.tagger import ReleasedTagger, Tagger
from recipeplan.runtime.devices import Placement
from recipeplan.runtime.files import Row, existing_corpus, read_json, read_rows, user_path
from recipeplan.settings import RESULTS, RUNS, SPEED_SETTINGS, Settings, load_settings
from recipeplan.store.jobs import FINISHED, Job, Store
from recipeplan.store.results import Results


@dataclass(frozen=True)
class Run:
    settings: Settings
    store: Store
    schema: Schema = field(default_factory=cooking_schema)
    results: Results | None = None  # its weights, plans and ingredients stand in for those jobs'

    @classmethod
    def open(
        cls,
        profile: str = "",
        data: str = "",
        overrides: str | Mapping[str, Any] = "",
        runs: str | Path = "",
    ) -> "Run":
        """The run that PROFILE, DATA, SET and RUNS describe."""
        settings = load_settings(profile or default_profile(data), data, overrides)
        return cls(settings, _store(settings, runs), open_schema(settings.schema))

    @classmethod
    def behind(cls, results: Results, data: str = "", runs: str | Path = "") -> "Run":
        """With the settings that made those results. It trains nothing, and reads their corpus."""
        settings = replace(results.settings, data=data)
        return cls(settings, _store(settings, runs), results.schema, results)

    def changed(self, **settings: Any) -> "Run":
        return replace(self, settings=replace(self.settings, **settings))

    @property
    def corpus_name(self) -> str:
        return corpus_name(self.settings)

    @property
    def decisive_settings(self) -> dict[str, Any]:
        """All but those for speed, as JSON holds them. A schema is named without its folder."""
        found = {k: v for k, v in self.settings.flat().items() if k not in SPEED_SETTINGS}
        return dict(json.loads(json.dumps(found | {"schema": Path(self.settings.schema).name})))

    @property
    def placement(self) -> Placement:
        return Placement.of(self.settings.device, self.settings.precision)

    @property
    def training_placement(self) -> Placement:
        return self.placement.mixed_precision() if self.settings.bf16_training else self.placement

    @property
    def tagger(self) -> Tagger:
        return (ReleasedTagger if self.settings.tagger_rule == "released" else Tagger)(self.schema)

    def folder(self, job: Job) -> Path:
        return self.store.obtain(job)

    def json(self, job: Job, name: str) -> Any:
        return read_json(self.folder(job) / name)

    def rows(self, job: Job, name: str) -> list[Row]:
        return read_rows(self.folder(job) / name)


def _store(settings: Settings, runs: str | Path) -> Store:
    root = user_path(runs or RUNS).resolve()
    if (root / FINISHED).resolve().is_relative_to(RESULTS.resolve()):
        raise RecipeplanError(
            f"a run store at {root} would write into {RESULTS}, which holds our results. "
            "Name another folder with RUNS="
        )
    return Store(root, {"profile": settings.profile, "corpus": corpus_name(settings)})


def corpus_name(settings: Settings) -> str:
    if settings.corpus_sha256:
        return allrecipes.NAME
    return Path(settings.data).name if settings.data else wikibooks.NAME


def credit(corpus: str) -> str:
    """For a corpus of that name."""
    cookbook = "Wikibooks Cookbook, by its contributors, CC BY-SA 4.0"
    return {allrecipes.NAME: allrecipes.CREDIT, wikibooks.NAME: cookbook}.get(corpus, corpus)


def default_profile(data: str) -> str:
    """The study for its own corpus, ``paper`` for Recipe1M's layer1.json, and else ``small``."""
    if is_hub_id(data):
        return "small"
    if not data or allrecipes.is_copy(existing_corpus(data)):
        return "study"
    _, record = next(raw_records(data, {}), ("", None))
    is_split = isinstance(record, dict) and record.get("partition")
    lines = record.get("instructions") if isinstance(record, dict) and is_split else None
    return "paper" if isinstance(lines, list) and lines and isinstance(lines[0], dict) else "small"
