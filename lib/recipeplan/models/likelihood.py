"""A text's negative log-likelihood under a language model."""

import math
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM

from recipeplan.models.loading import load_trained
from recipeplan.models.packing import pack_linear_layers
from recipeplan.models.tokens import plain_tokenizer
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.settings import Pretrained


class Likelihood(NamedTuple):
    bits: float  # the negative log-likelihood
    tokens: int
    characters: int


@torch.inference_mode()
def likelihood_of(model: Any, given: list[int], wanted: list[int], characters: int) -> Likelihood:
    """A causal model's likelihood of some tokens that follow others."""
    if not wanted:
        return Likelihood(0.0, 0, 0)
    ids = torch.tensor([given + wanted], device=model.device)
    logits = model(ids[:, :-1], logits_to_keep=len(wanted), use_cache=False).logits[
        0, -len(wanted) :
    ]
    nats = torch.nn.functional.cross_entropy(logits.float(), ids[0, len(given) :], reduction="sum")
    return Likelihood(float(nats) / math.log(2), len(wanted), characters)


class FluencyEvaluator:
    def __init__(self, source: Pretrained, placement: Placement = FLOAT32) -> None:
        self._model, tokenizer = load_trained(
            AutoModelForCausalLM, source.base, placement, tiny=source.tiny
        )
        self._plain = plain_tokenizer(tokenizer)
        self._context: int = self._model.config.max_position_embeddings
        pack_linear_layers(self._model)

    def likelihood(self, prompt: str, text: str) -> Likelihood:
        """Of the text alone, as far as the model's context reaches."""
        given = self._plain.encode(prompt).ids[-self._context // 2 :]
        wanted = self._plain.encode(text, add_special_tokens=False).ids
        wanted = wanted[: self._context - len(given)]
        return likelihood_of(self._model, given, wanted, len(self._plain.decode(wanted)))
