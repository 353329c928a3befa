"""A batch of growing targets for an encoder-decoder, which reads each source once."""

from collections.abc import Sequence
from typing import Any

import torch

from recipeplan.decoding.batch import Rows
from recipeplan.decoding.tensors import decoder_start, padded


class EncodedBatch(Rows):
    @torch.inference_mode()
    def __init__(self, model: Any, sources: Sequence[Sequence[int]]) -> None:
        self._model = model
        self._cache: Any = None
        ids = padded(sources, model.config.pad_token_id).to(model.device)
        self._mask = padded([[1] * len(source) for source in sources], 0).to(model.device)
        self._memory = model.get_encoder()(input_ids=ids, attention_mask=self._mask)[0]
        self._sources = list(range(len(sources)))  # of each row
        self._run([decoder_start(model.config)] * len(sources))

    @torch.inference_mode()
    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """Make row i the old row ``parents[i]`` followed by ``tokens[i]``."""
        rows, cache = torch.tensor(parents, device=self._model.device), self._cache
        sources = [self._sources[parent] for parent in parents]
        if sources == self._sources:  # nearly always, so what was read from them stays put
            cache = getattr(cache, "self_attention_cache", cache)
        else:
            self._sources, self._memory, self._mask = sources, self._memory[rows], self._mask[rows]
        cache.reorder_cache(rows)
        self._run([[token] for token in tokens])

    def _run(self, tokens: list[list[int]]) -> None:
        output = self._model(
            encoder_outputs=(self._memory,),
            attention_mask=self._mask,
            decoder_input_ids=torch.tensor(tokens, device=self._model.device),
            cache=self._cache,
            use_cache=True,
        )
        self._cache = output.cache
        self._log_probs = output.logits[:, -1].float().log_softmax(-1)
        self._slots = list(range(len(tokens)))
