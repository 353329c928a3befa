"""What the decoders need to know about a recipe in one tokenizer's ids."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple


class Place(NamedTuple):
    """Where an unfinished output stands."""

    step: int  # counted from 0
    tokens: list[int]  # of that step, so far


class Layout(ABC):
    stop_ids: frozenset[int]

    @abstractmethod
    def prompt(self, title: str, ingredients: Sequence[str], plan: Sequence[str] = ()) -> list[int]:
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

    def name(self, token: int) -> str:
        """One token, for a reader."""
        return self.text([token]) or "<blank>"
