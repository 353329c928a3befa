"""Scoring a user's predictions with the shipped resources."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from recipeplan.errors import MissingResource
from recipeplan.metrics.catalogue import METRICS
from recipeplan.metrics.metric import Evaluators, Metric, Pair
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import score_recipes
from recipeplan.metrics.task_order import BertScoreSettings
from recipeplan.runtime.devices import Placement
from recipeplan.tagging.tagger import Tagger
from recipeplan.writing import shipped

log = logging.getLogger(__name__)


def evaluate(
    pairs: Sequence[Pair],
    names: Sequence[str] | None,
    model: shipped.Model | None,
    bertscore_model: str,
    tagger: Tagger,
    placement: Placement,
) -> dict[str, Score]:
    """A metric whose resource is missing is an error if it was named, and else is left out."""
    bertscore = BertScoreSettings.published(bertscore_model)
    evaluators = Evaluators(
        shipped.lexicon(), tagger, bertscore, partial(shipped.bertscorer, device=placement.device)
    )
    metrics = [METRICS[name] for name in names or METRICS]
    if model is not None:
        reader = cache(
            lambda: shipped.translator(model, placement) or shipped.generator(model, placement)
        )
        name = str(model) if isinstance(model, str | Path) else model[0].name_or_path
        evaluators = replace(evaluators, likelihood=lambda r: reader().likelihood(r), model=name)
    elif not names:
        metrics = [metric for metric in metrics if metric.field != METRICS["perplexity"].field]
    metrics = [metric for metric in metrics if _is_ready(metric, evaluators, bool(names))]
    rows = score_recipes(pairs, [metric.name for metric in metrics], evaluators)
    return {m.name: replace(m.total([rows]), signature=m.signature(evaluators)) for m in metrics}


def _is_ready(metric: Metric, evaluators: Evaluators, insist: bool) -> bool:
    try:
        if metric.resource:
            metric.resource(evaluators)
    except MissingResource as error:
        if insist:
            raise MissingResource(f"{metric.name}: {error}") from error
        log.warning("%s is left out: %s", metric.name, error)
        return False
    return True
