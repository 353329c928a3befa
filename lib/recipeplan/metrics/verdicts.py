"""A claim, and the rule for its verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from recipeplan.metrics.statistics import Difference

CONTRADICTED, INCONCLUSIVE = "Contradicted", "Inconclusive"
SMALLER, REPRODUCED = "Smaller than reported", "Reproduced"
NOT_TESTED, NOT_AT_THIS_SCALE = "Not tested", "Not tested at this scale"
LEVEL = 0.05
_FROM_THE_WORST = (CONTRADICTED, INCONCLUSIVE, SMALLER, REPRODUCED)


@dataclass(frozen=True)
class Comparison:
    """One system against one rival. It has no difference if too few recipes have a value."""

    rival: str
    difference: Difference | None
    lower: bool = False  # the claim is that the difference is negative
    decimals: int = 1
    reported: float | None = None  # the paper's difference
    comparable: bool = True  # whether one definition made that and ours

    @property
    def verdict(self) -> str:
        if not (found := self.difference):
            return INCONCLUSIVE
        sign = -1 if self.lower else 1
        is_significant, is_for = found.p_value < LEVEL, sign * found.value > 0
        if is_significant and not is_for:
            return CONTRADICTED
        most = max(sign * found.low, sign * found.high)
        if is_for and self.comparable and self.reported and most < sign * self.reported:
            return SMALLER
        return REPRODUCED if is_significant else INCONCLUSIVE

    @property
    def favour(self) -> tuple[int, float]:
        """The verdict's rank, and then the standard errors by which the claim leads."""
        lead = self.difference.value / self.difference.error if self.difference else 0.0
        return _FROM_THE_WORST.index(self.verdict), -lead if self.lower else lead


@dataclass(frozen=True)
class Claim:
    text: str
    section: str  # of the paper; empty for a check of our own
    comparisons: Sequence[Comparison] = ()
    lacks: str = ""  # why there is no comparison
    untested: str = NOT_TESTED  # the verdict in that case

    @property
    def deciding(self) -> Comparison | None:
        """The comparison that is least favourable to the claim."""
        return min(self.comparisons, key=lambda one: one.favour, default=None)

    @property
    def verdict(self) -> str:
        return self.deciding.verdict if self.deciding else self.untested


def corrected(family: Iterable[Claim]) -> list[Claim]:
    """With Bonferroni's correction of every interval and p, for all the family's comparisons."""
    claims = list(family)
    tests = sum(len(claim.comparisons) for claim in claims)

    def widened(one: Comparison) -> Comparison:
        return replace(one, difference=one.difference and one.difference.among(tests))

    return [replace(claim, comparisons=list(map(widened, claim.comparisons))) for claim in claims]
