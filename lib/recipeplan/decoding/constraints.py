"""The phrases that a text may not hold, however it is cut into tokens."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from recipeplan.recipes import Procedure
from recipeplan.recipes.ingredients import banned_phrases, own_words
from recipeplan.recipes.words import fold

# Matching is on folded characters with a space at each word boundary, so that no way of cutting a
# word into tokens escapes it, and "eggplant" does not hold "egg".
_BREAK = " | "  # stands for punctuation, which no phrase runs across
_LONGEST_CHARACTER = 4  # bytes, and so tokens


class Progress(NamedTuple):
    tail: str = " "  # the longest ending that starts a phrase; shorter partial matches end it
    pending: int = 0  # characters back to a banned phrase that a longer phrase must yet excuse
    undecoded: tuple[int, ...] = ()  # tokens that hold only part of a character


class Constraints:
    """No banned phrase may occur, except inside an allowed one."""

    def __init__(
        self,
        text_of: Callable[[Sequence[int]], str],
        banned: Iterable[str],
        allowed: Iterable[str] = (),
    ) -> None:
        self._text_of = text_of
        self._banned = set(map(_bounded, banned))
        self._allowed = set(map(_bounded, allowed)) - self._banned
        self._allowed_starts = _starts(self._allowed)
        self._starts = self._allowed_starts | _starts(self._banned) | {" ", ""}
        self._memo: dict[tuple[Progress, int], Progress | None] = {}

    def after(self, progress: Progress, token: int) -> Progress | None:
        """The progress after one more token, or None if that token is ruled out."""
        if (progress, token) not in self._memo:
            self._memo[progress, token] = self._after(progress, token)
        return self._memo[progress, token]

    def allows(self, tokens: Sequence[int]) -> bool:
        """Whether a text may start with these tokens."""
        progress: Progress | None = Progress()
        for token in tokens:
            progress = progress and self.after(progress, token)
        return progress is not None

    def may_end(self, progress: Progress) -> bool:
        return self._read(progress, _BREAK) is not None

    def trimmed(self, tokens: Sequence[int]) -> list[int]:
        """The longest start of a text that may end there. A length cap can fall anywhere."""
        progress: Progress | None = Progress()
        end = 0
        for count, token in enumerate(tokens, 1):
            progress = progress and self.after(progress, token)
            if progress and self.may_end(progress):
                end = count
        return list(tokens[:end])

    def _after(self, progress: Progress, token: int) -> Progress | None:
        tokens = (*progress.undecoded, token)
        text = self._text_of(tokens)
        if text.endswith("\ufffd") and len(tokens) < _LONGEST_CHARACTER:
            may_end = self._read(progress, _normal(text)) is not None
            return progress._replace(undecoded=tokens) if may_end else None
        read = self._read(progress, _normal(text))
        if read is None:
            return None
        # Stop " egg" now: once it is written, only a made-up word could follow.
        spelt = [ending for ending in _endings(read.tail) if ending + " " in self._banned]
        return read if not spelt or self._may_excuse(read.tail, len(spelt[0])) else None

    def _read(self, progress: Progress, text: str) -> Progress | None:
        tail, pending, _ = progress
        for character in text:
            if character == " " and tail.endswith(" "):
                continue
            endings = _endings(tail + character)
            pending = max(
                [pending and pending + 1, *(len(e) for e in endings if e in self._banned)]
            )
            if any(e in self._allowed and len(e) >= pending for e in endings):
                pending = 0
            tail = next((ending for ending in endings if ending in self._starts), "")
            if pending and not self._may_excuse(tail, pending):
                return None
        return Progress(tail, pending)

    def _may_excuse(self, tail: str, characters: int) -> bool:
        return any(len(e) >= characters and e in self._allowed_starts for e in _endings(tail))


def avoiding(
    avoid: Sequence[str],
    recipe: Procedure,
    text_of: Callable[[Sequence[int]], str],
    required: Iterable[str] = (),
) -> Constraints:
    """Avoiding "egg" leaves a recipe's "eggplant" alone, and "cream" a required "cream cheese"."""
    return Constraints(text_of, banned_phrases(avoid), {*own_words(recipe), *required})


def _normal(text: str) -> str:
    return re.sub(r"[\s-]", " ", re.sub(r"[^\w\s-]|[\n_]", _BREAK, fold(text)))


def _bounded(phrase: str) -> str:
    return f" {' '.join(_normal(phrase).split())} "


def _starts(phrases: Iterable[str]) -> set[str]:
    return {phrase[:end] for phrase in phrases for end in range(1, len(phrase))}


def _endings(text: str) -> list[str]:
    """Those that begin at a word boundary, longest first."""
    return [text[start:] for start, character in enumerate(text) if character == " "]
