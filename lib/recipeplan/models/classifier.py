"""The stage classifier, which reads whole or partial instructions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from recipeplan.decoding.tensors import padded
from recipeplan.models.loading import load_trained
from recipeplan.models.model_card import check_schema
from recipeplan.models.packing import pack_linear_layers
from recipeplan.models.tokens import plain_tokenizer
from recipeplan.models.unpadded import distilbert_logits
from recipeplan.recipes.schema import Schema

MAX_TOKENS = 48  # the main verb comes early, so the rest of a longer instruction is not read
_MEMO_SIZE = 200_000
_TOKENS_PER_PASS = {"cpu": 768, "cuda": 16384}  # a CPU's activations should stay in its cache


class InstructionEncoder:
    def __init__(self, tokenizer: Any) -> None:
        self._plain = plain_tokenizer(tokenizer)
        self._plain.enable_truncation(MAX_TOKENS)

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._plain.encode(text.lower()).ids for text in texts]


class StageClassifier:
    def __init__(self, source: str | Path, schema: Schema, precision: str = "fp32") -> None:
        check_schema(Path(source), schema)
        self._model, tokenizer = load_trained(
            AutoModelForSequenceClassification, source, precision, num_labels=len(schema.names)
        )
        self._encode, self._pad = InstructionEncoder(tokenizer), tokenizer.pad_token_id
        self._memo: dict[tuple[int, ...], list[float]] = {}  # steps often start alike
        pack_linear_layers(self._model)

    def log_probs(self, texts: Sequence[str]) -> list[list[float]]:
        """The log probability of every stage, for each text."""
        if len(self._memo) > _MEMO_SIZE:
            self._memo.clear()
        inputs = [tuple(ids) for ids in self._encode(texts)]
        new = sorted(dict.fromkeys(ids for ids in inputs if ids not in self._memo), key=len)
        while new:
            count = max(1, _TOKENS_PER_PASS[self._model.device.type] // len(new[-1]))
            group, new = new[-count:], new[:-count]
            self._memo.update(zip(group, self._classify(group), strict=True))
        return [self._memo[ids] for ids in inputs]

    def predict(self, texts: Sequence[str]) -> list[int]:
        return [scores.index(max(scores)) for scores in self.log_probs(texts)]

    @torch.inference_mode()
    def _classify(self, inputs: Sequence[tuple[int, ...]]) -> list[list[float]]:
        ids = padded(inputs, self._pad).to(self._model.device)
        if self._model.config.model_type == "distilbert":
            logits = distilbert_logits(self._model, ids, ids != self._pad)
        else:
            logits = self._model(input_ids=ids, attention_mask=ids != self._pad).logits
        scores: list[list[float]] = logits.float().log_softmax(-1).tolist()
        return scores
