"""What the decoders need to know about a recipe in one tokenizer's ids."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from recipeplan.recipes import Procedure

_PLAIN = re.compile(r" ?[^\s*\ufffd]+")


class Output(NamedTuple):
    tokens: list[int]  # without the prompt and the stop token
    truncated: bool  # it reached its length cap before a stop token


class Framing(NamedTuple):
    """What a prompt in plain words says besides the title and the requirements."""

    procedure: str = "recipe"
    requirements: str = "ingredients"
    example: Procedure | None = None  # one to learn from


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

    def has_strayed(self, tokens: Sequence[int]) -> bool:
        """Whether the last token left the instructions, though it is no stop token."""
        return False

    def is_inside_word(self, token: int) -> bool:
        """Whether it goes on with a word. U+FFFD stands for part of a character."""
        start = self.spelling([token])[:1]
        return start.isalpha() or start == "\ufffd"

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
