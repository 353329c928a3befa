"""Plan-aware decoding: Equation 3 of Liu et al., as a rule."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.guidance import Guide, equation_3
from recipeplan.decoding.layout import Place
from recipeplan.decoding.stepwise import Candidates, Rule
from recipeplan.decoding.tensors import precise
from recipeplan.decoding.transcript import steps_with

_BANNED = -1e30  # in place of minus infinity, which a weight of 0 would turn into NaN
_PRUNING_DEVICES = ("cpu",)  # a GPU would stand idle while the host read the first answers


class Decision(NamedTuple):
    """One token's choice, with every term of Equation 3."""

    place: Place
    stage: int
    tokens: list[int]
    log_probs: list[float]
    stage_log_probs: list[float]
    chosen: int  # an index into those three


def plan_aware(guide: Guide, alpha: float, trace: list[Decision] | None = None) -> Rule:
    """Re-ranks the generator's best tokens by how well they fit the plan's current stage.

    With a ``trace``, every candidate is scored and noted there.
    """

    def rule(candidates: Candidates) -> Tensor:
        log_probs = precise(candidates.log_probs).clamp(min=_BANNED)
        if trace is None and not alpha:
            return log_probs
        # Between steps the generator decides alone. This mask is the host's.
        in_step = candidates.host_stages >= 0
        guided = in_step[:, None].expand(log_probs.shape)
        fits = torch.zeros_like(log_probs)
        if trace is None and fits.device.type in _PRUNING_DEVICES:
            fits = _pruned(guide, alpha, candidates, guided, log_probs)
        elif in_step.any():
            fits[guided.nonzero(as_tuple=True)] = _like(
                fits, guide.score(*_steps(candidates, guided))
            )
        scores = equation_3(log_probs, fits, alpha)
        if trace is not None:
            rows = in_step.nonzero()[:, 0].tolist()
            trace.extend(_decision(candidates, row, fits, scores) for row in rows)
        return scores

    return rule


def _pruned(
    guide: Guide, alpha: float, candidates: Candidates, guided: Tensor, log_probs: Tensor
) -> Tensor:
    """The least that each fit can be. The guide is asked only until a row's winner is certain.

    A probability is at most 1, so most candidates would lose even with a perfect fit.
    """
    most = torch.zeros_like(log_probs)
    least = most.masked_fill(guided, -torch.inf)

    def could_win() -> Tensor:
        to_beat = equation_3(log_probs, least, alpha).amax(1, keepdim=True)
        contends = equation_3(log_probs, most, alpha) >= to_beat
        return contends & (contends.sum(1, keepdim=True) > 1) & (least < most)

    is_first = torch.arange(log_probs.shape[1]) == 0
    for ranks in (is_first, ~is_first):
        if (asked := could_win() & ranks).any():
            low, high = guide.bounds(*_steps(candidates, asked))
            least[asked] = _like(least, low)
            most[asked] = least[asked] if high is low else _like(most, high)
    if (asked := could_win()).any():
        least[asked] = _like(least, guide.score(*_steps(candidates, asked)))
    return least


def _steps(candidates: Candidates, asked: Tensor) -> tuple[list[str], list[int]]:
    """Some candidates' unfinished steps, and the stages that they should have."""
    rows = asked.nonzero()[:, 0]
    texts = list(map(candidates.transcripts.__getitem__, rows.tolist()))
    steps = steps_with(texts, candidates.host_tokens[asked].tolist())
    return steps, candidates.host_stages[rows].tolist()


def _like(tensor: Tensor, values: Any) -> Tensor:
    return torch.as_tensor(values, dtype=tensor.dtype, device=tensor.device)


def _decision(candidates: Candidates, row: int, fits: Tensor, scores: Tensor) -> Decision:
    one, tokens = candidates.transcripts[row], candidates.host_tokens[row].tolist()
    place, terms = one.layout.place(one.tokens), (candidates.log_probs[row], fits[row])
    assert place and one.stage is not None
    log_probs, stage_log_probs = (term.tolist() for term in terms)
    return Decision(place, one.stage, tokens, log_probs, stage_log_probs, int(scores[row].argmax()))
