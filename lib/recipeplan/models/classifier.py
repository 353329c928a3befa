"""The stage classifier, which reads whole or partial instructions, and the guides made of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tokenizers.pre_tokenizers import BertPreTokenizer
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AutoModelForSequenceClassification

from recipeplan.decoding.core import padded
from recipeplan.decoding.rules import Guide
from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import load_trained, plain_tokenizer
from recipeplan.models.model_card import check_schema
from recipeplan.models.packing import has_fast_bfloat16, linear, pack_linear_layers, release_file
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.devices import FLOAT32, Placement

MAX_TOKENS = 48  # the main verb comes early, so the rest of a longer instruction is not read
_MEMO_SIZE = 200_000
_CPU_TOKENS, _TOKENS = 768, 65536  # in one pass; a CPU's activations should stay in its cache
_SLACK = 0.15  # in log odds; bfloat16 was out by 0.09 at most, on 5,000 starts of steps

Logits = Callable[[Sequence[Sequence[int]]], Tensor]
# Each architecture's names for a layer's parts: query, key, value and output; then the rest.
_PARTS = {
    "distilbert": "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
    "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
    "bert": "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
}
_TEXT_BUCKET, _TOKEN_BUCKET = 4, 16

Function = Callable[[Tensor], Tensor]
_LEAST = 1e-30  # if every candidate is ruled out, the generator still decides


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


class StageClassifier(Guide):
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

    def log_probs(self, steps: Sequence[str]) -> Tensor:
        """[steps, stages], on the device."""
        return self._exact(self._encode(steps))

    def bounds(self, steps: list[str], stages: list[int]) -> tuple[Tensor, Tensor]:
        """Around `score`, in about half its time on a CPU that is quick in bfloat16."""
        found = (self._rough or self._exact)(self._encode(steps))[range(len(steps)), stages]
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


class _Layer(NamedTuple):
    query: Function
    key: Function
    value: Function
    output: Function
    first_norm: nn.Module
    widen: Function  # with the GELU
    narrow: Function
    second_norm: nn.Module


class UnpaddedClassifier:
    """BERT's and DistilBERT's logits, without the work that cannot change them.

    Only attention sees padding. The last layer computes only the token that the head reads.
    """

    def __init__(self, model: Any, products: torch.dtype | None = None) -> None:
        """The layers' products can be in a coarser type than the model's own."""
        base, self._heads = model.base_model, model.config.num_attention_heads
        self._embed, self._device = base.embeddings, model.device
        self._dtype = products or model.dtype
        if model.config.model_type == "bert":
            layers, head = base.encoder.layer, [base.pooler.dense, nn.Tanh()]
        else:
            layers, head = base.transformer.layer, [model.pre_classifier, nn.ReLU()]
        self._head = nn.Sequential(*head, model.classifier)
        self._layers = [
            _layer(layer, _PARTS[model.config.model_type], self._dtype) for layer in layers
        ]
        norms = (part for layer in self._layers for part in (layer.first_norm, layer.second_norm))
        release_file(nn.ModuleList([self._embed, self._head, *norms]))

    @staticmethod
    def suits(config: Any) -> bool:
        activation = getattr(config, "activation", None) or getattr(config, "hidden_act", None)
        return config.model_type in _PARTS and activation == "gelu"

    def __call__(self, inputs: Sequence[Sequence[int]]) -> Tensor:
        # The indices are worked out on the host, so a GPU need not wait. Both kinds of rows are
        # rounded up, since each new number of them costs a CPU a new kernel.
        ids = padded([*inputs, *[inputs[0][:1]] * (-len(inputs) % _TEXT_BUCKET)], -1)
        mask = ids >= 0
        real, places = mask.flatten().nonzero()[:, 0], mask.flatten().cumsum(0).view_as(mask) - 1
        real = pad(real, (0, -len(real) % _TOKEN_BUCKET))
        ids, mask, real, places = (x.to(self._device) for x in (ids, mask, real, places))
        hidden = self._embed(ids.clamp(min=0)).flatten(0, 1)[real]  # [real tokens, width]

        def by_head(values: Tensor) -> Tensor:
            spread = values.index_select(0, places.flatten()).to(hidden.dtype)
            return spread.view(*places.shape, self._heads, -1).transpose(1, 2)

        for layer in self._layers:
            read = hidden.to(self._dtype)
            keys, values = by_head(layer.key(read)), by_head(layer.value(read))
            if is_last := layer is self._layers[-1]:
                hidden, read = hidden[places[:, 0]], read[places[:, 0]]
                queries = layer.query(read).to(hidden.dtype).view(len(read), self._heads, 1, -1)
            else:
                queries = by_head(layer.query(read))
            mixed = scaled_dot_product_attention(queries, keys, values, mask[:, None, None])
            mixed = mixed.transpose(1, 2).reshape(-1, hidden.shape[1])
            mixed = mixed if is_last else mixed.index_select(0, real)
            hidden = layer.first_norm(hidden.add_(layer.output(mixed.to(self._dtype))))
            wide = layer.widen(hidden.to(self._dtype))
            hidden = layer.second_norm(hidden.add_(layer.narrow(wide)))
        logits: Tensor = self._head(hidden[: len(inputs)])
        return logits


def _layer(module: nn.Module, names: str, dtype: torch.dtype) -> _Layer:
    parts: dict[str, Any] = dict(
        zip(_Layer._fields, map(module.get_submodule, names.split()), strict=True)
    )
    return _Layer(
        *(
            part if "norm" in name else linear(part, name == "widen", dtype)
            for name, part in parts.items()
        )
    )


@dataclass
class FastGuide(Guide):
    """A distilled model answers for all but a step's first word, on which guidance turns most.

    Steps open alike, so the classifier nearly always has that word in its memo.
    """

    classifier: StageClassifier
    distilled: StageClassifier

    def log_probs(self, steps: list[str]) -> Tensor:
        rows = self.distilled.log_probs(steps).clone()
        if openings := [index for index, step in enumerate(steps) if " " not in step]:
            rows[openings] = self.classifier.log_probs([steps[index] for index in openings])
        return rows


@dataclass
class ScorerGuide(Guide):
    """A user's function. Each answer is checked, since pruning is only exact for probabilities."""

    scorer: Callable[[list[str], list[str]], Sequence[float]]
    schema: Schema

    def log_probs(self, steps: list[str]) -> Tensor:
        stages = range(len(self.schema.names))
        return torch.tensor([self.score(steps, [stage] * len(steps)) for stage in stages]).T

    def score(self, steps: list[str], stages: list[int]) -> list[float]:
        answer = self.scorer(steps, self.schema.named(stages))
        try:
            values = [float(value) for value in answer]
        except (TypeError, ValueError) as error:
            raise RecipeplanError(f"the scorer must give one number a step: {error}") from error
        if len(values) != len(steps):
            raise RecipeplanError(f"the scorer gave {len(values)} values for {len(steps)} steps")
        for text, value in zip(steps, values, strict=True):
            if not 0 <= value <= 1:
                raise RecipeplanError(
                    f"the scorer gave {value} for {text!r}; it must give a probability, 0 to 1"
                )
        return [math.log(max(value, _LEAST)) for value in values]
