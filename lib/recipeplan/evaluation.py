"""Scoring a user's predictions with the shipped resources."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from recipeplan import shipped
from recipeplan.errors import MissingResource, RecipeplanError
from recipeplan.metrics.catalogue import NEED_A_MODEL, signature
from recipeplan.metrics.matching import MatcherSettings
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import Matchers, Pair, score_recipes, total
from recipeplan.metrics.wordnet import wordnet
from recipeplan.tagging.tagger import Tagger

log = logging.getLogger(__name__)


def evaluate(
    pairs: Sequence[Pair],
    metrics: Sequence[str],
    insist: bool,
    model: str | Path | None,
    bertscore_model: str,
    tagger: Tagger,
) -> dict[str, Score]:
    """A metric whose resource is missing is an error if we ``insist``, and else is left out."""
    if model is None and (asked := [metric for metric in metrics if metric in NEED_A_MODEL]):
        if insist:
            raise RecipeplanError(f"{asked[0]} needs a model; name one with --model")
        metrics = [metric for metric in metrics if metric not in asked]
    matchers = Matchers(MatcherSettings.published(bertscore_model), shipped.matcher)
    metrics = [metric for metric in metrics if _is_ready(metric, matchers, insist)]
    rows = score_recipes(pairs, shipped.lexicon(), tagger, metrics, matchers)
    if model is not None and not set(NEED_A_MODEL).isdisjoint(metrics):
        reader = shipped.translator(model) or shipped.generator(model)
        for row, pair in zip(rows, pairs, strict=True):
            row["surprise"] = reader.surprise(pair.reference)
    return {
        name: replace(total([rows], name), signature=signature(name, matchers.settings, str(model)))
        for name in metrics
    }


def _is_ready(metric: str, matchers: Matchers, insist: bool) -> bool:
    resources: dict[str, Callable[[], object]] = {
        "meteor": wordnet,
        "bertscore": matchers.ours,
        "kendall_tau": matchers.ours,
        "kendall_tau_released": matchers.released,
    }
    try:
        if metric in resources:
            resources[metric]()
    except MissingResource as error:
        if insist:
            raise MissingResource(f"{metric}: {error}") from error
        log.warning("%s is left out: %s", metric, error)
        return False
    return True
