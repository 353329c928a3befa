"""The stage classifier, which reads whole or partial instructions, and a user's scorer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers.pre_tokenizers import BertPreTokenizer
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModelForSequenceClassification

from recipeplan.decoding.layout import plain_tokenizer
from recipeplan.decoding.rules import Array, Guide
from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import check_schema, load_trained
from recipeplan.models.packing import has_fast_bfloat16, linear, pack_linear_layers, release_file
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.devices import FLOAT32, Placement

MAX_TOKENS = 48  # the main verb comes early, so the rest of a longer instruction is not read
_MEMO_SIZE, _RECENT_TEXTS = 200_000, 16_384
_CPU_TOKENS, GPU_TOKENS = 768, 65536  # in one pass; a CPU's activations should stay in its cache
# In log odds: three times the most that bfloat16 was out by, which was 0.131 with the study's
# classifier on 5,000 starts of validation steps.
_SLACK = 0.4

_DEEPEST = 200  # characters; a text of many more words would overflow Python's stack
_ID, _ID_BYTES = np.int32, 4

Logits = Callable[[Array, Array], Tensor]  # from padded ids, and the mask of the real ones
# Each architecture's names for a layer's parts: query, key, value and output; then the rest.
_PARTS = {
    "distilbert": "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
    "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
    "bert": "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
}
_TEXT_BUCKET, _TOKEN_BUCKET = 4, 16

_LEAST = 1e-30  # if every candidate is ruled out, the generator still decides


class InstructionEncoder:
    def __init__(self, tokenizer: Any) -> None:
        plain = plain_tokenizer(tokenizer, MAX_TOKENS)

        def whole(text: str) -> bytes:
            return np.array(plain.encode(text.lower()).ids, _ID).tobytes()

        start, self._end = whole("")[:_ID_BYTES], whole("")[_ID_BYTES:]
        # BERT's tokenizer reads each word alone, and the same few words come again and again.
        is_bert = isinstance(plain.pre_tokenizer, BertPreTokenizer)
        self._whole = None if is_bert and len(self._end) == _ID_BYTES else whole
        self._word = word = lru_cache(_MEMO_SIZE)(lambda text: whole(text)[_ID_BYTES:-_ID_BYTES])

        @lru_cache(_RECENT_TEXTS)
        def head(text: str) -> bytes:
            """A recipe's candidates share all but their last word, and grow a word at a time."""
            first, space, last = text.rpartition(" ")
            if space and len(text) < _DEEPEST:
                return head(first) + word(last)
            return start + b"".join(map(word, text.split(" ")))

        self._head = head

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        return [np.frombuffer(ids, _ID).tolist() for ids in self.as_bytes(texts)]

    def as_bytes(self, texts: Sequence[str]) -> list[bytes]:
        """Each text's ids. Python joins, hashes and pads bytes many times faster than lists."""
        if self._whole:
            return list(map(self._whole, texts))
        head, word, end, most = self._head, self._word, self._end, _ID_BYTES * (MAX_TOKENS - 1)
        parts = (text.rpartition(" ") for text in texts)
        return [(head(first) + word(last))[:most] + end for first, _, last in parts]


class _Memo:
    """Log probabilities by input, since steps often start alike. They stay on the device."""

    def __init__(self, logits: Logits, model: Any, pass_tokens: int) -> None:
        self._logits, self._pass_tokens = logits, pass_tokens
        self._found = torch.empty(0, model.config.num_labels, device=model.device)
        self._rows, self._used = dict[bytes, int](), 0

    @torch.inference_mode()
    def __call__(self, inputs: list[bytes]) -> Tensor:
        if self._used + len(inputs) > len(self._found):  # it is full, and starts again
            self._found = self._found.new_empty(_MEMO_SIZE + len(inputs), self._found.shape[1])
            self._rows, self._used = {}, 0
        # Each input is offered a row, and takes it if it is new. That is one look in the table.
        first, self._used = self._used, self._used + len(inputs)
        rows = np.fromiter(map(self._rows.setdefault, inputs, count(first)), int)
        new = np.flatnonzero(rows == np.arange(first, self._used))
        try:
            self._read(list(map(inputs.__getitem__, new.tolist())), rows[new])
        except BaseException:  # such as a full GPU, which decoding outlives
            self._rows = {}
            raise
        return self._found[torch.from_numpy(rows)]

    def _read(self, inputs: list[bytes], rows: Array) -> None:
        """Inputs of like length share a pass."""
        lengths = np.fromiter(map(len, inputs), int) // _ID_BYTES
        padded = np.array(inputs, f"S{_ID_BYTES * MAX_TOKENS}").view(_ID).reshape(-1, MAX_TOKENS)
        waiting = lengths.argsort(kind="stable")
        while len(waiting):
            longest = lengths[waiting[-1]]
            size = max(1, self._pass_tokens // longest)
            group, waiting = waiting[-size:], waiting[:-size]
            # Each new number of rows costs a CPU a new kernel, so rows of one token round it up.
            spare = -len(group) % _TEXT_BUCKET
            ids = padded[np.append(group, group[:1].repeat(spare)), :longest]
            mask = np.arange(longest) < np.append(lengths[group], np.ones(spare, int))[:, None]
            logits = self._logits(ids, mask)[: len(group)]
            self._found[torch.from_numpy(rows[group])] = logits.float().log_softmax(-1)


class StageClassifier(Guide):
    def __init__(self, model: Any, tokenizer: Any, pass_tokens: int | None = None) -> None:
        self._encode = InstructionEncoder(tokenizer).as_bytes
        pass_tokens = pass_tokens or (_CPU_TOKENS if model.device.type == "cpu" else GPU_TOKENS)
        is_known = UnpaddedClassifier.suits(model.config)
        self._rough = None
        if is_known and has_fast_bfloat16(model):
            self._rough = _Memo(UnpaddedClassifier(model, torch.bfloat16), model, pass_tokens)
        logits = UnpaddedClassifier(model) if is_known else _padding(model, tokenizer)
        self._exact = _Memo(logits, model, pass_tokens)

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
        if not self._rough:
            return super().bounds(steps, stages)
        found = self._rough(self._encode(steps))[range(len(steps)), stages]
        slack = _SLACK * (-found).clamp(1e-4, 1)
        return found - slack, (found + slack).clamp(max=0)

    def predict(self, texts: Sequence[str]) -> list[int]:
        stages: list[int] = self.log_probs(texts).argmax(1).tolist()
        return stages


def _padding(model: Any, tokenizer: Any) -> Logits:
    pack_linear_layers(model)

    def logits(ids: Array, mask: Array) -> Any:
        inputs = {"input_ids": np.where(mask, ids, tokenizer.pad_token_id), "attention_mask": mask}
        return model(**{k: torch.tensor(v).to(model.device) for k, v in inputs.items()}).logits

    return logits


class _Block(NamedTuple):
    query: nn.Module
    key: nn.Module
    value: nn.Module
    output: nn.Module
    first_norm: nn.Module
    widen: nn.Module  # with the GELU
    narrow: nn.Module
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
            _block(layer, _PARTS[model.config.model_type], self._dtype) for layer in layers
        ]
        norms = (part for layer in self._layers for part in (layer.first_norm, layer.second_norm))
        release_file(nn.ModuleList([self._embed, self._head, *norms]))

    @staticmethod
    def suits(config: Any) -> bool:
        activation = getattr(config, "activation", None) or getattr(config, "hidden_act", None)
        return config.model_type in _PARTS and activation == "gelu"

    def __call__(self, padded: Array, is_real: Array) -> Tensor:
        # The host finds the real tokens, so a GPU need not wait. Their number is rounded up too.
        found = np.flatnonzero(is_real)
        found = np.concatenate([found, np.zeros(-len(found) % _TOKEN_BUCKET, int)])
        ids, mask, real = (torch.from_numpy(x).to(self._device) for x in (padded, is_real, found))
        places = mask.flatten().cumsum(0).view_as(mask) - 1
        hidden = self._embed(ids).flatten(0, 1)[real]  # [real tokens, width]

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
        logits: Tensor = self._head(hidden)
        return logits


def _block(module: nn.Module, names: str, dtype: torch.dtype) -> _Block:
    def part(field: str, name: str) -> Any:
        found: Any = module.get_submodule(name)
        return found if "norm" in field else linear(found, field == "widen", dtype)

    return _Block(*map(part, _Block._fields, names.split()))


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
