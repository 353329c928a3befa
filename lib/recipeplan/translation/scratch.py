"""The three models that start from nothing, and their vocabulary of Moses and BPE tokens."""

from collections.abc import Iterable
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForSeq2SeqLM, MarianConfig, PreTrainedTokenizerFast

from recipeplan.recipes import Procedure
from recipeplan.runtime.parallel import map_items
from recipeplan.settings import Scratch
from recipeplan.translation.convolutional import ConvS2SConfig
from recipeplan.translation.layout import SEPARATORS, moses_tokens
from recipeplan.translation.lstm import LstmConfig

_PAD, _END = "<pad>", "</s>"


def learn_vocabulary(recipes: Iterable[Procedure], size: int) -> Any:
    """BPE over bytes, so that no character is unknown."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[_PAD, _END, *SEPARATORS],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    lines = (line for r in recipes for line in (r.title, *r.ingredients, *r.instructions))
    spaced = list(map_items(lambda line: f" {' '.join(moses_tokens(line))}", lines))
    tokenizer.train_from_iterator(spaced, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=_PAD, eos_token=_END)


def new_network(settings: Scratch, tokenizer: Any) -> Any:
    shared = {
        "vocab_size": len(tokenizer),
        "dropout": settings.dropout,
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "decoder_start_token_id": tokenizer.eos_token_id,
    }
    own = {"width": settings.width, "tied": settings.tied}
    if settings.base == "lstm":
        config = LstmConfig(layers=settings.layers, **own, **shared)
    elif settings.base == "cnn":
        config = ConvS2SConfig(convolutions=settings.gates(), **own, **shared)
    else:  # Marian is Vaswani et al.'s Transformer, with sinusoidal positions
        sizes = {
            "layers": settings.layers,
            "ffn_dim": settings.feed_forward,
            "attention_heads": settings.heads,
        }
        config = MarianConfig(
            d_model=settings.width,
            activation_function="relu",
            scale_embedding=True,
            init_std=settings.width**-0.5,
            forced_eos_token_id=None,
            **{
                f"{side}_{name}": size
                for side in ("encoder", "decoder")
                for name, size in sizes.items()
            },
            **shared,
        )
    network = AutoModelForSeq2SeqLM.from_config(config)
    if settings.tied and settings.base == "transformer":  # its embeddings are always tied
        _start_as_a_copier(network)
    return network


@torch.no_grad()
def _start_as_a_copier(transformer: Any) -> None:
    """Let a source token's embedding reach the output unchanged, as a long run would learn to."""
    for name, module in transformer.named_modules():
        if name.endswith(("encoder_attn.v_proj", "encoder_attn.out_proj")):
            torch.nn.init.eye_(module.weight)
        elif name.endswith(("self_attn.out_proj", "fc2")):
            module.weight *= 0.1
