"""Model labels of generated text, from a labeller that saw only the shuffled items.

A label counts only for the very text that it was given to.
"""

import math

from recipeplan.experiments.outputs import System, outputs, plans
from recipeplan.experiments.run import Run
from recipeplan.locations import DATA
from recipeplan.metrics.metric import Row
from recipeplan.metrics.plans import plan_match
from recipeplan.runtime.files import digest, read_rows, text_digest

STEP_LABELS = DATA / "generated_step_labels.jsonl"
VERDICTS = DATA / "generated_recipe_labels.jsonl"
LABELLED_RECIPES = 40  # of each row of Table 4, at the head of the recorded test sample


def plan_matches(run: Run, system: System, recipes: int = LABELLED_RECIPES) -> list[float]:
    """Each recipe's plan match by the labels, or NaN if a step within its plan has none."""
    stages = {row["text"]: row["stage"] for row in read_rows(STEP_LABELS)}
    given, found = plans(run, system), []
    for output in outputs(run, system)[:recipes]:
        plan = run.schema.named(given[output["id"]])
        labels = [stages.get(digest(step.lower())) for step in output["instructions"][: len(plan)]]
        found.append(plan_match(labels, plan) if labels and all(labels) else math.nan)
    return found


def judgements(run: Run, system: System) -> list[Row]:
    """For each recipe, its ``verdict`` and the ``reason`` for it; empty if it was not judged.

    Where a second judge read it, also how many ingredient lines are ``unnamed``, and whether it
    is ``unfinished`` or has a ``repeated`` step.
    """
    known = {(row["id"], row["text"]): row for row in read_rows(VERDICTS)}
    keys = ((row["id"], text_digest(row["instructions"])) for row in outputs(run, system))
    return [known.get(key, {}) for key in keys]


def verdicts(run: Run, system: System) -> list[str]:
    """Sound, flawed or absurd, for those of a system's recipes that were judged."""
    return [row["verdict"] for row in judgements(run, system) if row]
