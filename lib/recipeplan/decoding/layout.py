"""How a recipe is laid out in a model's tokens, with separators or in numbered lines.

A `Transcript` reads an output back through its layout, as it is written.
"""

import json
import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cache, cached_property
from itertools import accumulate, chain, cycle, groupby
from operator import add
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.words import Piece, Separator, instruction_pieces, prompt_pieces, words
from recipeplan.settings import LIU_CHECKPOINTS

STAGE_MARK, COUNT_MARK = "<{}>", "<{} left>"  # tokens of a model that is told the plan
OPENING = "1."  # the prompt ends with it
REQUEST = "Write the instructions for this {} as a numbered list, one sentence for each step."
STRICT_REQUEST = (
    "Write exactly {steps} steps, which together use all the {requirements} and finish the "
    "{procedure}. Start each step with a verb. Plan ahead, since the steps must do these things "
    "in this order: {stages}. Never mention these labels."
)

_NUMBERED_LINE = re.compile(r"(?:^|\n)[*#]* ?(?:step )?\d+[.):](?!\d)", re.IGNORECASE)
_NUMBERED_SENTENCE = re.compile(r"(?:^|(?<=[.!?]) )\d+ ?\.(?!\d)")
_BULLET = re.compile(r"\s*[-*•]\s|\s+\w+[.)]\s")
# A line so far that may yet be the next step or a part of this one. A second "1." is a new list.
_IN_LIST = re.compile(r"\s*(?:[-*•](?:\s.*)?|\d*)|(?!1\D)\d+[.)].*|\s+\d+[.)].*")
_CLOCK, _DAY = re.compile(r"""strftime_now\(["'](.*?)["']\)"""), date(2025, 7, 1)
_NUMBER = re.compile(r"(?:^|(?<=[.!?:]) )(?:\d+\.)+(?: |$)")  # of a step, inside another's line
_LIST_HEADING = re.compile(r"(?:(?:gather|assemble) [\w ]*)?ingredients[\w ]*:", re.IGNORECASE)
_OPEN_REASONING = re.compile(r"([<\[])([\w:]*(?:think|thought|reason)\w*[>\]])\s*\Z", re.IGNORECASE)
_LINE_START_TOKENS = 6
_ANCHOR = "a"  # some tokenizers add or drop a space at the start of a text, so text follows this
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
    """What a prompt says besides the title and the requirements."""

    plan: Sequence[str] = ()  # empty unless the model is told it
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


class _ByToken(dict[int, str]):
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
        self, title: str, ingredients: Sequence[str], framing: Framing = RECIPE
    ) -> list[int]:
        """Ends where the first step's words begin."""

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
        return _ByToken(lambda token: self.text([*word, token])[len(self.text(word)) :])

    @cached_property
    def plain_pieces(self) -> dict[int, str]:
        """The same for plain tokens, which cannot end a step or an output. Others have none."""
        return _ByToken(lambda token: self.additions[token] if self.is_plain(token) else "")

    def is_plain(self, token: int) -> bool:
        piece = self.spelling([token])
        is_word = bool(_PLAIN.fullmatch(piece)) and piece == self.additions[token]
        return is_word and token not in self.stop_ids

    def name(self, token: int) -> str:
        """One token, for a reader."""
        return self.text([token]) or "<blank>"


class SeparatorLayout(Layout):
    """Liu et al.'s, for a model that was trained with the eight separators.

    One that is told the plan has two marks for each step: the steps left, and the stage. The prompt
    lists them all, and the model repeats a step's two before its words.
    """

    def __init__(self, tokenizer: Any) -> None:
        ids = token_ids(tokenizer, [separator.value for separator in Separator])
        self._ids = dict(zip(Separator, ids, strict=True))
        # See `with_learnt_spacing`. A tokenizer that comes without its model has only its name.
        self._drops_spaces = tokenizer.added_tokens_decoder[ids[0]].rstrip
        self._drops_spaces |= LIU_CHECKPOINTS in tokenizer.name_or_path
        self._plain = plain_tokenizer(tokenizer)
        self._added: dict[str, int] = tokenizer.get_added_vocab()
        self._not_text = {*self._added.values(), *tokenizer.all_special_ids}
        self.needs_plan = COUNT_MARK.format(1) in self._added
        self.step_end: int = self._ids[Separator.INSTR_NEXT]
        self.stop_ids = frozenset({self._ids[Separator.INSTR_END], tokenizer.eos_token_id})

    def prompt(
        self, title: str, ingredients: Sequence[str], framing: Framing = RECIPE
    ) -> list[int]:
        if framing.example or (framing.plan and not self.needs_plan):
            told = "shown an example" if framing.example else "told a plan"
            raise RecipeplanError(f"a model that was trained with the separators cannot be {told}")
        *given, start = self._encode(prompt_pieces(title, ingredients))
        return [*given, *chain.from_iterable(self._marks(framing.plan)), start]

    def target(self, instructions: Sequence[str], plan: Sequence[str] = ()) -> list[int]:
        marks = iter(self._marks(plan))
        tokens = next(marks, [])
        for token in self._encode(instruction_pieces(instructions)):
            tokens += [token, *next(marks, [])] if token == self.step_end else [token]
        return tokens

    def _marks(self, plan: Sequence[str]) -> list[list[int]]:
        steps = zip(range(len(plan), 0, -1), plan, strict=True)
        marks = [(COUNT_MARK.format(left), STAGE_MARK.format(stage)) for left, stage in steps]
        for unknown in sorted({*chain.from_iterable(marks)} - self._added.keys()):
            raise RecipeplanError(
                f"this model cannot be told a plan of {len(plan)} steps with {unknown}: "
                "it was trained on shorter plans, or on other stages"
            )
        return [[self._added[mark] for mark in own] for own in marks]

    def place(self, tokens: Sequence[int], prompt: Sequence[int] | None = None) -> Place:
        finished = start = 0
        for _ in range(tokens.count(self.step_end)):
            end = tokens.index(self.step_end, start)
            finished, start = finished + (end > start), end + 1  # an empty step uses up no stage
        return Place(finished, list(tokens[start:]))

    def step_break(self, number: int, last: int) -> list[int]:
        return [self.step_end]

    def text(self, tokens: Sequence[int]) -> str:
        kept = [token for token in tokens if token not in self._not_text]
        return " ".join(self._plain.decode(kept).split())

    def spelling(self, tokens: Sequence[int]) -> str:
        runs = groupby(tokens, self._not_text.__contains__)
        return "".join("\n" if special else self._plain.decode(list(run)) for special, run in runs)

    def phrase(self, text: str) -> list[int]:
        return list(self._plain.encode(f" {text}", add_special_tokens=False).ids)

    def opening(self, word: str) -> list[int]:
        return self._encode([f" {word}"])

    def name(self, token: int) -> str:
        separators = {id_: separator.value for separator, id_ in self._ids.items()}
        return separators.get(token) or super().name(token)

    def steps(self, tokens: Sequence[int]) -> list[str]:
        runs = groupby(tokens, self.step_end.__eq__)
        return [text for _, run in runs if (text := self.text(list(run)))]

    def _encode(self, pieces: Sequence[Piece]) -> list[int]:
        ids = []
        for piece in pieces:
            if isinstance(piece, Separator):
                ids.append(self._ids[piece])
            else:
                text = piece.lstrip() if self._drops_spaces else piece
                ids += self._plain.encode(text, add_special_tokens=False).ids
        return ids


class NumberedLayout(Layout):
    """A plain or chat prompt with numbered lines as step ends, for any causal language model."""

    takes_requests = can_stray = True

    def __init__(self, tokenizer: Any, stop_ids: Iterable[int | None] = ()) -> None:
        self._tokenizer = tokenizer
        self.stop_ids = frozenset(t for t in (*stop_ids, tokenizer.eos_token_id) if t is not None)
        added = tokenizer.added_tokens_decoder
        self._special = {t for t, token in added.items() if token.special}
        self._special |= {*tokenizer.all_special_ids, *self.stop_ids}
        tags = [str(token) for token in added.values() if re.search(r"[^\w\s].", str(token))]
        self._tag = re.compile("|".join(map(re.escape, tags)) or "(?!)")
        self._size, self._anchor = len(tokenizer), self._encode(_ANCHOR)
        self._anchor_length = len(self._decode(self._anchor))
        self._piece = cache(lambda token: self.spelling([token]))
        self._has_lines = "\n" in self._decode(self._encode("a\nb"))
        self._marker = _NUMBERED_LINE if self._has_lines else _NUMBERED_SENTENCE

    def prompt(
        self, title: str, ingredients: Sequence[str], framing: Framing = RECIPE
    ) -> list[int]:
        turns = [self._task(title, ingredients, framing)]
        if shown := framing.example:
            steps = "\n".join(f"{n}. {step}" for n, step in enumerate(shown.instructions, 1))
            task = self._task(shown.title, shown.ingredients, framing._replace(plan=()))
            turns[:0] = [task, self._as_text(steps)]
        if self._tokenizer.chat_template:
            roles = cycle(["user", "assistant"])
            start = self._tokenizer.apply_chat_template(
                [{"role": role, "content": text} for text, role in zip(turns, roles, strict=False)],
                chat_template=_undated(self._tokenizer.get_chat_template()),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
            return self._encode(_without_reasoning(start) + OPENING)
        first = self._tokenizer.encode(_ANCHOR)[:1]
        start = [token for token in first if token in self._special]  # a start token, if it has one
        text = "".join(map(add, turns, cycle(["\n\nInstructions:\n", "\n\n"])))
        return start + self._encode(text + OPENING)

    def _task(self, title: str, ingredients: Sequence[str], framing: Framing) -> str:
        parts = [title, "\n- ".join([f"{framing.requirements.capitalize()}:", *ingredients])]
        if (plan := framing.plan) and framing.strict:
            stages = "; ".join(f"{n}. {stage}" for n, stage in enumerate(plan, 1))
            parts.append(STRICT_REQUEST.format(steps=len(plan), stages=stages, **framing._asdict()))
        elif plan:
            stages = "; ".join(f"step {n} is {stage}" for n, stage in enumerate(plan, 1))
            parts.append(f"Follow this plan of {len(plan)} steps: {stages}.")
        if self._tokenizer.chat_template:
            parts.insert(0, REQUEST.format(framing.procedure))
        return self._as_text("\n\n".join(parts))

    def target(self, instructions: Sequence[str]) -> list[int]:
        tokens: list[int] = []
        for number, step in enumerate(instructions, 1):
            tokens += self.step_break(number, tokens[-1]) if tokens else []
            tokens += self.phrase(self._as_text(step))
        return tokens

    def place(self, tokens: Sequence[int], prompt: Sequence[int] | None = None) -> Place | None:
        pieces = [OPENING if prompt is None else self._opening(prompt), *map(self._piece, tokens)]
        text = "".join(pieces)
        markers = list(self._marker.finditer(text))
        if not markers or "\n" in text[markers[-1].end() :]:
            return None
        first = bisect_left(list(accumulate(map(len, pieces))), markers[-1].end())
        return Place(len(markers) - 1, list(tokens[first:]))

    def is_plain(self, token: int) -> bool:
        """Without line breaks, any token may be part of the next step's number."""
        return self._has_lines and super().is_plain(token)

    def _opening(self, prompt: Sequence[int]) -> str:
        """The number with which someone else's prompt starts the first step, if it does."""
        last_line = self.spelling(prompt[-_LINE_START_TOKENS:]).rpartition("\n")[2]
        return OPENING if re.search(r"(?<!\d)1[.):]\s*$", last_line) else ""

    def has_strayed(self, tokens: Sequence[int]) -> bool:
        recent = "".join(map(self._piece, tokens[-_LINE_START_TOKENS:]))
        return "\n" in recent and not _IN_LIST.fullmatch(recent.rpartition("\n")[2])

    def step_break(self, number: int, last: int) -> list[int]:
        if self._piece(last).endswith("\n"):
            return self._continuation(f"{number}.", after=f"{_ANCHOR}\n")
        return self._continuation(f"\n{number}." if self._has_lines else f" {number}.")

    def steps(self, tokens: Sequence[int]) -> list[str]:
        steps = []
        for part in self._marker.split(OPENING + self.spelling(tokens)):
            first, *rest = part.strip().split("\n")
            bullets = [line[found.end() :] for line in rest if (found := _BULLET.match(line))]
            is_heading = bullets and _clean(first)[-1:].isalnum()
            steps.append(_clean(" ".join([f"{first.strip()}:" if is_heading else first, *bullets])))
        return [step for step in steps if step]

    def instructions(self, tokens: Sequence[int], recipe: Procedure) -> list[str]:
        return steps_only(self.steps(tokens), recipe.ingredients)

    def text(self, tokens: Sequence[int]) -> str:
        return _clean(self.spelling(tokens).partition("\n")[0])

    def spelling(self, tokens: Sequence[int]) -> str:
        # An output layer can have spare rows, which the tokenizer cannot decode.
        runs = groupby(tokens, lambda token: token in self._special or token >= self._size)
        return "".join(
            "\n" if special else self._decode([*self._anchor, *run])[self._anchor_length :]
            for special, run in runs
        )

    def phrase(self, text: str) -> list[int]:
        return self._continuation(f" {text}")

    def _as_text(self, text: str) -> str:
        """With a space in it, a typed "<|im_end|>" is text to the tokenizer."""
        return self._tag.sub(lambda tag: f"{tag[0][0]} {tag[0][1:]}", text)

    def _continuation(self, text: str, after: str = _ANCHOR) -> list[int]:
        before, whole = self._encode(after), self._encode(after + text)
        return whole[len(before) :] if whole[: len(before)] == before else self._encode(text)

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


def steps_only(items: Sequence[str], ingredients: Sequence[str]) -> list[str]:
    """The steps among the items of a model's numbered list.

    A number inside an item starts a new step. Headings and ingredients are left out.
    """
    listed = set(words(" ".join(ingredients)))

    def is_step(text: str) -> bool:
        is_amount = text[:1].isnumeric() and not text.endswith(".")
        is_listed = all(word in listed or word.isnumeric() for word in words(text))
        return not (is_amount or is_listed or text.endswith(":") or _LIST_HEADING.match(text))

    parts = (part.strip() for item in items for part in _NUMBER.split(item))
    return list(filter(is_step, parts))


def layout_for(tokenizer: Any, stop_ids: Iterable[int | None] = ()) -> Layout:
    """Liu et al.'s separators if the tokenizer has them, and else numbered lines."""
    if Separator.INSTR_NEXT.value in tokenizer.get_added_vocab():
        return SeparatorLayout(tokenizer)
    return NumberedLayout(tokenizer, stop_ids)


def _clean(text: str) -> str:
    return " ".join(text.replace("**", "").split())


def _without_reasoning(prompt: str) -> str:
    """Some templates always open a block such as <think>, inside which no steps belong."""
    return _OPEN_REASONING.sub(r"\g<0>\1/\2\n\n", prompt)


def _undated(template: str) -> str:
    """Some chat templates state today's date, which would change a recipe from day to day."""
    return _CLOCK.sub(lambda call: repr(_DAY.strftime(call[1])), template)


def plain_tokenizer(tokenizer: Any, max_tokens: int = 0) -> Tokenizer:
    """A copy that knows no added token, so "<INSTR_END>" or "[SEP]" is spelt out in pieces."""
    spec = json.loads(tokenizer.backend_tokenizer.to_str())
    spec.update(added_tokens=[], truncation=None, padding=None)
    plain = Tokenizer.from_str(json.dumps(spec))
    if max_tokens:
        plain.enable_truncation(max_tokens)
    return plain


def token_ids(tokenizer: Any, tokens: Sequence[str]) -> list[int]:
    """The one id of each token that a checkpoint must have been trained with."""
    vocabulary = tokenizer.get_vocab()
    if missing := [token for token in tokens if token not in vocabulary]:
        raise RecipeplanError(
            f"the model {tokenizer.name_or_path} was not trained in Liu et al.'s layout: "
            f"its vocabulary has no {missing[0]}"
        )
    return [vocabulary[token] for token in tokens]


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
