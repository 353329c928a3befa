"""The core's engines for models that attend to keys and values, in a cache of ours."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache, DynamicLayer, EncoderDecoderCache

from recipeplan.decoding.cache import CACHE, InPlaceCache
from recipeplan.decoding.core import Batch, Engine
from recipeplan.decoding.own_cache import OwnCache, OwnEncodedCache
from recipeplan.decoding.stateless import Stateless, StatelessModel
from recipeplan.decoding.tensors import bucket, decoder_start, padded, row_bucket

_CPU_PROMPT_TOKENS, _PROMPT_TOKENS = 512, 16384  # in one pass


def open_engine(model: Any, room: int) -> Engine:
    """Ours if the model is known to take a mask and a position for each token; else its own."""
    if isinstance(model, StatelessModel):
        return Stateless(model)
    config = model.config
    if config.is_encoder_decoder:
        return Bart(model, room) if config.model_type == "bart" else OwnEncodedCache(model)
    is_plain = model.is_backend_compatible() and not getattr(model, "_is_stateful", False)
    layers = DynamicCache(config=config).layers if is_plain else []
    if layers and all(type(layer) is DynamicLayer for layer in layers):
        return Causal(model, len(layers), room)
    return OwnCache(model)


class Causal:
    refills = True

    def __init__(self, model: Any, layers: int, room: int) -> None:
        self.device, self._dtype = model.device, model.dtype
        self._model, self._cache = model, InPlaceCache(layers, room)

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        all_rows = row_bucket(first_row + len(prompts), self.device)
        for group, ids in self._groups(prompts):
            cache = DynamicCache()  # padding follows the text, so no mask is needed
            self._model.base_model(input_ids=ids, use_cache=True, **{CACHE: cache})
            self._cache.put(first_row + ids.new_tensor(group), cache, all_rows)
        return prompts

    def forward(self, batch: Batch, tokens: Tensor, columns: Tensor) -> Tensor:
        (recipes, beams), rows = tokens.shape, row_bucket(len(tokens), self.device)
        mask = torch.where(batch.seen[:, None, :beams], 0, -torch.inf).to(self._dtype)
        mask, tokens, positions, columns = (
            _with_rows(part, rows) for part in (mask, tokens, batch.lengths[:, :beams], columns)
        )
        self._cache.reserve(rows, mask.shape[3], columns)
        return self._logits(tokens, positions, mask)[:recipes]

    def reorder(self, parents: Tensor) -> None:
        """The batch's mask has done it."""

    def retire(self, kept: list[int]) -> None:
        self._cache.move(kept)

    def _logits(self, tokens: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        inputs = {"attention_mask": mask, "position_ids": positions, CACHE: self._cache}
        logits: Tensor = self._model(input_ids=tokens, use_cache=True, **inputs).logits
        return logits

    def _groups(self, prompts: Sequence[list[int]]) -> Iterator[tuple[list[int], Tensor]]:
        """Prompts of like length, a pass's worth at a time: their places, and their ids."""
        budget = _CPU_PROMPT_TOKENS if self.device.type == "cpu" else _PROMPT_TOKENS
        context = getattr(self._model.config, "max_position_embeddings", budget)
        waiting = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
        while waiting:
            longest = len(prompts[waiting[0]])
            width = max(longest, min(context, bucket(longest, self.device)))
            count = max(1, budget // width)
            group, waiting = waiting[:count], waiting[count:]
            yield group, padded([prompts[index] for index in group], 0, width).to(self.device)


class Bart(Causal):
    """A prompt is a source. Its beams share one copy of what the encoder made of it."""

    def __init__(self, model: Any, room: int) -> None:
        super().__init__(model, model.config.decoder_layers, room)
        self._cross = InPlaceCache(model.config.decoder_layers)
        self._source_lengths: list[int] = []
        self._source_mask = torch.empty(0)

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        start = decoder_start(self._model.config)
        all_rows = row_bucket(first_row + len(prompts), self.device)
        for group, ids in self._groups(prompts):
            caches, rows = (DynamicCache(), DynamicCache()), first_row + ids.new_tensor(group)
            self._model.base_model(
                input_ids=ids,
                attention_mask=self._mask([len(prompts[i]) for i in group], ids.shape[1]),
                decoder_input_ids=ids.new_tensor([start] * len(ids)),
                use_cache=True,
                **{CACHE: EncoderDecoderCache(*caches)},
            )
            self._cache.put(rows, caches[0], all_rows)
            self._cross.put(rows, caches[1], all_rows)
        self._show([*self._source_lengths, *map(len, prompts)])
        return [start] * len(prompts)

    def retire(self, kept: list[int]) -> None:
        super().retire(kept)
        self._cross.move(kept)
        self._show([self._source_lengths[row] for row in kept])

    def _show(self, lengths: list[int]) -> None:
        self._source_lengths = lengths
        if lengths:
            rows, width = row_bucket(len(lengths), self.device), bucket(max(lengths), self.device)
            self._source_mask = self._mask(lengths + [1] * (rows - len(lengths)), width)
            self._cross.reserve(rows, width)

    def _mask(self, lengths: list[int], width: int) -> Tensor:
        is_text = torch.arange(width) < torch.tensor(lengths)[:, None, None, None]
        return torch.where(is_text, 0, -torch.inf).to(self.device, self._dtype)

    def _logits(self, tokens: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        cache = EncoderDecoderCache(self._cache, self._cross)
        cache.is_updated = dict.fromkeys(range(len(self._cross.layers)), True)
        # BART takes no positions: it would number the beams as if one followed another.
        with self._model.get_decoder().embed_positions.register_forward_hook(
            lambda table, *_: table.weight[positions + table.offset]
        ):
            logits: Tensor = self._model(
                encoder_outputs=(self._source_mask[:, 0].mT,),  # not read: its keys are cached
                attention_mask=self._source_mask,
                decoder_input_ids=tokens,
                decoder_attention_mask=mask,
                use_cache=True,
                **{CACHE: cache},
            ).logits
        return logits


def _with_rows(tensor: Tensor, rows: int) -> Tensor:
    """Filled out with rows of zeros, which write only to rows of the cache that no recipe has."""
    spare = rows - len(tensor)
    return pad(tensor, (0, 0) * (tensor.dim() - 1) + (0, spare)) if spare else tensor
