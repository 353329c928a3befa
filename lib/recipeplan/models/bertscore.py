"""BERTScore (Zhang et al., 2020): each token is matched to its nearest in the other text."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel

from recipeplan.decoding.core import padded
from recipeplan.decoding.layout import plain_tokenizer
from recipeplan.metrics.task_order import BertScoreSettings
from recipeplan.models.loading import load_trained, quietly
from recipeplan.models.packing import pack_linear_layers
from recipeplan.runtime.devices import AUTO, Placement

_MAX_TOKENS = 512
_TEXTS_AT_ONCE = 8
_LAYERS = {"distilbert": "transformer"}  # where an architecture keeps them, if not in `encoder`


class BertScorer:
    def __init__(self, settings: BertScoreSettings, device: str = AUTO) -> None:
        """Always in float32, since a score must not depend on the machine."""
        with quietly():
            self._model, tokenizer = load_trained(
                AutoModel, settings.model, Placement(device), settings.tiny
            )
        stack = getattr(self._model, _LAYERS.get(self._model.config.model_type, "encoder"))
        stack.layer = stack.layer[: settings.layer]
        pack_linear_layers(self._model)
        self._plain, self._pad = plain_tokenizer(tokenizer, _MAX_TOKENS), tokenizer.pad_token_id
        self._embedded = lru_cache(maxsize=8)(self._embed)

    def __call__(self, outputs: Sequence[str], references: Sequence[str]) -> list[list[float]]:
        """The F1 of each output against each reference, before rescaling."""
        ours, theirs = self._embedded(tuple(outputs)), self._embedded(tuple(references))
        return [[_f1(output, reference) for reference in theirs] for output in ours]

    @torch.inference_mode()
    def _embed(self, texts: tuple[str, ...]) -> list[Tensor]:
        """Each text's unit vectors, with those of its start and end tokens."""
        rows = [self._plain.encode(f" {text.strip()}".rstrip()).ids for text in texts]
        waiting = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        found = {}
        while waiting:
            group, waiting = waiting[:_TEXTS_AT_ONCE], waiting[_TEXTS_AT_ONCE:]
            ids = padded([rows[index] for index in group], self._pad).to(self._model.device)
            hidden = self._model(input_ids=ids, attention_mask=ids != self._pad).last_hidden_state
            for index, vectors in zip(group, normalize(hidden, dim=-1), strict=True):
                found[index] = vectors[: len(rows[index])]
        return [found[index] for index in range(len(rows))]


def _f1(output: Tensor, reference: Tensor) -> float:
    """As in the reference package, a start or end token can be matched to, but is not scored."""
    if min(len(output), len(reference)) <= 2:
        return 0.0
    similarity = output @ reference.T
    precision, recall = similarity[1:-1].amax(1).mean(), similarity[:, 1:-1].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))
