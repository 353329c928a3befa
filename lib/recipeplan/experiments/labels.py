"""Silver labels from the tagger, and the model-labelled sets that check it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from datasets import Dataset
from tqdm import tqdm

from recipeplan.corpora.splits import SPLITS
from recipeplan.experiments.data import corpus, corpus_stage, liu_split
from recipeplan.experiments.run import Run
from recipeplan.files import append_rows, read_rows, resume_rows
from recipeplan.locations import DATA
from recipeplan.store import Stage
from recipeplan.tagging import english, tagger

STAGE_LABELS = DATA / "stage_labels.jsonl"
REQUIREMENT_LABELS = DATA / "requirement_labels.jsonl"
_RECIPES_AT_ONCE = 256


def tagger_identity(run: Run) -> dict[str, Any]:
    return {"schema": run.schema.checksum, "tagger": tagger.VERSION, "spacy": english.VERSION}


def labels_stage(run: Run) -> Stage:
    def build(folder: Path) -> None:
        rules = tagger.Tagger(run.schema)
        for split in SPLITS:
            recipes, path = liu_split(run, split), folder / f"{split}.jsonl"
            starts = range(len(resume_rows(path)), len(recipes), _RECIPES_AT_ONCE)
            for start in tqdm(starts, f"Tagging {split}", unit="batch", disable=None):
                batch = recipes[start : start + _RECIPES_AT_ONCE]
                plans = zip(batch["id"], rules.plans(batch["instructions"]), strict=True)
                append_rows(path, ({"id": id_, "plan": run.schema.ids(p)} for id_, p in plans))

    return Stage("labels", 1, tagger_identity(run), build, [corpus_stage(run)])


def silver_plans(run: Run, split: str) -> dict[str, list[int]]:
    return {row["id"]: row["plan"] for row in run.rows(labels_stage(run), f"{split}.jsonl")}


def labelled_split(run: Run, split: str) -> Dataset:
    """Liu et al.'s view of a split, with each recipe's silver ``plan``."""
    recipes, plans = liu_split(run, split), silver_plans(run, split)
    return recipes.add_column("plan", [plans[id_] for id_ in recipes["id"]])


def gold_instructions(run: Run) -> list[dict[str, Any]]:
    """Wikibooks test instructions with model-labelled ``stages``, whatever the run's corpus."""
    steps = {row["id"]: row["instructions"] for row in liu_split(_on_wikibooks(run), "test")}
    return [{**row, "text": steps[row["id"]][row["step"]]} for row in read_rows(STAGE_LABELS)]


def gold_requirements(run: Run) -> list[dict[str, Any]]:
    """Held-out Wikibooks ingredient lines with model-labelled ``objects`` and ``optional``."""
    splits = corpus(_on_wikibooks(run))
    lines = {row["id"]: row["ingredients"] for split in SPLITS[1:] for row in splits[split]}
    return [{**row, "text": lines[row["id"]][row["line"]]} for row in read_rows(REQUIREMENT_LABELS)]


def _on_wikibooks(run: Run) -> Run:
    return replace(run, settings=replace(run.settings, data="", max_recipes=0))
