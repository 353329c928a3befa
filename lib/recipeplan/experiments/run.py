"""A run: settings, and the store that holds their results."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from recipeplan.corpora import allrecipes, wikibooks
from recipeplan.corpora.reading import raw_records
from recipeplan.recipes.schema import Schema, cooking_schema, open_schema
from recipeplan.recipes.tagger import ReleasedTagger, Tagger
from recipeplan.runtime.devices import Placement
from recipeplan.runtime.files import read_json, read_rows
from recipeplan.settings import (
    PROFILES,
    RESULTS,
    RUNS,
    SHIPPED,
    SPEED_SETTINGS,
    STUDY,
    Settings,
    load_settings,
)
from recipeplan.store.jobs import Job, Store
from recipeplan.store.records import Record


@dataclass(frozen=True)
class Run:
    settings: Settings
    store: Store
    schema: Schema = field(default_factory=cooking_schema)
    long_training: bool = False  # whether a miss may start a long training

    @classmethod
    def open(
        cls,
        profile: str = "small",
        data: str = "",
        overrides: str | Mapping[str, Any] = "",
        recorded: bool = True,
        runs: str | Path = "",
        **changes: Any,
    ) -> "Run":
        """The run that a chapter's parameters describe. A change of None changes nothing."""
        settings = load_settings(profile, data, overrides)
        settings = settings.changed({k: v for k, v in changes.items() if v is not None})
        root = Path(runs or RUNS)
        about = {"profile": profile, "corpus": corpus_name(settings)}
        store = Store(root, (RESULTS, SHIPPED) if recorded else (), _record(settings, root), about)
        return cls(settings, store, open_schema(settings.schema))

    def changed(self, **settings: Any) -> "Run":
        return replace(self, settings=replace(self.settings, **settings))

    @property
    def corpus_name(self) -> str:
        return corpus_name(self.settings)

    @property
    def placement(self) -> Placement:
        return Placement.of(self.settings.device, self.settings.precision)

    @property
    def training_placement(self) -> Placement:
        is_mixed = self.settings.bf16_training
        return replace(self.placement, dtype="bfloat16") if is_mixed else self.placement

    @property
    def tagger(self) -> Tagger:
        return (ReleasedTagger if self.settings.tagger_rule == "released" else Tagger)(self.schema)

    def folder(self, job: Job) -> Path:
        return self.store.obtain(job)

    def json(self, job: Job, name: str) -> Any:
        return read_json(self.folder(job) / name)

    def rows(self, job: Job, name: str) -> list[dict[str, Any]]:
        return read_rows(self.folder(job) / name)


def corpus_name(settings: Settings) -> str:
    if settings.corpus_sha256:
        return allrecipes.NAME
    return Path(settings.data).name if settings.data else wikibooks.NAME


def _record(settings: Settings, runs: Path) -> Record | None:
    """The study's. With other settings, a copy of it in the run store, so that ours is kept."""
    if settings.profile != "study":
        return None
    usual = PROFILES["study"].flat()
    if all(
        usual[name] == value or name in SPEED_SETTINGS for name, value in settings.flat().items()
    ):
        return Record(STUDY)
    if not (runs / "study").exists() and STUDY.exists():
        shutil.copytree(STUDY, runs / "study")
    return Record(runs / "study")


def default_profile(data: str) -> str:
    """``paper`` for Recipe1M's layer1.json, known by its partitions and its wrapped lines."""
    _, record = next(raw_records(data, {}), ("", None)) if data else ("", None)
    lines = (
        record.get("instructions") if isinstance(record, dict) and record.get("partition") else None
    )
    return "paper" if isinstance(lines, list) and lines and isinstance(lines[0], dict) else "small"
