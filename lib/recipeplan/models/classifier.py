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
from recipeplan.models.packing import has_fast_bfloat16, pack_linear_layers
from recipeplan.models.tokens import plain_tokenizer
from recipeplan.models.unpadded import UnpaddedClassifier
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.devices import FLOAT32, Placement

MAX_TOKENS = 48  # the main verb comes early, so the rest of a longer instruction is not read
_MEMO_SIZE = 200_000
_CPU_TOKENS, _TOKENS = 768, 65536  # in one pass; a CPU's activations should stay in its cache
_SLACK = 0.15  # in log odds; bfloat16 was out by 0.09 at most, on 5,000 starts of steps

Logits = Callable[[Sequence[Sequence[int]]], Tensor]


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


class _Memo:
    """Log probabilities by input, since steps often start alike. They stay on the device."""

    def __init__(self, logits: Logits, model: Any) -> None:
        self._logits, self._rows = logits, dict[tuple[int, ...], int]()
        self._found = torch.empty(0, model.config.num_labels, device=model.device)
        self._tokens = _CPU_TOKENS if model.device.type == "cpu" else _TOKENS

    @torch.inference_mode()
    def __call__(self, encoded: list[list[int]]) -> Tensor:
        if len(self._rows) > _MEMO_SIZE:
            self._rows, self._found = {}, self._found[:0]
        inputs = list(map(tuple, encoded))
        new = sorted(dict.fromkeys(ids for ids in inputs if ids not in self._rows), key=len)
        while new:
            count = max(1, self._tokens // len(new[-1]))
            group, new = new[-count:], new[:-count]
            self._found = torch.cat([self._found, self._logits(group).float().log_softmax(-1)])
            self._rows.update(zip(group, range(len(self._rows), len(self._found)), strict=True))
        return self._found[[self._rows[ids] for ids in inputs]]


class StageClassifier:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._encode = InstructionEncoder(tokenizer)
        is_known = UnpaddedClassifier.suits(model.config)
        self._rough = None
        if is_known and has_fast_bfloat16(model):
            self._rough = _Memo(UnpaddedClassifier(model, torch.bfloat16), model)
        self._exact = _Memo(
            UnpaddedClassifier(model) if is_known else _padding(model, tokenizer), model
        )

    @classmethod
    def load(
        cls, source: str | Path, schema: Schema, placement: Placement = FLOAT32
    ) -> "StageClassifier":
        check_schema(Path(source), schema)
        kind, stages = AutoModelForSequenceClassification, len(schema.names)
        return cls(*load_trained(kind, source, placement, num_labels=stages))

    def log_probs(self, texts: Sequence[str]) -> Tensor:
        """[texts, stages], on the device."""
        return self._exact(self._encode(texts))

    def bounds(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Around `log_probs`, in about half its time on a CPU that is quick in bfloat16."""
        found = (self._rough or self._exact)(self._encode(texts))
        slack = _SLACK * (-found).clamp(1e-4, 1) if self._rough else 0
        return found - slack, (found + slack).clamp(max=0)

    def predict(self, texts: Sequence[str]) -> list[int]:
        stages: list[int] = self.log_probs(texts).argmax(1).tolist()
        return stages


def _padding(model: Any, tokenizer: Any) -> Logits:
    pack_linear_layers(model)

    def logits(inputs: Sequence[Sequence[int]]) -> Any:
        ids = padded(inputs, tokenizer.pad_token_id).to(model.device)
        return model(input_ids=ids, attention_mask=ids != tokenizer.pad_token_id).logits

    return logits
