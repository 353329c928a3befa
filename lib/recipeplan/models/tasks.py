"""The training examples of each model."""

from typing import Any

import torch
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

from recipeplan.markup import Separator
from recipeplan.models.layout import Layout
from recipeplan.training import Task

GENERATOR_TOKENS = 512
IGNORED = -100

_SEPARATOR_STARTS = {
    Separator.TITLE_START: "Recipe",
    Separator.TITLE_END: "\n",
    Separator.INGR_START: "Ingredients",
    Separator.INGR_NEXT: ";",
    Separator.INGR_END: "\n",
    Separator.INSTR_START: " Directions:",
    Separator.INSTR_NEXT: "\n",
    Separator.INSTR_END: "<|endoftext|>",
}


def generator_task(recipes: Dataset, card: dict[str, Any]) -> Task:
    """Language modelling, with the loss on the instructions only."""

    def encode(tokenizer: Any) -> Dataset:
        layout = Layout(tokenizer)

        def example(row: dict[str, Any]) -> dict[str, list[int]]:
            prompt = layout.prompt(row["title"], row["ingredients"])
            target = layout.target(row["instructions"])
            return {
                "input_ids": (prompt + target)[:GENERATOR_TOKENS],
                "labels": ([IGNORED] * len(prompt) + target)[:GENERATOR_TOKENS],
            }

        examples = recipes.map(example, remove_columns=recipes.column_names, keep_in_memory=True)
        return examples.filter(lambda row: row["labels"][-1] != IGNORED, keep_in_memory=True)

    def collator(tokenizer: Any) -> Any:
        def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
            # Padding follows the text, which a causal model never looks past: no mask is needed.
            ids = _padded([row["input_ids"] for row in rows], tokenizer.eos_token_id)
            labels = _padded([row["labels"] for row in rows], IGNORED)
            last_of_prompt = int((labels != IGNORED).any(0).nonzero()[0]) - 1
            labels = labels[:, last_of_prompt:]  # the output layer skips the prompts
            return {"input_ids": ids, "labels": labels, "logits_to_keep": labels.shape[1]}

        return collate

    starts = {separator.value: word for separator, word in _SEPARATOR_STARTS.items()}
    return Task(AutoModelForCausalLM, "CAUSAL_LM", encode, collator, starts, card=card)


def _padded(rows: list[list[int]], value: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)
