"""Strict decoding of the zero-shot language model, with its rivals and its ablations."""

from collections.abc import Iterator
from dataclasses import replace

from recipeplan.experiments.data import sample
from recipeplan.experiments.fluency import fluency_job
from recipeplan.experiments.liu import IN_PROMPT, PLAN_AWARE, REFERENCES, table_4_systems
from recipeplan.experiments.outputs import System, system_jobs
from recipeplan.experiments.run import Run
from recipeplan.settings import Decoding
from recipeplan.store.jobs import Job

STRICT = "Strict"
_TERMS = {
    "ingredient": "new_ingredient invented_ingredient",
    "repetition": "named_twice same_stage_again same_verb_again added_again nothing_to_add "
    "repeated_phrase",
    "ending": "served_early oven_too_late oven_used stopping",
}


def systems(run: Run) -> dict[str, System]:
    """Strict decoding, and its rivals from Table 4's zero-shot block, which has more recipes."""
    rows = table_4_systems(run, zero_shot=True)
    strict = System(strict_decoding(run), zero_shot=True, recipes=sample_size(run))
    rivals = {name: rows[name][0] for name in (IN_PROMPT, PLAN_AWARE, REFERENCES)}
    return {STRICT: strict} | rivals


def sample_size(run: Run) -> int:
    settings = run.settings
    return min(settings.strict_recipes, settings.language_model_recipes, len(sample(run, "test")))


def strict_decoding(run: Run) -> Decoding:
    return run.settings.decoding("strict", max_new_tokens=run.settings.language_model_tokens)


def ablations(run: Run) -> dict[str, System]:
    """Strict decoding with one part taken out, and with all of them, on the sample's head."""
    if not run.settings.ablation_recipes:
        return {}
    whole = strict_decoding(run)
    decodings = {
        f"No {name} terms": replace(
            whole, strict=replace(whole.strict, **dict.fromkeys(terms.split(), 0))
        )
        for name, terms in _TERMS.items()
    }
    decodings["No classifier"] = replace(whole, alpha=0)
    decodings["No search"] = replace(whole, width=1)
    decodings["Greedy"] = replace(whole, method="greedy", alpha=0)
    size = ablation_size(run)
    return {name: System(one, zero_shot=True, recipes=size) for name, one in decodings.items()}


def ablation_size(run: Run) -> int:
    return min(run.settings.ablation_recipes, sample_size(run))


def jobs(run: Run) -> Iterator[Job]:
    for system in (systems(run) | ablations(run)).values():
        yield from system_jobs(run, system)
        yield fluency_job(run, system)
