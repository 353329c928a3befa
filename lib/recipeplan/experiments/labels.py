"""Silver labels from the tagger, and the model-labelled sets that check it."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from datasets import Dataset
from tqdm import tqdm

from recipeplan.corpora.splits import SPLITS
from recipeplan.experiments.data import corpus, corpus_job, liu_split
from recipeplan.experiments.run import Run
from recipeplan.locations import DATA, STUDY
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.files import append_rows, read_rows, resume_rows
from recipeplan.runtime.parallel import map_batches
from recipeplan.settings import PROFILES
from recipeplan.store.jobs import Job
from recipeplan.tagging import english, tagger

STAGE_LABELS = DATA / "stage_labels.jsonl"
STUDY_STAGE_LABELS = STUDY / "labels" / "gold_stages.jsonl"
REQUIREMENT_LABELS = DATA / "requirement_labels.jsonl"
_RECIPES_AT_ONCE = 256
_UNLABELLED_INSTRUCTIONS = 300


def tagger_identity(run: Run) -> dict[str, Any]:
    rule = tagger.VERSION if run.settings.tagger_rule == "paper" else run.settings.tagger_rule
    return {"schema": run.schema.checksum, "tagger": rule, "spacy": english.VERSION}


def labels_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        for split in SPLITS:
            write_plans(liu_split(run, split), run.tagger, folder / f"{split}.jsonl")

    return Job("labels", 1, tagger_identity(run), build, [corpus_job(run)])


def write_plans(recipes: Dataset, rules: tagger.Tagger, path: Path) -> None:
    """Tags on all cores, going on from the rows that the file holds."""

    def tagged(start: int) -> list[dict[str, Any]]:
        batch = recipes[start : start + _RECIPES_AT_ONCE]
        plans = zip(batch["id"], rules.plans(batch["instructions"]), strict=True)
        return [{"id": id_, "plan": rules.schema.ids(plan)} for id_, plan in plans]

    starts = range(len(resume_rows(path)), len(recipes), _RECIPES_AT_ONCE)
    batches = map_batches(tagged, starts)
    for rows in tqdm(batches, f"Tagging {path.stem}", len(starts), unit="batch", disable=None):
        append_rows(path, rows)


def silver_plans(run: Run, split: str) -> dict[str, list[int]]:
    return {row["id"]: row["plan"] for row in run.rows(labels_job(run), f"{split}.jsonl")}


def labelled_split(run: Run, split: str) -> Dataset:
    """Liu et al.'s view of a split, with each recipe's silver ``plan``."""
    recipes, plans = liu_split(run, split), silver_plans(run, split)
    column = [plans[id_] for id_ in recipes["id"]]
    return recipes.add_column("plan", column, new_fingerprint=labels_job(run).key + split)


def has_gold_labels(run: Run) -> bool:
    """The model-labelled instructions have the seven stages of cooking."""
    return run.schema.names == cooking_schema().names


def stage_labels_file(run: Run) -> Path:
    """The study's corpus has its own. Any other is checked on the Wikibooks Cookbook's."""
    study, s = PROFILES["study"], run.settings
    is_study = s.corpus_sha256 == study.corpus_sha256 and s.deduplicate and not s.max_recipes
    return STUDY_STAGE_LABELS if is_study else STAGE_LABELS


def gold_instructions(run: Run) -> list[dict[str, Any]]:
    """Test instructions with model-labelled ``stages``.

    With other stages, some of the run's own test instructions, which only raters can label.
    """
    if not has_gold_labels(run):
        own = (
            {"id": row["id"], "step": step, "stages": [], "text": text}
            for row in liu_split(run, "test")
            for step, text in enumerate(row["instructions"])
        )
        return list(islice(own, _UNLABELLED_INSTRUCTIONS))
    file = stage_labels_file(run)
    recipes = liu_split(_on_wikibooks(run) if file == STAGE_LABELS else run, "test")
    steps = {row["id"]: row["instructions"] for row in recipes}
    return [{**row, "text": steps[row["id"]][row["step"]]} for row in read_rows(file)]


def gold_requirements(run: Run) -> list[dict[str, Any]]:
    """Held-out Wikibooks ingredient lines with model-labelled ``objects`` and ``optional``."""
    splits = corpus(_on_wikibooks(run))
    lines = {row["id"]: row["ingredients"] for split in SPLITS[1:] for row in splits[split]}
    return [{**row, "text": lines[row["id"]][row["line"]]} for row in read_rows(REQUIREMENT_LABELS)]


def _on_wikibooks(run: Run) -> Run:
    reading = {
        "max_recipes": 0,
        "columns": "",
        "corpus_sha256": "",
        "skip_bad": False,
        "deduplicate": True,
    }
    settings = replace(run.settings, data="").changed(reading)
    return replace(run, settings=settings, schema=cooking_schema())
