"""How well a system's text reads: its negative log-likelihood under a second model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from recipeplan.experiments.data import corpus_job
from recipeplan.experiments.outputs import System, outputs, outputs_job, sample_of
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import identity_of
from recipeplan.metrics.metric import Row
from recipeplan.recipes import Procedure
from recipeplan.store.jobs import Job
from recipeplan.store.rows import fill_rows


def fluency_job(run: Run, system: System) -> Job:
    """For as many recipes as strict decoding writes."""

    def evaluated(recipes: list[Procedure]) -> Iterator[list[Row]]:
        from recipeplan.models.likelihood import FluencyEvaluator

        evaluator = FluencyEvaluator(run.settings.judge, run.placement)
        texts = {row["id"]: " ".join(row["instructions"]) for row in outputs(run, system)}
        for recipe in tqdm(recipes, "Evaluating", disable=None):
            text = f" {texts[recipe.id]}".rstrip()
            bits, tokens, _ = evaluator.likelihood(f"{recipe.title}\n\nInstructions:", text)
            yield [{"id": recipe.id, "bits": round(bits, 2), "tokens": tokens}]

    head = replace(system, recipes=min(len(system.sample(run)), run.settings.strict_recipes))

    def build(folder: Path) -> None:
        fill_rows(folder / "fluency.jsonl", head.sample(run), evaluated)

    inputs = {
        **identity_of(run.settings.judge),
        "precision": run.settings.precision,
        **sample_of(run, head),
    }
    parent = outputs_job(run, system) if system.decoding else corpus_job(run)
    return Job("fluency", 1, inputs, build, [parent], shared=True)


def fluency(run: Run, system: System) -> list[Row]:
    return run.rows(fluency_job(run, system), "fluency.jsonl")
