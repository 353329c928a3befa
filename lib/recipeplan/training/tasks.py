"""The training examples of each model."""

import random
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
)

from recipeplan.decoding.core import padded
from recipeplan.decoding.layout import COUNT_MARK, STAGE_MARK, Framing, SeparatorLayout, token_ids
from recipeplan.models.classifier import InstructionEncoder
from recipeplan.models.loading import IGNORED, stage_tokens
from recipeplan.models.planner import source_encoder
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import Separator
from recipeplan.runtime.files import Row
from recipeplan.settings import Settings
from recipeplan.training.loop import Encoder, Example, Rows, Task

GENERATOR_TOKENS = 512
_SHORT = 128  # examples in a CPU's pass, for a task whose examples have few tokens
MID_WORD_SHARE = 0.15  # the generator writes some words in pieces, so some cuts fall inside one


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


def generator_task(recipes: Rows, card: dict[str, Any], told: Schema | None = None) -> Task:
    """Language modelling, with the loss on the instructions only.

    With a schema, the model is told each recipe's silver ``plan`` in that schema's stages.
    """

    def encoder(tokenizer: Any) -> Encoder:
        layout = SeparatorLayout(tokenizer)

        def example(row: dict[str, Any]) -> list[Example]:
            plan = told.named(row["plan"]) if told else ()
            prompt = layout.prompt(row["title"], row["ingredients"], Framing(plan))
            target = layout.target(row["instructions"], plan)
            ids, labels = prompt + target, [IGNORED] * len(prompt) + target
            fits = len(prompt) < GENERATOR_TOKENS
            return [(ids[:GENERATOR_TOKENS], labels[:GENERATOR_TOKENS])] if fits else []

        return example

    def collate(tokenizer: Any, rows: list[Row]) -> dict[str, Any]:
        # Padding follows the text, which a causal model never looks past: no mask is needed.
        ids = padded([row["input_ids"] for row in rows], tokenizer.eos_token_id)
        labels = padded([row["labels"] for row in rows], IGNORED)
        last_of_prompt = int((labels != IGNORED).any(0).nonzero()[0]) - 1
        labels = labels[:, last_of_prompt:]  # the output layer skips the prompts
        return {"input_ids": ids, "labels": labels, "logits_to_keep": labels.shape[1]}

    starts = {separator.value: word for separator, word in _SEPARATOR_STARTS.items()}
    if told:
        starts |= {STAGE_MARK.format(name): f" {name}" for name in told.names}
        starts |= {COUNT_MARK.format(n): f" {n}" for n in range(1, told.step_filter.max_steps + 1)}
        card = {**card, "stages": told.names}
    return Task(AutoModelForCausalLM, "CAUSAL_LM", recipes, encoder, collate, starts, card=card)


def planner_task(recipes: Rows, schema: Schema, card: dict[str, Any]) -> Task:
    """From a title and ingredients to the silver ``plan``."""

    def encoder(tokenizer: Any) -> Encoder:
        source, stages = source_encoder(tokenizer), token_ids(tokenizer, stage_tokens(schema))

        def example(row: dict[str, Any]) -> list[Example]:
            plan = [stages[stage] for stage in row["plan"]]
            labels = [tokenizer.bos_token_id, *plan, tokenizer.eos_token_id]
            return [(source(row["title"], row["ingredients"]), labels)]

        return example

    starts = dict(zip(stage_tokens(schema), (f" {name}" for name in schema.names), strict=True))
    more: dict[str, Any] = {"card": {**card, "stages": schema.names}, "cpu_examples": _SHORT}
    return Task(AutoModelForSeq2SeqLM, "SEQ_2_SEQ_LM", recipes, encoder, _masked, starts, **more)


def classifier_task(
    recipes: Rows, schema: Schema, cuts: int, seed: int, card: dict[str, Any]
) -> Task:
    """From an instruction cut at a random place to the silver stage of the whole instruction."""

    def encoder(tokenizer: Any) -> Encoder:
        encode = InstructionEncoder(tokenizer)

        def examples(row: dict[str, Any]) -> list[Example]:
            stream = random.Random(f"{seed} {row['id']}")
            steps = row["instructions"] * cuts
            prefixes = [random_prefix(step, stream, MID_WORD_SHARE) for step in steps]
            return list(zip(encode(prefixes), row["plan"] * cuts, strict=True))

        return examples

    return Task(
        AutoModelForSequenceClassification,
        "SEQ_CLS",
        recipes,
        encoder,
        _masked,
        options={"num_labels": len(schema.names)},
        card={**card, "stages": schema.names},
        cpu_examples=_SHORT,
    )


def task_for(
    role: str, recipes: Rows, schema: Schema, settings: Settings, card: dict[str, Any]
) -> Task:
    """That of the generator, the planner, the classifier or the adapter."""
    if role == "classifier":
        return classifier_task(recipes, schema, settings.cuts_per_instruction, settings.seed, card)
    if role == "planner":
        return planner_task(recipes, schema, card)
    return generator_task(recipes, card, schema if role == "adapter" else None)


def random_prefix(instruction: str, stream: random.Random, mid_word_share: float = 0.0) -> str:
    """The first n words, with n uniform from one to all."""
    words = instruction.split()
    *whole, last = words[: stream.randint(1, len(words))]
    if stream.random() < mid_word_share:
        last = last[: stream.randint(min(2, len(last)), len(last))]
    return " ".join([*whole, last])


def _masked(tokenizer: Any, rows: list[Row]) -> dict[str, Any]:
    """A batch for a model that also reads to the right. A row has one label, or a list of them."""
    ids = padded([row["input_ids"] for row in rows], tokenizer.pad_token_id)
    labels = [row["labels"] for row in rows]
    return {
        "input_ids": ids,
        "attention_mask": (ids != tokenizer.pad_token_id).long(),
        "labels": padded(labels, IGNORED) if isinstance(labels[0], list) else torch.tensor(labels),
    }
