"""Saying where a number comes from: one of our runs, or the paper's print."""

import tomllib
from pathlib import Path
from typing import Any

from recipeplan.experiments.data import corpus, corpus_name
from recipeplan.experiments.run import Run
from recipeplan.locations import DATA
from recipeplan.report.display import say
from recipeplan.settings import PROFILES

PRINTED: dict[str, Any] = tomllib.loads((DATA / "printed.toml").read_text(encoding="utf-8"))
PRINTED_NOTE = "Figures marked “printed” are Liu et al.’s, on Recipe1M+, and are not reproduced."
METRIC_NAMES = {
    "bleu": "BLEU",
    "rouge_l": "ROUGE-L",
    "plan_match": "Plan match",
    "coverage": "Coverage",
    "extra": "Extra",
}


def source(run: Run, sample: str) -> str:
    """The line under every table and figure."""
    changed = f" with {', '.join(changes)}" if (changes := _changes(run)) else ""
    toy = "Toy result. " if _is_toy(run) else ""
    return f"{toy}Ours: profile {run.settings.profile}{changed}; {corpus_name(run)}; {sample}."


def banner(run: Run) -> None:
    """The note at the top of every chapter."""
    recipes = len(corpus(run)["train"])
    if _is_toy(run):
        scale = (
            "This is a toy run with tiny random models. Its numbers only show that the code runs."
        )
    else:
        scale = f"The paper trained on about {PRINTED['training_recipes']:,} from Recipe1M+."
    say(f"{source(run, f'{recipes:,} training recipes')} {scale}", "run-banner")


def _is_toy(run: Run) -> bool:
    return any(
        m.tiny for m in (run.settings.generator, run.settings.planner, run.settings.classifier)
    )


def _changes(run: Run) -> list[str]:
    defaults = PROFILES[run.settings.profile].flat()
    return [
        f"{name}={Path(value).name if name.endswith('.base') else value}"  # a page shows no path
        for name, value in run.settings.flat().items()
        if value != defaults[name]
    ]
