"""A run: settings, and the store that holds their results."""

from dataclasses import dataclass
from pathlib import Path

from recipeplan.settings import Settings
from recipeplan.store import Stage, Store


@dataclass(frozen=True)
class Run:
    settings: Settings
    store: Store
    long_training: bool = False  # whether a miss may start hours of training

    def folder(self, stage: Stage) -> Path:
        return self.store.obtain(stage)
