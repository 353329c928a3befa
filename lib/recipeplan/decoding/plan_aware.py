"""Plan-aware decoding: Equation 3 of Liu et al., as a rule."""

from itertools import compress
from typing import NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.guidance import Guide, equation_3
from recipeplan.decoding.layout import Place
from recipeplan.decoding.stepwise import Candidates, Rule
from recipeplan.decoding.tensors import precise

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
        log_probs = precise(candidates.log_probs)
        fits = torch.zeros_like(log_probs)  # a perfect fit, until the guide is asked
        # Between steps the generator decides alone.
        in_step = [one.stage is not None and not one.done for one in candidates.transcripts]
        asked = torch.tensor(in_step)[:, None].expand(fits.shape)
        if trace is None and not alpha:
            return log_probs
        if trace is None and fits.device.type in _PRUNING_DEVICES:
            # A candidate that would lose even with a perfect fit need not be scored.
            _ask(guide, candidates, asked[:, :1], fits)
            at_best = equation_3(log_probs, fits, alpha)
            asked = asked & (at_best > at_best[:, :1])
        _ask(guide, candidates, asked, fits)
        scores = equation_3(log_probs, fits, alpha)
        if trace is not None:
            rows = compress(range(len(in_step)), in_step)
            trace.extend(_decision(candidates, row, fits, scores) for row in rows)
        return scores

    return rule


def _ask(guide: Guide, candidates: Candidates, asked: Tensor, fits: Tensor) -> None:
    """Fill in those candidates' stage log probabilities. ``asked`` is a mask on the host."""
    texts, tokens, (rows, ranks) = candidates.transcripts, candidates.token_lists, asked.nonzero().T
    pairs = zip(rows.tolist(), ranks.tolist(), strict=True)
    if steps := [texts[row].step_with(tokens[row][rank]) for row, rank in pairs]:
        answers = guide.score(steps, [texts[row].stage or 0 for row in rows.tolist()])
        fits[rows, ranks] = torch.as_tensor(answers, dtype=fits.dtype, device=fits.device)


def _decision(candidates: Candidates, row: int, fits: Tensor, scores: Tensor) -> Decision:
    one, tokens = candidates.transcripts[row], candidates.token_lists[row]
    place, terms = one.layout.place(one.tokens), (candidates.log_probs[row], fits[row])
    assert place and one.stage is not None
    log_probs, stage_log_probs = (term.tolist() for term in terms)
    return Decision(place, one.stage, tokens, log_probs, stage_log_probs, int(scores[row].argmax()))
