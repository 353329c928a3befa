"""The text that a search has written, and how a model's tokens lay out its steps."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.recipes import Procedure

_PLAIN = re.compile(r" ?[^\s*\ufffd]+")


class Prompt(NamedTuple):
    """One recipe, ready for a decoder."""

    recipe: Procedure
    plan: Sequence[int]  # empty if it has none
    tokens: list[int]
    limit: int  # in new tokens
    states_plan: bool = False


class Output(NamedTuple):
    tokens: list[int]  # without the prompt and the stop token
    truncated: bool  # it reached its length cap before a stop token


class Framing(NamedTuple):
    """What a prompt in plain words says besides the title and the requirements."""

    procedure: str = "recipe"
    requirements: str = "ingredients"
    example: Procedure | None = None  # one to learn from
    strict: bool = False  # whether the decoder will hold the model to the plan


RECIPE = Framing()


class Place(NamedTuple):
    """Where an unfinished output stands."""

    step: int  # counted from 0
    tokens: list[int]  # of that step, so far

    def stage(self, plan: Sequence[int]) -> int:
        """After its plan's last stage an output stays on that stage until the generator stops."""
        return plan[min(self.step, len(plan) - 1)]


class _Memo(dict[int, str]):
    """Quicker to look in than a cached function."""

    def __init__(self, function: Callable[[int], str]) -> None:
        self._function = function

    def __missing__(self, token: int) -> str:
        return self.setdefault(token, self._function(token))


class Layout(ABC):
    stop_ids: frozenset[int]
    takes_requests = False  # whether its prompt can state a plan, or show an example
    needs_plan = False  # whether its model was trained with the plan in its prompt
    can_stray = False  # whether `has_strayed` can be true

    @abstractmethod
    def prompt(
        self,
        title: str,
        ingredients: Sequence[str],
        plan: Sequence[str] = (),
        framing: Framing = RECIPE,
    ) -> list[int]:
        """Ends where the first step's words begin. A ``plan`` is stated in it."""

    @abstractmethod
    def target(self, instructions: Sequence[str]) -> list[int]:
        """What follows the prompt in a whole recipe."""

    @abstractmethod
    def place(self, tokens: Sequence[int], prompt: Sequence[int] | None = None) -> Place | None:
        """None between two steps. Give the ``prompt`` if it may not be this layout's own."""

    @abstractmethod
    def step_break(self, number: int, last: int) -> list[int]:
        """The tokens between ``last``, which ends a step, and the words of step ``number``."""

    @abstractmethod
    def steps(self, tokens: Sequence[int]) -> list[str]:
        """The steps of an output. Empty ones are left out."""

    @abstractmethod
    def text(self, tokens: Sequence[int]) -> str:
        """The words of a whole or partial step."""

    @abstractmethod
    def spelling(self, tokens: Sequence[int]) -> str:
        """Some tokens' exact characters, with a line break for each special token."""

    @abstractmethod
    def phrase(self, text: str) -> list[int]:
        """A phrase as it stands inside a step."""

    def opening(self, word: str) -> list[int]:
        """A word as it stands at the start of a step."""
        return self.phrase(word.capitalize())

    def instructions(self, tokens: Sequence[int], recipe: Procedure) -> list[str]:
        """The `steps` of an output, less whatever is no instruction."""
        return self.steps(tokens)

    def has_strayed(self, tokens: Sequence[int]) -> bool:
        """Whether the last token left the instructions, though it is no stop token."""
        return False

    @cached_property
    def additions(self) -> dict[int, str]:
        """What each token adds to the `text` of a step that ends in a plain token."""
        word = self.phrase("a")
        return _Memo(lambda token: self.text([*word, token])[len(self.text(word)) :])

    @cached_property
    def plain_pieces(self) -> dict[int, str]:
        """The same for plain tokens, which cannot end a step or an output. Others have none."""
        return _Memo(lambda token: self.additions[token] if self.is_plain(token) else "")

    def is_plain(self, token: int) -> bool:
        piece = self.spelling([token])
        is_word = bool(_PLAIN.fullmatch(piece)) and piece == self.additions[token]
        return is_word and token not in self.stop_ids

    def name(self, token: int) -> str:
        """One token, for a reader."""
        return self.text([token]) or "<blank>"


class Transcript:
    """One output as text, which the host keeps up a token at a time.

    Most tokens only add their letters to the step. The layout is asked about the others.
    """

    def __init__(self, layout: Layout, prompt: Prompt, bans: Constraints | None = None) -> None:
        self.layout, self.prompt, self.bans = layout, prompt, bans
        self.tokens: list[int] = []
        self.text = ""  # the unfinished step; empty unless a plain token can simply be added to it
        self.done = self.begun = False
        self._pieces, self._progress = layout.plain_pieces, Progress()
        self._locate()

    def push(self, token: int) -> None:
        piece = self._pieces[token]
        self.tokens.append(token)
        if piece and self.text:
            self.text += piece
        elif token in self.layout.stop_ids or self.layout.has_strayed(self.tokens):
            self.tokens.pop()
            self.done = True
            return
        else:
            self._locate()
        if self.bans:
            self._progress = self.bans.after(self._progress, token) or self._progress
        self.done = len(self.tokens) == self.prompt.limit

    def allows(self, token: int) -> bool:
        return not self.bans or self.bans.after(self._progress, token) is not None

    def step_with(self, token: int) -> str:
        """The unfinished step's words, if this token came next."""
        if self.text:
            return self.text + self.layout.additions[token]
        if self._first == len(self.tokens) and (piece := self._pieces[token]):
            return piece.lstrip()
        return self.layout.text([*self.tokens[self._first :], token])

    def settled(self) -> list[int]:
        """The tokens that the output is sure to start with."""
        return self.tokens

    def output(self) -> Output:
        kept = self.bans.trimmed(self.tokens) if self.bans else self.tokens
        return Output(kept, len(self.tokens) == self.prompt.limit)

    def _locate(self) -> None:
        place, plan = self.layout.place(self.tokens), self.prompt.plan
        self.step = place.step if place else None
        self.stage = place.stage(plan) if place and plan else None
        self._first = len(self.tokens) - (len(place.tokens) if place else 0)
        is_open = place and place.tokens and self._pieces[place.tokens[-1]]
        self.text = self.layout.text(self.tokens[self._first :]) if is_open else ""


def steps_with(texts: list[Transcript], tokens: list[int]) -> list[str]:
    """`step_with` for each pair, without a call for each of the usual ones."""
    additions = texts[0].layout.additions
    return [
        one.text + additions[token] if one.text else one.step_with(token)
        for one, token in zip(texts, tokens, strict=True)
    ]
