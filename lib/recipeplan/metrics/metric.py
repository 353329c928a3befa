"""What a metric is: statistics for each recipe, their aggregate, and a signature."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.score import Score
from recipeplan.metrics.statistics import (
    Difference,
    Statistic,
    bootstrap,
    mean_difference,
    mean_score,
    paired_difference,
)
from recipeplan.metrics.task_order import BertScoreSettings, Match
from recipeplan.recipes import Procedure, Requirement
from recipeplan.tagging.tagger import Tagger

Row = dict[str, Any]  # one recipe's statistics, under each metric's field
Runs = Sequence[Sequence[Row]]  # the same recipes once for each sampling seed


class Pair(NamedTuple):
    reference: Procedure
    instructions: Sequence[str]
    plan: Sequence[str] | None = None  # None stands for the reference's own stages
    stages: Sequence[str] = ()  # of the instructions; `score_recipes` tags them

    @property
    def texts(self) -> tuple[str, str]:
        return " ".join(self.instructions), " ".join(self.reference.instructions)

    @property
    def tasks(self) -> tuple[list[str], list[str]]:
        ours, theirs = self.instructions, self.reference.instructions
        return [task.lower() for task in ours], [task.lower() for task in theirs]

    @property
    def usage(self) -> tuple[Sequence[Requirement], str]:
        return self.reference.requirements, self.texts[0]


@dataclass(frozen=True)
class Evaluators:
    """What the metrics read besides the text. A model loads when a metric first asks for it."""

    lexicon: Lexicon
    tagger: Tagger
    bertscore: BertScoreSettings
    load: Callable[[BertScoreSettings], Match]  # it is called for each recipe, so it must cache
    likelihood: Callable[[Procedure], Sequence[float]] | None = None  # bits, tokens, characters
    # These only describe, for signatures.
    model: str = ""  # the one behind `likelihood`
    names: str = ""  # the checksum of the lexicon's list
    plans: str = "given"  # where those of plan match came from
    steps: str = "as written"  # or how they were cut


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    statistics: Callable[[Pair, Evaluators], Any]  # a value, None for no value, or counts
    signature: Callable[[Evaluators], str]  # two values compare only if their signatures do
    aggregate: Callable[[Sequence[float]], float] | None = None  # of summed counts; else the mean
    alone: Callable[[Sequence[float]], float] | None = None  # of one recipe's, if that differs
    field: str = ""  # under which rows hold its statistics, if not its name
    decimals: int = 1
    # Whether the requirements give it anything to count. If not, a user's recipe has no value.
    applies: Callable[[Sequence[Requirement]], bool] | None = None
    resource: Callable[[Evaluators], object] | None = None  # may raise `MissingResource`

    def total(self, runs: Runs) -> Score:
        if self.aggregate:
            return replace(bootstrap(len(runs[0]), self._over_corpus(runs)), recipes=len(runs[0]))
        values = [value for value in self.per_recipe(runs) if not math.isnan(value)]
        return replace(mean_score(values), recipes=len(values))

    def difference(self, ours: Runs, theirs: Runs) -> Difference | None:
        """One system's total less another's, on the same recipes."""
        if self.aggregate:
            return paired_difference(len(ours[0]), *map(self._over_corpus, (ours, theirs)))
        return mean_difference(self.per_recipe(ours), self.per_recipe(theirs))

    def per_recipe(self, runs: Runs) -> list[float]:
        """Each recipe's mean over the runs, or NaN if it has no value."""
        value = self.alone or self.aggregate or _or_nan
        each = zip(*runs, strict=True)
        return [fmean(value(row[self.field or self.name]) for row in rows) for rows in each]

    def _over_corpus(self, runs: Runs) -> Statistic:
        aggregate, field = self.aggregate, self.field or self.name
        assert aggregate
        counts = np.array(
            [[row[field] for row in rows] for rows in runs]
        )  # [runs, recipes, counts]
        return lambda some: fmean(map(aggregate, counts[:, some].sum(1)))


def _or_nan(value: Any) -> float:
    return math.nan if value is None else float(value)
