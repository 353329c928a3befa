"""Guidance of a model that was never trained on recipes: the systems, and their summaries."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np

from recipeplan.experiments.data import lexicon, sample
from recipeplan.experiments.fluency import fluency, fluency_stage, unknown_words
from recipeplan.experiments.liu import IN_PROMPT, PLAN_AWARE, REFERENCES, table_4_systems
from recipeplan.experiments.outputs import System, outputs, plans, scores, system_stages
from recipeplan.experiments.run import Run
from recipeplan.metrics.plans import ngrams
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import total
from recipeplan.metrics.statistics import bootstrap, mean_score, share
from recipeplan.settings import STRICT_ALPHA, STRICT_BEAMS, Decoding
from recipeplan.store import Stage
from recipeplan.words import words

STRICT = "Strict"


def systems(run: Run) -> dict[str, System]:
    """Strict decoding, and its rivals from Table 4's zero-shot block, which has more recipes."""
    rows = table_4_systems(run, zero_shot=True)
    strict = System(strict_decoding(run), pretrained=True, recipes=sample_size(run))
    rivals = {name: rows[name][0] for name in (IN_PROMPT, PLAN_AWARE, REFERENCES)}
    return {STRICT: strict} | rivals


def sample_size(run: Run) -> int:
    settings = run.settings
    return min(settings.strict_recipes, settings.language_model_recipes, len(sample(run, "test")))


def strict_decoding(run: Run) -> Decoding:
    return Decoding("strict", run.settings.language_model_tokens, STRICT_BEAMS, STRICT_ALPHA)


def ablations(run: Run) -> dict[str, System]:
    """Strict decoding with one part taken out, and with all of them, on the sample's head."""
    if not run.settings.ablation_recipes:
        return {}
    decoding = strict_decoding(run)
    base = System(decoding, pretrained=True, recipes=ablation_size(run))
    return {
        "No classifier": replace(base, decoding=replace(decoding, alpha=0)),
        "No ingredient terms": replace(base, without="ingredients"),
        "No repetition terms": replace(base, without="repetition"),
        "No ending terms": replace(base, without="ending"),
        "No search": replace(base, decoding=replace(decoding, width=1)),
        "Greedy": replace(base, decoding=Decoding("greedy", decoding.max_new_tokens)),
    }


def ablation_size(run: Run) -> int:
    return min(run.settings.ablation_recipes, sample_size(run))


def stages(run: Run) -> Iterator[Stage]:
    for system in (systems(run) | ablations(run)).values():
        yield from system_stages(run, system)
        yield fluency_stage(run, system)


def measures(run: Run, system: System, first: int | None = None) -> dict[str, Score]:
    """Control, overlap and fluency, over strict's sample or the ``first`` recipes of it."""
    first = first or sample_size(run)
    rows = scores(run, system)[:first]
    found = {m: total([rows], m) for m in ("plan_match", "coverage", "extra", "bleu", "rouge_l")}
    bits, tokens = np.array([(r["bits"], r["tokens"]) for r in fluency(run, system)[:first]]).T
    found["perplexity"] = bootstrap(
        len(rows), lambda some: 2 ** (bits[some].sum() / max(1, tokens[some].sum()))
    )
    return found


def flaws(run: Run, system: System, known: set[str]) -> dict[str, float]:
    """The percentage of recipes with each flaw of form."""
    given, names = plans(run, system), lexicon(run)
    found = []
    for recipe, output in zip(
        system.sample(run)[: sample_size(run)], outputs(run, system), strict=False
    ):
        steps, finder = output["instructions"], names.finder(recipe.requirements)
        found.append(
            {
                "Steps differ from plan": len(steps) != len(given[recipe.id]),
                "Unfinished step": not all(s.rstrip(")\"'”").endswith((".", "!")) for s in steps),
                "Repeated step": len(set(map(str.lower, steps))) < len(steps),
                "Listed twice": any(map(finder.lists_twice, steps)),
                "Unknown word": bool(unknown_words(recipe, steps, known)),
            }
        )
    return {name: 100 * fmean(row[name] for row in found) for name in found[0]}


def habits(run: Run, system: System, first: int | None = None) -> dict[str, Score]:
    """What the repetition and the ending terms are for, in percent."""
    repeated, served_last = [], []
    for output in outputs(run, system)[:first]:
        runs = ngrams(words(" ".join(output["instructions"])), 4)
        repeated.append(100 * (runs.total() - len(runs)) / max(1, runs.total()))
        serves = ["serve" in words(step) for step in output["instructions"]]
        served_last.append(sum(serves) == 1 and serves[-1])
    return {"Repeated": mean_score(repeated), "Served last": share(served_last)}
