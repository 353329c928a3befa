"""Every decoding method. To add one, write a function that gives a `Decoder`, and list it in
`DECODERS` at the end of this file.
"""

import heapq
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from recipeplan.decoding.beam import BeamSearch, NeuroLogic, by_beams, by_text
from recipeplan.decoding.core import Batch, precise, read, rule_out, select
from recipeplan.decoding.layout import Constraints, Layout, Output, Transcript, steps_with
from recipeplan.decoding.loop import Choose
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.names import recipe_phrases
from recipeplan.recipes.schema import Schema
from recipeplan.settings import Decoding

_BANNED = -1e30  # in place of minus infinity, which a weight of 0 would turn into NaN
_PRUNING_DEVICES = ("cpu",)  # a GPU would stand idle while the host read the first answers
MIN_STEP_TOKENS, _BREAK_TOKENS = 12, 4  # a step's least room in strict decoding, and its number's
_WRITING, _WAITING = 0, 1  # strict decoding's two beams
_SUBJECTS = {"this", "it"}
_NEW_NUMBER = re.compile(r"(?<=[.!?]) (?=\d+\.$)")
_NEW_SENTENCE = re.compile(rf"(?<=[.!?]) (?=[A-Z])|{_NEW_NUMBER.pattern}")


class Guide:
    """Says how well unfinished steps fit the stages. Tensors can stay on the device."""

    def log_probs(self, steps: list[str]) -> Tensor:
        """[steps, stages]. None is above 0, which lets plan-aware decoding prune."""
        raise NotImplementedError

    def score(self, steps: list[str], stages: list[int]) -> Any:
        """Each step's log probability of the stage that the plan has for it."""
        return self.log_probs(steps)[range(len(steps)), stages]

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
        log_probs = precise(candidates.log_probs).clamp(min=_BANNED)
        if not alpha:
            return log_probs
        # Between steps the generator decides alone. This mask is the host's.
        in_step = candidates.host_stages >= 0
        guided = in_step[:, None].expand(log_probs.shape)
        fits = torch.zeros_like(log_probs)
        if fits.device.type in _PRUNING_DEVICES:
            fits = _pruned(guide, alpha, candidates, guided, log_probs)
        elif in_step.any():
            answers = guide.score(*_steps(candidates, guided))
            fits[guided.nonzero(as_tuple=True)] = _like(fits, answers)
        scores: Tensor = equation_3(log_probs, fits, alpha)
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


class StrictSearch:
    """Exactly one step for each stage of the plan, each opened by one of the stage's verbs.

    The model chooses the verb and finishes the sentence, and the breaks between steps are put in.
    Only the last step may have more sentences, so that the model can finish the dish.
    A verb can have several tokens, so the likeliest is found by a best-first search. For that, a
    second beam waits at the start of the step.
    """

    def __init__(self, text: Transcript, verbs: Sequence[set[tuple[int, ...]]]) -> None:
        """``verbs`` holds the tokens of each stage's verbs."""
        self._layout, self._prompt, self._bans = text.layout, text.prompt, text.bans
        self._verbs = [{verb for verb in own if self._may_say(verb)} for own in verbs]
        self.steps: list[str] = []
        self.done = self._truncated = False
        self._tokens: list[int] = []  # of the finished steps, with their breaks
        self._begin_step([])

    def _begin_step(self, step_break: list[int]) -> None:
        self._step: list[int] = []
        self._tokens += step_break
        self._unread = step_break  # what the model must read before it chooses again
        self._openings = self._verbs[self._prompt.plan[len(self.steps)]]  # none once one is chosen
        self._frontier: list[tuple[float, tuple[int, ...]]] = []  # starts of verbs, by their cost
        self._cost = 0.0

    def allows(self, token: int) -> bool:
        """Bans hold, and no step is a mere label or opens with one."""
        if self._unread or (self._openings and tuple(self._step) not in self._openings):
            return True
        tokens = [*self._step, token]
        text = self._layout.text(tokens)
        is_label = text.endswith(":") or (self._ends_line(token) and " " not in text)
        return not is_label and self._may_say(tokens)

    def advance(self, log_probs: Tensor, likeliest: int) -> tuple[tuple[int, int], int]:
        """The beams that the writing and the waiting one continue, and the next token to read."""
        parents = _WRITING, _WAITING
        if not self._unread:
            # "Thin" is no verb if the model is on its way to "Thinly".
            ends_word = self._layout.spelling([likeliest]).startswith((" ", ","))
            if tuple(self._step) in self._openings and (ends_word or not self._frontier):
                self._openings = set()
            if self._openings:
                parents = self._search_verbs(log_probs)
            else:
                self._write(likeliest)
        return parents, self._unread.pop(0)

    def _search_verbs(self, log_probs: Tensor) -> tuple[int, int]:
        start, size = tuple(self._step), len(self._step)
        longer = (verb for verb in self._openings - {start} if verb[:size] == start)
        tokens = sorted({verb[size] for verb in longer})
        for token, log_prob in zip(tokens, log_probs[tokens].tolist(), strict=True):
            heapq.heappush(self._frontier, (self._cost - log_prob, (*start, token)))
        self._cost, best = heapq.heappop(self._frontier)
        self._step = list(best)
        if best[:-1] != start:  # another verb is now ahead, so go back to the start of the step
            self._unread = list(best)
            return _WAITING, _WAITING
        self._unread = [best[-1]]
        return _WRITING, _WAITING if start else _WRITING

    def _write(self, token: int) -> None:
        """A step may take its share of the length cap, and what earlier steps left of theirs."""
        step = [*self._step, token]
        share = self._prompt.limit * (len(self.steps) + 1) // len(self._prompt.plan)
        is_last = len(self.steps) + 1 == len(self._prompt.plan)
        text, *more = (_NEW_NUMBER if is_last else _NEW_SENTENCE).split(self._layout.text(step))
        if more or self._ends_line(token):
            self._end_step(text)
        elif len(self._tokens) + len(step) + _BREAK_TOKENS > share:
            self._truncated = True
            kept = self._bans.trimmed(step) if self._bans else step
            self._end_step(self._layout.text(kept))
        else:
            self._step, self._unread = step, [token]

    def _end_step(self, text: str) -> None:
        self.steps.append(text)
        self._tokens += self._step
        if len(self.steps) == len(self._prompt.plan):
            self.done, self._unread = True, [0]
        else:
            self._begin_step(self._layout.step_break(len(self.steps) + 1, self._tokens[-1]))

    def _ends_line(self, token: int) -> bool:
        return "\n" in self._layout.spelling([token])

    def _may_say(self, tokens: Sequence[int]) -> bool:
        return not self._bans or self._bans.allows(tokens)

    def output(self) -> Output:
        return Output(self._tokens, self._truncated)


def strictly(
    batch: Batch, log_probs: Tensor, searches: list[StrictSearch]
) -> tuple[Tensor, Tensor]:
    rule_out(log_probs, 1, lambda row, token: searches[row].allows(token))
    likeliest = read(batch, log_probs[:, 0].argmax(1)).tolist()
    moves = map(StrictSearch.advance, searches, log_probs[:, 0], likeliest)
    parents, tokens = map(batch.lengths.new_tensor, zip(*moves, strict=True))
    return parents % batch.lengths.shape[1], tokens[:, None]  # at first there is only one beam


class Context(NamedTuple):
    """What a method may use besides its settings. It is the same for all the recipes of a call."""

    layout: Layout
    schema: Schema
    guide: Callable[[], Guide]  # loads it
    avoid: Sequence[str]
    states_plan: bool  # in the prompts


class Decoder(NamedTuple):
    start: Callable[[Transcript], Any]  # a recipe's search, with `done`, `settled()` and `output()`
    choose: Choose[Any]
    beams: int = 1


def rule_decoder(rule: Rule, decoding: Decoding, context: Context) -> Decoder:
    """One sequence for each recipe. The rule picks among its likeliest next tokens."""
    rule = without_bare_labels(rule) if context.states_plan else rule
    return Decoder(lambda text: text, by_rule(rule, decoding.width, context.guide))


def beam_decoder(decoding: Decoding, context: Context) -> Decoder:
    layout, beams = context.layout, decoding.width

    def start(text: Transcript) -> BeamSearch:
        return BeamSearch(beams, text.prompt.limit, layout.stop_ids, text.bans, layout.has_strayed)

    return Decoder(start, by_text if context.avoid or layout.can_stray else by_beams, beams)


def neurologic_decoder(decoding: Decoding, context: Context) -> Decoder:
    layout, beams = context.layout, decoding.width

    def start(text: Transcript) -> NeuroLogic:
        phrases = recipe_phrases(text.prompt.recipe, context.avoid, require=True)
        constraints = Constraints(layout.spelling, *phrases)
        spellings = [map(layout.phrase, clause) for clause in phrases.clauses]
        limit, stops = text.prompt.limit, layout.stop_ids
        return NeuroLogic(beams, limit, stops, constraints, spellings, layout.has_strayed)

    return Decoder(start, by_text, beams)


def strict_decoder(decoding: Decoding, context: Context) -> Decoder:
    layout, schema = context.layout, context.schema
    verbs = [
        {tuple(layout.opening(verb)) for verb in opening_verbs(schema, stage)}
        for stage in schema.names
    ]
    return Decoder(lambda text: StrictSearch(text, verbs), strictly)


def opening_verbs(schema: Schema, stage: str) -> set[str]:
    """A stage with no verbs is for remarks, which open with their subject."""
    verbs = {verb for verb, own in schema.verbs.items() if own == stage}
    return {verb for verb in verbs if " " not in verb} or verbs or _SUBJECTS


DECODERS: dict[str, Callable[[Decoding, Context], Decoder]] = {
    "greedy": lambda decoding, context: rule_decoder(greedy, decoding, context),
    "top-k": lambda decoding, context: rule_decoder(top_k(decoding.seed), decoding, context),
    "beam": beam_decoder,
    "neurologic": neurologic_decoder,
    "plan-aware": lambda decoding, context: rule_decoder(
        plan_aware(context.guide(), decoding.alpha), decoding, context
    ),
    "strict": strict_decoder,
}


def check_method(method: str) -> None:
    if method not in DECODERS:
        raise RecipeplanError(f"unknown method {method!r}; choose from {', '.join(DECODERS)}")
