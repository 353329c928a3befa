"""Each of a profile's models with random weights, and examples as long as its longest."""

import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
)

from recipeplan.benchmark.random_models import (
    ARCHITECTURES,
    SMALL,
    config_of,
    made_up_tokens,
    word_tokenizer,
)
from recipeplan.decoding.core import padded
from recipeplan.models import classifier, planner
from recipeplan.recipes.domain import LIU_FILTER
from recipeplan.settings import PROFILES, Pretrained, Scratch, Training
from recipeplan.training.loop import Task
from recipeplan.translation.layout import MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS
from recipeplan.translation.networks import new_network
from recipeplan.translation.translator import teacher_forced

STAGES = 7
ENCODERS = ("classifier", "fast_guide", "matcher")
_CAUSAL = ("generator", "gpt2", "language_model")
_LENGTHS = {  # of a source and a target; the translators' are the longest
    "classifier": (classifier.MAX_TOKENS, 0),
    "fast_guide": (classifier.MAX_TOKENS, 0),
    "generator": (128, 384),
    "planner": (planner.MAX_SOURCE_TOKENS, LIU_FILTER.max_steps + 2),
}
_SMALL_LENGTH = 24


@dataclass(frozen=True)
class _ReadyTask(Task):
    """Its ``recipes`` are examples already."""

    def examples(self, tokenizer: Any, folder: Path) -> Any:
        return self.recipes


def auto_class_of(role: str) -> Any:
    if role in ENCODERS:
        return AutoModelForSequenceClassification
    return AutoModelForCausalLM if role in _CAUSAL else AutoModelForSeq2SeqLM


def random_model(role: str, settings: Training | Pretrained, is_small: bool) -> tuple[Any, Any]:
    """The same one each time, with its tokenizer."""
    torch.manual_seed(0)
    if isinstance(settings, Scratch):
        tokenizer = word_tokenizer(settings.vocabulary)
        return new_network(settings, tokenizer), tokenizer
    kind, *sizes = ARCHITECTURES[getattr(PROFILES["paper"], role).base]
    config = config_of(kind, *(SMALL if is_small else sizes))
    if role in ENCODERS:
        config.num_labels = STAGES
    tokenizer = word_tokenizer(config.vocab_size, like_bert=role in ENCODERS)
    return auto_class_of(role).from_config(config), tokenizer


def random_task(role: str, settings: Training, updates: int, is_small: bool) -> Task:
    stream, lengths = random.Random(0), _LENGTHS.get(role, (MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS))
    source, target = (min(length, _SMALL_LENGTH) for length in lengths) if is_small else lengths
    examples: Any = [
        {"input_ids": made_up_tokens(stream, source + target)}
        for _ in range(updates * settings.batch_size)
    ]
    config = cache(lambda: random_model(role, settings, is_small)[0].config)

    def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
        ids = [row["input_ids"] for row in rows]
        if role in ENCODERS:
            return {"input_ids": padded(ids, 0), "labels": torch.tensor([0] * len(rows))}
        inputs = teacher_forced(config(), [(row[:source], row[source:]) for row in ids])
        return inputs | {"shift_labels": inputs["labels"]} if role in _CAUSAL else inputs

    config()  # before a data loader forks
    return _ReadyTask(
        auto_class_of(role),
        "",
        examples,
        lambda tokenizer: lambda recipe: [],
        lambda tokenizer: collate,
        start=lambda: random_model(role, settings, is_small),
        arguments={"disable_tqdm": True},
    )
