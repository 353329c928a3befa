"""The type of a measured value."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """A value with its 95% bootstrap interval over recipes."""

    value: float
    low: float
    high: float
