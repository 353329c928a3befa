"""Tiny models with random weights, and recipes and tokenizers for them. Nothing is downloaded."""

import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, PreTrainedTokenizerFast

from recipeplan.models.loading import load_base, quietly
from recipeplan.recipes.words import Separator

_SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
_SPREAD = {"initializer_range": 0.2, "init_std": 0.2}  # so that outputs turn on their context
_FOODS = "flour sugar butter eggs milk rice beans leeks garlic thyme cream honey oats salt oil"
_VERBS = ("chop", "stir", "pour", "bake")


def made_up_recipes(count: int) -> list[dict[str, Any]]:
    """Rows with a step for each ingredient, and a plan that follows from the steps' verbs."""
    stream = random.Random(0)

    def recipe(number: int) -> dict[str, Any]:
        foods = stream.sample(_FOODS.split(), stream.randint(1, 6))
        plan = stream.choices(range(len(_VERBS)), k=len(foods))
        return {
            "id": str(number),
            "title": " with ".join(foods[:2]),
            "ingredients": [f"{stream.randint(2, 4)} cups {food}" for food in foods],
            "instructions": [f"{_VERBS[n]} the {f}." for n, f in zip(plan, foods, strict=True)],
            "plan": plan,
        }

    return list(map(recipe, range(count)))


def learnt_tokenizer(texts: Iterable[str], size: int, like_bert: bool = False) -> Any:
    """Of GPT-2's kind or of BERT's, with Liu et al.'s separators."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    if like_bert:
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
        tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[*_SPECIAL.values(), *(separator.value for separator in Separator)],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **_SPECIAL)


def save_random(auto_class: Any, kind: str, tokenizer: Any, folder: Path, **options: Any) -> None:
    """A tiny checkpoint of an architecture, such as "gpt2", in the place of the hub's."""
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), **_IDS, **_SPREAD, **options)
    config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    with quietly(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        load_base(auto_class, str(folder), tiny=True)[0].save_pretrained(folder)
