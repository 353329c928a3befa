"""Decoders that keep one sequence for each prompt, and let a rule pick its next token."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from recipeplan.decoding.core import Batch, read, select
from recipeplan.decoding.guard import Guard, rule_out
from recipeplan.decoding.loop import Choose
from recipeplan.decoding.tensors import precise
from recipeplan.decoding.transcript import Transcript


@dataclass
class Candidates:
    """What a decoding rule sees: each unfinished recipe's likeliest next tokens, best first."""

    tokens: Tensor  # [recipes, candidates]
    log_probs: Tensor  # the same shape
    batch: Batch
    transcripts: list[Transcript]
    host_tokens: Tensor  # the host's copy of `tokens`

    @cached_property
    def written(self) -> Tensor:
        """[recipes, longest]: the tokens of each output so far, filled out with -1."""
        longest = max(len(one.tokens) for one in self.transcripts)
        tokens, starts = self.batch.tokens[:, 0], self.batch.starts
        return tokens.gather(1, starts + torch.arange(longest, device=tokens.device))

    @cached_property
    def stages(self) -> Tensor:
        """[recipes]: the stage that the plan has for each unfinished step, or -1 between steps."""
        return self.host_stages.to(self.tokens.device)

    @cached_property
    def host_stages(self) -> Tensor:
        stages = [-1 if one.stage is None or one.done else one.stage for one in self.transcripts]
        return torch.from_numpy(np.array(stages))  # several times quicker than `torch.tensor`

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
                streams[one] = random.Random(f"{seed} {one.prompt}")
        sums = precise(candidates.log_probs).exp().cumsum(1)
        draws = sums.new_tensor([[streams[one].random()] for one in candidates.transcripts])
        return (sums > draws * sums[:, -1:]).float()  # the first of these wins

    return rule


def without_bare_labels(rule: Rule) -> Rule:
    """No step ends after one word or a colon. Told a plan, a model often just lists its stages."""

    def ruled(candidates: Candidates) -> Tensor:
        banned = []
        for one, tokens in zip(
            candidates.transcripts, candidates.host_tokens.tolist(), strict=True
        ):
            ends = ("\n" in one.layout.spelling([token]) for token in tokens)
            steps = map(one.step_with, tokens)
            is_bare = (step.endswith(":") or " " not in step for step in steps)
            banned.append(
                [one.step is not None and all(pair) for pair in zip(ends, is_bare, strict=True)]
            )
        return torch.where(
            candidates.tokens.new_tensor(banned).bool(), -torch.inf, rule(candidates)
        )

    return ruled


def by_rule(rule: Rule, width: int, guard: Guard | None = None) -> Choose[Transcript]:
    """The host learns of a choice with the next candidates, and so reads only once a token."""

    def choose(batch: Batch, log_probs: Tensor, texts: list[Transcript]) -> tuple[None, Tensor]:
        if guard:
            guard.ban(batch, log_probs)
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
        scores = rule(Candidates(best.indices, best.values, batch, texts, found[:, 1:]))
        scores = torch.where(best.values > -torch.inf, scores, -torch.inf)  # a ban holds
        return None, select(scores[:, None], best.indices[:, None], 1)[2]

    return choose
