"""The card that is saved beside trained weights, and says how they were made."""

from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.runtime.files import read_json

FORMAT = 1
CARD = "recipeplan.json"


def check_schema(folder: Path, schema: Schema, name: str = "") -> None:
    """Refuse weights whose label ids mean other stages than the schema's.

    A checkpoint with no card has Liu et al.'s.
    """
    stages = read_card(folder).get("stages") or list(cooking_schema().names)
    if stages != list(schema.names):
        raise RecipeplanError(
            f"{name or f'the weights in {folder}'} were trained for the stages "
            f"{', '.join(stages)}, but the schema has {', '.join(schema.names)}"
        )


def stage_tokens(schema: Schema) -> list[str]:
    """The tokens that a planner is given for the stages."""
    return [f"<{index}>" for index in range(len(schema.names))]


def read_card(folder: Path) -> dict[str, Any]:
    """How the weights in a folder were made; empty for a checkpoint from elsewhere."""
    if not (folder / CARD).is_file():
        return {}
    card: dict[str, Any] = read_json(folder / CARD)
    if card["format"] > FORMAT:
        raise RecipeplanError(
            f"{folder} has weights format {card['format']}; upgrade recipeplan to read it"
        )
    return card
