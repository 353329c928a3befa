"""What results keep of a corpus: counts, and the titles, ingredients and links of a few recipes."""

from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

from recipeplan.corpora import allrecipes, wikibooks
from recipeplan.experiments import data
from recipeplan.experiments.run import Run
from recipeplan.recipes import Requirement, ingredients
from recipeplan.runtime.files import write_json, write_rows
from recipeplan.store.jobs import Job

SHOWN_RECIPES = 200
_COUNTED = 2500  # recipes at the head of each split, which is in random order
_PARTS = 6  # of a recipe, from its first step to its last


def recipes_job(run: Run) -> Job:
    count = min(SHOWN_RECIPES, run.settings.test_recipes)

    def build(folder: Path) -> None:
        recipes, links = data.sample(run, "test", count), {}
        if run.settings.corpus_sha256:
            links = allrecipes.links(data.allrecipes_source(run))
        elif not run.settings.data:
            links = {recipe.id: wikibooks.link(recipe.title) for recipe in recipes}
        rows = (
            {
                "id": r.id,
                "title": r.title,
                "ingredients": r.ingredients,
                "link": links.get(r.id, ""),
            }
            for r in recipes
        )
        write_rows(folder / "recipes.jsonl", rows)

    return Job("recipes", 1, data.sample_identity(run, count), build, [data.corpus_job(run)])


def counts_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        splits = data.corpus(run)
        steps = splits["test"][:_COUNTED]["instructions"]
        kept = map(run.schema.step_filter.kept, steps)
        counts = {
            "splits": {name: _sizes(split) for name, split in splits.items()},
            "test_steps": {"all": sum(map(len, steps)), "kept": sum(map(len, kept))},
            "stages": _stages_by_place(run),
            "parser": _parser_outcomes(run),
        }
        write_json(folder / "counts.json", counts)

    return Job("counts", 1, {"parser": ingredients.MATCHER}, build, [data.labels_job(run)])


def _sizes(split: Any) -> dict[str, float]:
    """The recipes, and a recipe's mean Moses tokens and ingredients."""
    from recipeplan.translation.layout import moses_tokens

    head = split[:_COUNTED]
    tokens = fmean(len(moses_tokens(" ".join(steps))) for steps in head["instructions"])
    lines = fmean(map(len, head["ingredients"]))
    return {"recipes": len(split), "tokens": tokens, "ingredients": lines}


def _stages_by_place(run: Run) -> list[list[int]]:
    """The training steps with each stage, in each part of their recipes."""
    found = Counter(
        (stage, int(_PARTS * (step + 0.5) / len(plan)))
        for plan in data.silver_plans(run, "train").values()
        for step, stage in enumerate(plan)
    )
    return [
        [found[stage, part] for part in range(_PARTS)] for stage in range(len(run.schema.names))
    ]


def _parser_outcomes(run: Run) -> dict[str, dict[str, int]]:
    """Against the model-labelled ingredient lines of the Wikibooks Cookbook."""
    gold = [(Requirement.parse(row["text"]), row) for row in data.gold_requirements(run)]
    outcomes = {
        "object": [parse.object in row["objects"] for parse, row in gold],
        "optional_precision": [row["optional"] for parse, row in gold if parse.optional],
        "optional_recall": [parse.optional for parse, row in gold if row["optional"]],
    }
    return {name: {"right": sum(own), "all": len(own)} for name, own in outcomes.items()}
