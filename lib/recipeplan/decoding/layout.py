"""The text that a search has written: its steps, and the phrases that it must or may not hold."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from recipeplan.recipes import Procedure
from recipeplan.recipes.words import fold

# Matching is on folded characters with a space at each word boundary, so that no way of cutting a
# word into tokens escapes it, and "eggplant" does not hold "egg".
_BREAK = " | "  # stands for punctuation, which no phrase runs across
_LONGEST_CHARACTER = 4  # bytes, and so tokens


class Progress(NamedTuple):
    tail: str = " "  # the longest ending that starts a phrase; shorter partial matches end it
    met: int = 0  # one bit for each clause
    pending: int = 0  # characters back to a banned phrase that a longer phrase must yet excuse
    undecoded: tuple[int, ...] = ()  # tokens that hold only part of a character


class Constraints:
    """Each clause needs one of its phrases. No banned phrase may occur, except inside an allowed
    or a required one: banning "cream" does not block a required "cream cheese".
    """

    def __init__(
        self,
        text_of: Callable[[Sequence[int]], str],
        clauses: Sequence[Iterable[str]] = (),
        banned: Iterable[str] = (),
        allowed: Iterable[str] = (),
    ) -> None:
        self._text_of = text_of
        self._banned = set(map(_bounded, banned))
        self.has_bans = bool(self._banned)
        self._bits: dict[str, int] = {}
        for index, phrases in enumerate(clauses):
            for phrase in set(map(_bounded, phrases)) - self._banned:
                self._bits[phrase] = self._bits.get(phrase, 0) | 1 << index
        self._allowed = {*self._bits, *map(_bounded, allowed)} - self._banned
        self._allowed_starts = _starts(self._allowed)
        self._starts = self._allowed_starts | _starts(self._banned) | {" ", ""}
        self._memo: dict[tuple[Progress, int], Progress | None] = {}

    def after(self, progress: Progress, token: int) -> Progress | None:
        """The progress after one more token, or None if that token is ruled out."""
        if (progress, token) not in self._memo:
            self._memo[progress, token] = self._after(progress, token)
        return self._memo[progress, token]

    def met(self, progress: Progress) -> int:
        """The clauses that would be met if the current word ended here."""
        met = progress.met
        for ending in _endings(progress.tail + " "):
            met |= self._bits.get(ending, 0)
        return met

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
        tail, met, pending, _ = progress
        for character in text:
            if character == " " and tail.endswith(" "):
                continue
            endings = _endings(tail + character)
            pending = max(
                [pending and pending + 1, *(len(e) for e in endings if e in self._banned)]
            )
            for ending in endings:
                met |= self._bits.get(ending, 0)
                if ending in self._allowed and len(ending) >= pending:
                    pending = 0
            tail = next((ending for ending in endings if ending in self._starts), "")
            if pending and not self._may_excuse(tail, pending):
                return None
        return Progress(tail, met, pending)

    def _may_excuse(self, tail: str, characters: int) -> bool:
        return any(len(e) >= characters and e in self._allowed_starts for e in _endings(tail))


def _normal(text: str) -> str:
    return re.sub(r"[\s-]", " ", re.sub(r"[^\w\s-]|[\n_]", _BREAK, fold(text)))


def _bounded(phrase: str) -> str:
    return f" {' '.join(_normal(phrase).split())} "


def _starts(phrases: Iterable[str]) -> set[str]:
    return {phrase[:end] for phrase in phrases for end in range(1, len(phrase))}


def _endings(text: str) -> list[str]:
    """Those that begin at a word boundary, longest first."""
    return [text[start:] for start, character in enumerate(text) if character == " "]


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
