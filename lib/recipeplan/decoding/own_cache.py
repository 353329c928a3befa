"""The core's engines for any other model, such as a recurrent one. It keeps its own cache."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from recipeplan.decoding.cache import CACHE
from recipeplan.decoding.core import Batch
from recipeplan.decoding.tensors import decoder_start, padded

_WAITED = -1


class OwnCache:
    """Each beam has a row of the cache. The rows are aligned on the right."""

    refills = False

    def __init__(self, model: Any) -> None:
        self._model, self.device = model, model.device
        self._cache: Any = None
        self._width = 0
        self._rows = torch.empty(0)  # [recipes, beams]

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        self._cache = None
        return prompts

    def forward(self, batch: Batch, tokens: Tensor, columns: Tensor) -> Tensor:
        logits = self._logits(batch, tokens)[:, -1].unflatten(0, tokens.shape)
        rows = torch.arange(tokens.numel(), device=self.device).view(tokens.shape)
        self._rows = pad(rows, (0, batch.lengths.shape[1] - tokens.shape[1]), value=_WAITED)
        return logits

    def reorder(self, parents: Tensor) -> None:
        self._rows = self._rows.gather(1, parents)

    def retire(self, kept: list[int]) -> None:
        self._rows = self._rows[kept]

    def _logits(self, batch: Batch, tokens: Tensor) -> Tensor:
        beams = tokens.shape[1]
        last = batch.lengths[:, :beams].reshape(-1, 1)
        if hasattr(self._cache, "reorder_cache") and _WAITED not in self._rows[:, :beams]:
            self._cache.reorder_cache(self._rows[:, :beams].flatten())
            self._width, new = self._width + 1, 1
        else:  # read every text from its start
            self._cache, self._width = None, (new := int(last.max()) + 1)
        positions = last + torch.arange(1 - self._width, 1, device=self.device)
        read = positions[:, -new:].clamp(min=0)
        inputs = self._model.prepare_inputs_for_generation(
            input_ids=batch.tokens[:, :beams].flatten(0, 1).gather(1, read),
            attention_mask=(positions >= 0).long(),
            position_ids=read,
            use_cache=True,
            logits_to_keep=1,
            is_first_iteration=self._cache is None,
            **{CACHE: self._cache},
        )
        output = self._model(**inputs)
        self._cache = output.get(CACHE)
        logits: Tensor = output.logits
        return logits


class OwnEncodedCache(OwnCache):
    """For an encoder-decoder, which reads each source once."""

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        ids = padded(prompts, self._model.config.pad_token_id).to(self.device)
        self._mask = padded([[1] * len(source) for source in prompts], 0).to(self.device)
        self._memory = self._model.get_encoder()(input_ids=ids, attention_mask=self._mask)[0]
        self._cache, self._shape = None, (len(prompts), 1)
        self._start = decoder_start(self._model.config)
        return [self._start] * len(prompts)

    def _logits(self, batch: Batch, tokens: Tensor) -> Tensor:
        ids = tokens.reshape(-1, 1)
        if self._cache is None:
            ids = tokens.new_tensor([self._start] * len(ids))
        elif tokens.shape == self._shape:  # nearly always; each row keeps its source
            own = getattr(self._cache, "self_attention_cache", self._cache)
            own.reorder_cache(self._rows.flatten())
        else:
            rows, self._shape = self._rows.flatten(), (len(tokens), tokens.shape[1])
            self._memory, self._mask = self._memory[rows], self._mask[rows]
            self._cache.reorder_cache(rows)
        output = self._model(
            encoder_outputs=(self._memory,),
            attention_mask=self._mask,
            decoder_input_ids=ids,
            use_cache=True,
            **{CACHE: self._cache},
        )
        self._cache = output[CACHE]
        logits: Tensor = output.logits
        return logits
