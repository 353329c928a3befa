"""Recipes as the generator's token ids, and back."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from recipeplan.markup import Piece, Separator, instruction_pieces, prompt_pieces
from recipeplan.models.tokens import plain_tokenizer, token_ids


class Layout:
    """Liu et al.'s layout in one tokenizer's ids."""

    def __init__(self, tokenizer: Any) -> None:
        ids = token_ids(tokenizer, [separator.value for separator in Separator])
        self._ids = dict(zip(Separator, ids, strict=True))
        self._plain = plain_tokenizer(tokenizer)
        self._not_text = {*ids, *tokenizer.all_special_ids}
        self.step_end: int = self._ids[Separator.INSTR_NEXT]
        self.stop_ids = frozenset({self._ids[Separator.INSTR_END], tokenizer.eos_token_id})

    def prompt(self, title: str, ingredients: Sequence[str]) -> list[int]:
        return self._encode(prompt_pieces(title, ingredients))

    def target(self, instructions: Sequence[str]) -> list[int]:
        return self._encode(instruction_pieces(instructions))

    def text(self, tokens: Sequence[int]) -> str:
        """The words of a whole or partial step."""
        kept = [token for token in tokens if token not in self._not_text]
        return " ".join(self._plain.decode(kept).split())

    def spelling(self, tokens: Sequence[int]) -> str:
        """Some tokens' exact characters, with a line break for each separator."""
        runs = groupby(tokens, self._not_text.__contains__)
        return "".join("\n" if special else self._plain.decode(list(run)) for special, run in runs)

    def phrase(self, text: str) -> list[int]:
        """A phrase as it stands inside a step."""
        return self._encode([f" {text}"])

    def name(self, token: int) -> str:
        """One token, for a reader."""
        separators = {id_: separator.value for separator, id_ in self._ids.items()}
        return separators.get(token) or self.text([token]) or "<blank>"

    def steps(self, tokens: Sequence[int]) -> list[str]:
        """The steps of an output. Empty ones are left out."""
        ends = [index for index, token in enumerate(tokens) if token == self.step_end]
        spans = zip([0, *ends], [*ends, len(tokens)], strict=True)
        return [text for start, end in spans if (text := self.text(tokens[start:end]))]

    def _encode(self, pieces: Sequence[Piece]) -> list[int]:
        ids = []
        for piece in pieces:
            if isinstance(piece, Separator):
                ids.append(self._ids[piece])
            else:
                ids += self._plain.encode(piece, add_special_tokens=False).ids
        return ids
