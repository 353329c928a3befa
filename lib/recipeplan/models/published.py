"""Taking in a checkpoint that was trained elsewhere, in Liu et al.'s layout."""

from pathlib import Path

from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
)

from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import load_config, load_trained, save_trained
from recipeplan.models.model_card import check_schema
from recipeplan.models.planner import stage_tokens
from recipeplan.models.tokens import token_ids
from recipeplan.recipes.markup import Separator
from recipeplan.recipes.schema import Schema


def copy_checkpoint(role: str, source: str, schema: Schema, folder: Path) -> None:
    """Refuses one that lacks the layout's tokens or labels, before any of it is used."""
    auto_class, tokens = {
        "generator": (AutoModelForCausalLM, [separator.value for separator in Separator]),
        "planner": (AutoModelForSeq2SeqLM, stage_tokens(schema)),
        "classifier": (AutoModelForSequenceClassification, []),
    }[role]
    if role != "generator":
        check_schema(Path(source), schema, f"the weights of {source}")
    if role == "classifier" and (count := load_config(source).num_labels) != len(schema.names):
        raise RecipeplanError(f"{source} has {count} labels, for {len(schema.names)} stages")
    model, tokenizer = load_trained(auto_class, source)
    token_ids(tokenizer, tokens)
    card = {"base": source, "new_tokens": tokens}
    save_trained(
        model, tokenizer, folder, card if role == "generator" else card | {"stages": schema.names}
    )
