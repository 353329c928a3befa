"""The one contract for guidance, and the equation that weighs it against the language model."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Step(NamedTuple):
    """An instruction as far as it is written, and the stage that the plan has for it."""

    text: str
    stage: int
    whole: bool = False
    stop_probability: float = 0.0  # of a whole step: that the model would end the recipe after it


class Guide:
    """Gives steps a log potential: 0 is neutral, and minus infinity rules a step out.

    A guide to stages gives log probabilities. None is above 0, which lets the decoders prune.
    """

    def score(self, steps: Sequence[Step]) -> Sequence[float]:
        raise NotImplementedError

    def wanted(self, tokens: Sequence[int]) -> list[int]:
        """Next tokens that are worth a try, besides the model's likeliest."""
        return []

    def accept(self, step: Step) -> None:
        """Learn that a step is settled."""


def equation_3(log_prob: Any, stage_log_prob: Any, alpha: float) -> Any:
    """The logarithm of Liu et al.'s weighted product, for numbers or for tensors."""
    return (1 - alpha) * log_prob + alpha * stage_log_prob
