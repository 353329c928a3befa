"""A claim, and the rule for its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from recipeplan.metrics.statistics import Difference

REPRODUCED, CONTRADICTED = "Reproduced", "Contradicted"
INCONCLUSIVE, NOT_TESTED = "Inconclusive", "Not tested"
LEVEL = 0.05


class Comparison(NamedTuple):
    """One system against one rival. It has no difference if too few recipes have a value."""

    rival: str
    difference: Difference | None
    lower: bool = False  # the claim is that the difference is negative
    decimals: int = 1

    @property
    def support(self) -> float:
        """From -1, certainly against the claim, to 1, certainly for it."""
        if not self.difference:
            return 0.0
        is_for = (self.difference.value < 0) == self.lower
        return (1 if is_for else -1) * (1 - self.difference.p_value)

    @property
    def is_significant(self) -> bool:
        return self.difference is not None and self.difference.p_value < LEVEL


@dataclass(frozen=True)
class Claim:
    text: str
    section: str  # of the paper; empty for a check of our own
    comparisons: Sequence[Comparison] = ()
    reported: str = ""  # the paper's difference, if it has one under the same definition
    lacks: str = ""  # why there is no comparison

    @property
    def deciding(self) -> Comparison | None:
        """The comparison that is least favourable to the claim."""
        return min(self.comparisons, key=_favour, default=None)

    @property
    def won(self) -> int:
        return sum(one.is_significant and one.support > 0 for one in self.comparisons)

    @property
    def verdict(self) -> str:
        if not self.deciding:
            return NOT_TESTED
        if not self.deciding.is_significant:
            return INCONCLUSIVE
        return REPRODUCED if self.deciding.support > 0 else CONTRADICTED


def _favour(comparison: Comparison) -> tuple[float, float]:
    """Very small p values all round to one support, so the size of the gap settles ties."""
    gap = comparison.difference.value if comparison.difference else 0.0
    return comparison.support, -gap if comparison.lower else gap
