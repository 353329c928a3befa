"""Scoring generated recipes: one row of statistics for each."""

from collections.abc import Sequence

from tqdm import tqdm

from recipeplan.metrics.catalogue import METRICS
from recipeplan.metrics.metric import Evaluators, Pair, Row


def score_recipes(
    pairs: Sequence[Pair], metrics: Sequence[str], evaluators: Evaluators
) -> list[Row]:
    tagger, is_tagged = evaluators.tagger, "plan_match" in metrics
    if is_tagged:  # all at once, which is far quicker
        unplanned = iter(tagger.plans([p.reference.instructions for p in pairs if not p.plan]))
        tagged = zip(pairs, tagger.plans([pair.instructions for pair in pairs]), strict=True)
        pairs = [p._replace(plan=p.plan or next(unplanned), stages=stages) for p, stages in tagged]
    fields = {METRICS[name].field or name: METRICS[name].statistics for name in metrics}
    return [
        {field: statistics(pair, evaluators) for field, statistics in fields.items()}
        | ({"stages": tagger.schema.ids(pair.stages)} if is_tagged else {})
        for pair in tqdm(pairs, "Scoring", unit="recipe", disable=None, delay=2)
    ]


def rounded(row: Row) -> Row:
    return {name: round(v, 4) if isinstance(v, float) else v for name, v in row.items()}
