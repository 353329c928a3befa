"""Decoders that write one sequence: a rule picks among each recipe's likeliest next tokens."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recipeplan.decoding.core import Batch, precise, read, rule_out, select
from recipeplan.decoding.layout import Transcript, steps_with
from recipeplan.decoding.loop import Choose
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure

_BANNED = -1e30  # in place of minus infinity, which a weight of 0 would turn into NaN

Array = NDArray[Any]  # on the host


class Guide:
    """Says how well unfinished steps fit the stages. Tensors can stay on the device."""

    def log_probs(self, steps: list[str]) -> Tensor:
        """[steps, stages]. None is above 0, which lets plan-aware decoding prune."""
        raise NotImplementedError

    def score(self, steps: list[str], stages: list[int]) -> Any:
        """Each step's log probability of the stage that the plan has for it."""
        planned = torch.from_numpy(np.array(stages, int))  # quicker than indexing with a list
        return self.log_probs(steps)[torch.arange(len(steps)), planned]

    def bounds(self, steps: list[str], stages: list[int]) -> tuple[Any, Any]:
        """The least and the most that `score` can give, if a guide can tell that more cheaply."""
        scores = self.score(steps, stages)
        return scores, scores


def equation_3(log_prob: Any, stage_log_prob: Any, alpha: float) -> Any:
    """The logarithm of Liu et al.'s weighted product, for numbers or for tensors."""
    return (1 - alpha) * log_prob + alpha * stage_log_prob


@dataclass
class Candidates:
    """What a decoding rule sees: each unfinished recipe's likeliest next tokens, best first."""

    tokens: Tensor  # [recipes, candidates]
    log_probs: Tensor  # the same shape
    batch: Batch
    transcripts: list[Transcript]
    host_tokens: Tensor  # the host's copy of `tokens`
    guide: Callable[[], Guide]  # which is loaded only if a rule asks for it

    @property
    def recipes(self) -> list[Procedure]:
        """Each recipe, with its title and its ingredients."""
        return [one.prompt.recipe for one in self.transcripts]

    @property
    def plans(self) -> list[list[int]]:
        """Each recipe's plan, as the numbers of its stages in the schema."""
        return [list(one.prompt.plan) for one in self.transcripts]

    @property
    def positions(self) -> Tensor:
        """[recipes]: the number of each unfinished step, counted from 0, or -1 between steps."""
        steps = [-1 if one.step is None or one.done else one.step for one in self.transcripts]
        return self.tokens.new_tensor(steps)

    @cached_property
    def stage_log_probs(self) -> Tensor:
        """[recipes, candidates, stages]: the guide's log probabilities for each of `steps`."""
        found = self.guide().log_probs([step for row in self.steps for step in row])
        return found.to(self.log_probs).unflatten(0, self.log_probs.shape)

    @cached_property
    def planned_log_probs(self) -> Tensor:
        """[recipes, candidates]: those of the planned stage, or 0 between steps."""
        planned = self.stage_log_probs[range(len(self.stages)), :, self.stages]
        return torch.where(self.stages[:, None] >= 0, planned, 0)

    @cached_property
    def written(self) -> Tensor:
        """[recipes, longest]: the tokens of each output so far, filled out with -1."""
        longest = max(len(one.tokens) for one in self.transcripts)
        tokens, starts = self.batch.tokens[:, 0], self.batch.starts
        return tokens.gather(1, starts + torch.arange(longest, device=tokens.device))

    @cached_property
    def stages(self) -> Tensor:
        """[recipes]: the stage that the plan has for each unfinished step, or -1 between steps."""
        return self.tokens.new_tensor(self.host_stages)

    @cached_property
    def host_stages(self) -> Array:
        stages = [-1 if one.stage is None or one.done else one.stage for one in self.transcripts]
        return np.array(stages)

    @cached_property
    def instructions(self) -> list[list[str]]:
        """Each recipe's steps so far. The last may be unfinished."""
        return [one.layout.steps(one.tokens) for one in self.transcripts]

    @cached_property
    def steps(self) -> list[list[str]]:
        """The words of each recipe's unfinished step, with each candidate after them."""
        pairs = zip(self.transcripts, self.host_tokens.tolist(), strict=True)
        return [list(map(one.step_with, tokens)) for one, tokens in pairs]


Rule = Callable[[Candidates], Tensor]  # a score for each candidate; the highest is written


def greedy(candidates: Candidates) -> Tensor:
    return candidates.log_probs


def top_k(seed: int) -> Rule:
    """Each prompt has its own random stream, so its text does not depend on the batch."""
    streams: WeakKeyDictionary[Transcript, random.Random] = WeakKeyDictionary()

    def rule(candidates: Candidates) -> Tensor:
        for one in candidates.transcripts:
            if one not in streams:
                streams[one] = random.Random(f"{seed} {one.prompt.tokens}")
        sums = precise(candidates.log_probs).exp().cumsum(1)
        draws = sums.new_tensor([[streams[one].random()] for one in candidates.transcripts])
        return (sums > draws * sums[:, -1:]).float()  # the first of these wins

    return rule


def without_bare_labels(rule: Rule) -> Rule:
    """No step ends after one word or a colon. Told a plan, a model often just lists its stages."""

    def ruled(candidates: Candidates) -> Tensor:
        rows = zip(candidates.transcripts, candidates.host_tokens.tolist(), strict=True)
        banned = [[_ends_as_label(one, token) for token in tokens] for one, tokens in rows]
        return rule(candidates).masked_fill(candidates.tokens.new_tensor(banned).bool(), -torch.inf)

    return ruled


def _ends_as_label(text: Transcript, token: int) -> bool:
    if text.step is None or "\n" not in text.layout.spelling([token]):
        return False
    step = text.step_with(token)
    return step.endswith(":") or " " not in step


def users_rule(rule: Rule) -> Rule:
    """Checks its answers. If it rules out every candidate, the likeliest is written."""

    def ruled(candidates: Candidates) -> Tensor:
        answer, like = rule(candidates), candidates.log_probs
        wanted = f"a rule must give a score for each candidate, in the shape {list(like.shape)}"
        try:
            scores = torch.as_tensor(answer, device=like.device)
        except (TypeError, ValueError, RuntimeError) as error:
            raise RecipeplanError(f"{wanted}: {error}") from error
        if scores.shape != like.shape:
            raise RecipeplanError(f"{wanted}, not {list(scores.shape)}")
        return torch.where(scores.isnan(), -torch.inf, scores)

    return ruled


def by_rule(rule: Rule, width: int, guide: Callable[[], Guide] = Guide) -> Choose[Transcript]:
    """The host learns of a choice with the next candidates, and so reads only once a token."""

    def choose(batch: Batch, log_probs: Tensor, texts: list[Transcript]) -> tuple[None, Tensor]:
        best = log_probs[:, 0].topk(min(width, log_probs.shape[2]))
        last = batch.tokens[:, 0].gather(1, batch.lengths - 1)
        found = read(batch, torch.cat([last, best.indices], 1))
        for one, token in zip(texts, found[:, 0].tolist(), strict=True):
            if one.begun:  # the first is the prompt's
                one.push(token)
            one.begun = True
        if any(one.bans for one in texts):
            rule_out(log_probs, width, lambda row, token: texts[row].allows(token))
            best = log_probs[:, 0].topk(best.indices.shape[1])
            found = torch.cat([last, best.indices], 1).cpu()
        scores = rule(Candidates(best.indices, best.values, batch, texts, found[:, 1:], guide))
        scores = torch.where(best.values > -torch.inf, scores, -torch.inf)  # a ban holds
        return None, select(scores[:, None], best.indices[:, None], 1)[2]

    return choose


def plan_aware(guide: Guide, alpha: float) -> Rule:
    """Re-ranks the generator's best tokens by how well they fit the plan's current stage."""

    def rule(candidates: Candidates) -> Tensor:
        if not alpha:
            return candidates.log_probs
        log_probs = _on_host(candidates.log_probs).clip(min=_BANNED)
        scores = equation_3(log_probs, _fits(guide, alpha, candidates, log_probs), alpha)
        return precise(candidates.log_probs).new_tensor(scores)

    return rule


def _fits(guide: Guide, alpha: float, candidates: Candidates, log_probs: Array) -> Array:
    """The least that each fit can be. The guide is asked only until a row's winner is certain.

    A probability is at most 1, so most candidates would lose even with a perfect fit. The guide
    reads each row's likeliest candidate, and then all those that could still beat it.
    """
    stages, tokens = candidates.host_stages, candidates.host_tokens.numpy()
    most = np.where(log_probs > _BANNED, 0, -np.inf)
    least = np.where(stages[:, None] >= 0, -np.inf, most)  # between steps the generator decides

    def could_win() -> Array:
        to_beat = equation_3(log_probs, least, alpha).max(1, keepdims=True)
        contends = equation_3(log_probs, most, alpha) >= to_beat
        is_open: Array = contends & (contends.sum(1, keepdims=True) > 1) & (least < most)
        return is_open

    def question(asked: Array) -> tuple[list[str], list[int]]:
        rows = asked.nonzero()[0]
        texts = list(map(candidates.transcripts.__getitem__, rows.tolist()))
        return steps_with(texts, tokens[asked].tolist()), stages[rows].tolist()

    is_first = np.arange(log_probs.shape[1]) == 0
    for ranks in (is_first, ~is_first):
        if (asked := could_win() & ranks).any():
            low, high = guide.bounds(*question(asked))
            least[asked] = _on_host(low)
            most[asked] = least[asked] if high is low else _on_host(high)
    if (asked := could_win()).any():  # the bounds overlap
        least[asked] = _on_host(guide.score(*question(asked)))
    return least


def _on_host(values: Any) -> Array:
    return np.asarray(values.cpu().numpy() if torch.is_tensor(values) else values, float)
