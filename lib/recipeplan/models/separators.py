"""Liu et al.'s layout, for a model that was trained with the eight separators."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from recipeplan.decoding.layout import RECIPE, Framing, Layout, Place
from recipeplan.errors import RecipeplanError
from recipeplan.models.tokens import plain_tokenizer, token_ids
from recipeplan.recipes.markup import Piece, Separator, instruction_pieces, prompt_pieces


class SeparatorLayout(Layout):
    def __init__(self, tokenizer: Any) -> None:
        ids = token_ids(tokenizer, [separator.value for separator in Separator])
        self._ids = dict(zip(Separator, ids, strict=True))
        self._plain = plain_tokenizer(tokenizer)
        self._not_text = {*ids, *tokenizer.all_special_ids}
        self.step_end: int = self._ids[Separator.INSTR_NEXT]
        self.stop_ids = frozenset({self._ids[Separator.INSTR_END], tokenizer.eos_token_id})

    def prompt(
        self,
        title: str,
        ingredients: Sequence[str],
        plan: Sequence[str] = (),
        framing: Framing = RECIPE,
    ) -> list[int]:
        if plan or framing.example:
            told = "told a plan" if plan else "shown an example"
            raise RecipeplanError(f"a model that was trained with the separators cannot be {told}")
        return self._encode(prompt_pieces(title, ingredients))

    def target(self, instructions: Sequence[str]) -> list[int]:
        return self._encode(instruction_pieces(instructions))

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
        return self._encode([f" {text}"])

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
                ids += self._plain.encode(piece, add_special_tokens=False).ids
        return ids
