"""Liu et al.'s text layout for the generator and the planner."""

from collections.abc import Sequence
from enum import Enum

from recipeplan.recipes.words import without_brackets


class Separator(Enum):
    TITLE_START = "<TITLE_START>"
    TITLE_END = "<TITLE_END>"
    INGR_START = "<INGR_START>"
    INGR_NEXT = "<INGR_NEXT>"
    INGR_END = "<INGR_END>"
    INSTR_START = "<INSTR_START>"
    INSTR_NEXT = "<INSTR_NEXT>"
    INSTR_END = "<INSTR_END>"


# Separators and text stay apart up to the token ids, so no text can pose as a separator.
Piece = Separator | str


def prompt_pieces(title: str, ingredients: Sequence[str]) -> list[Piece]:
    return [
        Separator.TITLE_START,
        f" {title}",
        Separator.TITLE_END,
        Separator.INGR_START,
        *_listed(_plain(ingredients), Separator.INGR_NEXT),
        Separator.INGR_END,
        Separator.INSTR_START,
    ]


def instruction_pieces(instructions: Sequence[str]) -> list[Piece]:
    steps = [step.lower() for step in instructions]
    return [*_listed(steps, Separator.INSTR_NEXT), Separator.INSTR_END]


def planner_source(title: str, ingredients: Sequence[str]) -> str:
    return f"{title}. {', '.join(_plain(ingredients))}."


def _plain(ingredients: Sequence[str]) -> list[str]:
    """Lower case and no brackets, as the published checkpoints read ingredients."""
    return [(without_brackets(line) or line).lower() for line in ingredients]


def _listed(items: Sequence[str], between: Separator) -> list[Piece]:
    pieces: list[Piece] = []
    for item in items:
        pieces += [between, f" {item}"]
    return pieces[1:]
