"""Figure 1 of Geluykens et al.: a procedure as a source and a target sequence."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

from recipeplan.decoding.layout import plain_tokenizer, token_ids
from recipeplan.recipes import Procedure

TITLE_END, REQUIREMENT_END, TASK_END = SEPARATORS = ("<tps>", "<eor>", "<eot>")
MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS = 384, 512  # together they fit GPT-2's context
_SPLIT_FOR_GOOD = re.compile(r"(?<=\d) (?:° (?=[CF]\b)|/ (?=\d))")  # by Moses: 350°F and 1/2


@cache
def _moses() -> tuple[Any, Any]:
    from sacremoses import MosesDetokenizer, MosesTokenizer

    return MosesTokenizer(), MosesDetokenizer()


@lru_cache(maxsize=256)  # a recipe has the same lines in both problems
def moses_tokens(text: str) -> tuple[str, ...]:
    return tuple(_moses()[0].tokenize(text, escape=False))


class TranslationLayout:
    """P1 gives the model the title, and P2 asks it for one. No text can pose as a separator."""

    def __init__(self, tokenizer: Any, problem: str, moses: bool) -> None:
        self._plain, self._moses = plain_tokenizer(tokenizer), moses
        self.title_end, self._requirement_end, self._task_end = token_ids(tokenizer, SEPARATORS)
        self._not_text = {*token_ids(tokenizer, SEPARATORS), *tokenizer.all_special_ids}
        self.writes_title = problem == "P2"
        self.end: int = tokenizer.eos_token_id

    def source(self, recipe: Procedure) -> list[int]:
        """Cut to the longest that a model is trained on."""
        return [*self.whole_source(recipe)[:-1][: MAX_SOURCE_TOKENS - 1], self.end]

    def whole_source(self, recipe: Procedure) -> list[int]:
        title = [] if self.writes_title else self._title(recipe)
        return [*title, *self._joined(recipe.ingredients, self._requirement_end), self.end]

    def target(self, recipe: Procedure) -> list[int]:
        """A target that is cut short has no end token, so the model learns no false ending."""
        title = self._title(recipe) if self.writes_title else []
        tokens = [*title, *self._joined(recipe.instructions, self._task_end), self.end]
        return tokens[:MAX_TARGET_TOKENS]

    def read(self, tokens: Sequence[int]) -> tuple[str, list[str]]:
        """An output's title, which is empty if it has none, and its tasks."""
        end = tokens.index(self.title_end) if self.writes_title and self.title_end in tokens else 0
        return " ".join(self._parts(tokens[:end])), self._parts(tokens[end:])

    def spelling(self, tokens: Sequence[int]) -> str:
        """Some tokens' exact characters, with a line break for each separator."""
        runs = groupby(tokens, self._not_text.__contains__)
        return "".join("\n" if special else self._plain.decode(list(run)) for special, run in runs)

    def _parts(self, tokens: Sequence[int]) -> list[str]:
        lines = (line.split() for line in self.spelling(tokens).split("\n"))
        return [self._sentence(words) for words in lines if words]

    def _sentence(self, words: list[str]) -> str:
        if not self._moses:
            return " ".join(words)
        text = _moses()[1].detokenize(words, unescape=False)
        return _SPLIT_FOR_GOOD.sub(lambda found: found[0].strip(), text)

    def _title(self, recipe: Procedure) -> list[int]:
        return [*self.encode(recipe.title), self.title_end]

    def _joined(self, lines: Sequence[str], between: int) -> list[int]:
        return [token for line in lines for token in (between, *self.encode(line))][1:]

    def encode(self, text: str) -> list[int]:
        text = " ".join(moses_tokens(text)) if self._moses else text
        return list(self._plain.encode(f" {text}", add_special_tokens=False).ids)
