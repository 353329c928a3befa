"""The one contract for guidance, and the equation that weighs it against the language model."""

import math
from collections.abc import Sequence
from typing import Any


class Guide:
    """Gives steps a log potential: 0 is neutral, and minus infinity rules a step out.

    A guide to stages gives log probabilities. None is above 0, which lets the decoders prune.
    """

    def score(self, steps: list[str], stages: list[int]) -> Any:
        """A number for each unfinished step, given the stage that the plan has for it.

        It is a list, or a tensor, which can stay on the device.
        """
        raise NotImplementedError

    def bounds(self, steps: list[str], stages: list[int]) -> tuple[Any, Any]:
        """The least and the most that `score` can give, if a guide can tell that more cheaply."""
        scores = self.score(steps, stages)
        return scores, scores

    def score_whole(self, step: str, stage: int, stop_probability: float = 0.0) -> float:
        """Of a step that ends here. The model would end the recipe after it with that chance."""
        return float(self.score([step], [stage])[0])

    def score_end(self, stop_probability: float) -> float:
        """Of ending after the steps that it has accepted, as the model would with that chance."""
        return math.log(stop_probability) if stop_probability > 0 else -math.inf

    def wanted(self, tokens: Sequence[int]) -> list[int]:
        """Next tokens that are worth a try, besides the model's likeliest."""
        return []

    def accept(self, text: str, stage: int) -> None:
        """Learn that a step is settled."""


def equation_3(log_prob: Any, stage_log_prob: Any, alpha: float) -> Any:
    """The logarithm of Liu et al.'s weighted product, for numbers or for tensors."""
    return (1 - alpha) * log_prob + alpha * stage_log_prob
