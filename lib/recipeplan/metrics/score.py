"""The types of a measured value."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Score:
    """A value with its 95% bootstrap interval over recipes. It is NaN if no recipe has one."""

    value: float
    low: float
    high: float
    recipes: int = field(default=0, compare=False)  # that have a value
    signature: str = field(default="", compare=False)  # the metric's settings


@dataclass(frozen=True)
class Comparison:
    """A system's score, and its paired test against the first system on the same recipes."""

    score: Score
    difference: Score | None = None  # its value less the first's; None if there is no test
    p_value: float | None = None  # two-sided
