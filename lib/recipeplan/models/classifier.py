"""The stage classifier, which reads whole or partial instructions."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from tokenizers.pre_tokenizers import BertPreTokenizer
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from recipeplan.decoding.tensors import padded
from recipeplan.models.loading import load_trained
from recipeplan.models.model_card import check_schema
from recipeplan.models.packing import pack_linear_layers
from recipeplan.models.tokens import plain_tokenizer
from recipeplan.models.unpadded import UnpaddedClassifier
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.devices import FLOAT32, Placement

MAX_TOKENS = 48  # the main verb comes early, so the rest of a longer instruction is not read
_MEMO_SIZE = 200_000
_CPU_TOKENS, _TOKENS = 768, 65536  # in one pass; a CPU's activations should stay in its cache


class InstructionEncoder:
    def __init__(self, tokenizer: Any) -> None:
        self._plain = plain_tokenizer(tokenizer)
        self._plain.enable_truncation(MAX_TOKENS)
        ends = self._plain.encode("").ids
        # BERT's tokenizer reads each word alone, and the same few words come again and again.
        self._by_word = isinstance(self._plain.pre_tokenizer, BertPreTokenizer) and len(ends) == 2
        self._start, self._end = ends[:1], ends[1:]
        self._word = lru_cache(_MEMO_SIZE)(lambda word: self._plain.encode(word).ids[1:-1])

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        if not self._by_word:
            return [self._plain.encode(text.lower()).ids for text in texts]
        pieces = (chain.from_iterable(map(self._word, t.lower().split(" "))) for t in texts)
        return [[*self._start, *islice(ids, MAX_TOKENS - 2), *self._end] for ids in pieces]


class StageClassifier:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._encode, self._device = InstructionEncoder(tokenizer), model.device
        is_known = UnpaddedClassifier.suits(model.config)
        self._logits = UnpaddedClassifier(model) if is_known else _padding(model, tokenizer)
        self._memo: dict[tuple[int, ...], int] = {}  # steps often start alike; a row of `_found`
        self._found = torch.empty(0, model.config.num_labels, device=model.device)

    @classmethod
    def load(
        cls, source: str | Path, schema: Schema, placement: Placement = FLOAT32
    ) -> "StageClassifier":
        check_schema(Path(source), schema)
        kind, stages = AutoModelForSequenceClassification, len(schema.names)
        return cls(*load_trained(kind, source, placement, num_labels=stages))

    @torch.inference_mode()
    def log_probs(self, texts: Sequence[str]) -> Tensor:
        """[texts, stages]. They stay on the device, and so does the memo."""
        if len(self._memo) > _MEMO_SIZE:
            self._memo, self._found = {}, self._found[:0]
        inputs = list(map(tuple, self._encode(texts)))
        new = sorted(dict.fromkeys(ids for ids in inputs if ids not in self._memo), key=len)
        while new:
            count = max(1, (_CPU_TOKENS if self._device.type == "cpu" else _TOKENS) // len(new[-1]))
            group, new = new[-count:], new[:-count]
            self._found = torch.cat([self._found, self._logits(group).float().log_softmax(-1)])
            self._memo.update(zip(group, range(len(self._memo), len(self._found)), strict=True))
        return self._found[[self._memo[ids] for ids in inputs]]

    def predict(self, texts: Sequence[str]) -> list[int]:
        stages: list[int] = self.log_probs(texts).argmax(1).tolist()
        return stages


def _padding(model: Any, tokenizer: Any) -> Callable[[Sequence[Sequence[int]]], Tensor]:
    pack_linear_layers(model)

    def logits(inputs: Sequence[Sequence[int]]) -> Any:
        ids = padded(inputs, tokenizer.pad_token_id).to(model.device)
        return model(input_ids=ids, attention_mask=ids != tokenizer.pad_token_id).logits

    return logits
