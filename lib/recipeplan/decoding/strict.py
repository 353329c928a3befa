"""Strict decoding: one step for each stage of the plan, opened by one of the stage's verbs."""

import heapq
import re
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from recipeplan.decoding.core import Batch, read, rule_out
from recipeplan.decoding.layout import Output, Transcript
from recipeplan.recipes.schema import Schema

MIN_STEP_TOKENS, _BREAK_TOKENS = 12, 4  # a step's least room in strict decoding, and its number's
_SUBJECTS = {"this", "it"}
_NEW_NUMBER = re.compile(r"(?<=[.!?]) (?=\d+\.$)")
_NEW_SENTENCE = re.compile(rf"(?<=[.!?]) (?=[A-Z])|{_NEW_NUMBER.pattern}")


class Move(NamedTuple):
    """The beam that each of the two continues: 0 writes, and 1 waits at the start of the step."""

    writing: int
    waiting: int


_GO_ON, _KEEP_THIS_PLACE, _GO_BACK = Move(0, 1), Move(0, 0), Move(1, 1)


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

    def advance(self, log_probs: Tensor, likeliest: int) -> tuple[Move, int]:
        """What becomes of the two beams, and the next token to read."""
        move = _GO_ON
        if not self._unread:
            if self._has_its_verb(likeliest):
                self._openings = set()
            if self._openings:
                move = self._search_verbs(log_probs)
            else:
                self._write(likeliest)
        return move, self._unread.pop(0)

    def _has_its_verb(self, likeliest: int) -> bool:
        """Not so "Thin", if the model is on its way to "Thinly" and another verb is left to try."""
        ends_word = self._layout.spelling([likeliest]).startswith((" ", ","))
        return tuple(self._step) in self._openings and (ends_word or not self._frontier)

    def _search_verbs(self, log_probs: Tensor) -> Move:
        """Add each verb's next token to the frontier, and go to the likeliest start of a verb."""
        start, size = tuple(self._step), len(self._step)
        longer = (verb for verb in self._openings - {start} if verb[:size] == start)
        tokens = sorted({verb[size] for verb in longer})
        for token, log_prob in zip(tokens, log_probs[tokens].tolist(), strict=True):
            heapq.heappush(self._frontier, (self._cost - log_prob, (*start, token)))
        self._cost, best = heapq.heappop(self._frontier)
        self._step = list(best)
        if best[:-1] != start:  # another verb is now ahead
            self._unread = list(best)
            return _GO_BACK
        self._unread = [best[-1]]
        return _GO_ON if start else _KEEP_THIS_PLACE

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


def opening_verbs(schema: Schema, stage: str) -> set[str]:
    """A stage with no verbs is for remarks, which open with their subject."""
    verbs = {verb for verb, own in schema.verbs.items() if own == stage}
    return {verb for verb in verbs if " " not in verb} or verbs or _SUBJECTS
