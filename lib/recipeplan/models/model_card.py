"""The card that is saved beside trained weights, and says how they were made."""

from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.runtime.files import read_json

FORMAT = 1
CARD = "recipeplan.json"


def stages_of(folder: Path) -> list[str]:
    """What the label ids of these weights mean. A checkpoint with no card has Liu et al.'s."""
    return list(read_card(folder).get("stages") or cooking_schema().names)


def check_schema(folder: Path, schema: Schema, advice: str = "") -> None:
    if (stages := stages_of(folder)) != list(schema.names):
        raise RecipeplanError(
            f"the weights in {folder} were trained for the stages {', '.join(stages)}, "
            f"but the schema has {', '.join(schema.names)}{advice}"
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
