"""A batch for beam search, in which a prompt's beams share one row of the cache.

Sibling beams differ in a few tokens only. Their newest tokens go in side by side, and a mask shows
each its own ancestors, so that attention reads what they share once and no row is ever reordered.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache

from recipeplan.decoding.batch import Rows
from recipeplan.decoding.cache import InPlaceCache
from recipeplan.decoding.tensors import decoder_start, padded

MODEL_TYPES = ("gpt2", "llama", "bart")  # known to take such a mask, and positions that repeat
_STEPS_BETWEEN_PRUNINGS = 8


class TreeBatch(Rows):
    @torch.inference_mode()
    def __init__(
        self, model: Any, prompts: Sequence[Sequence[int]], new_tokens: int, forks: int
    ) -> None:
        self._model, self._steps, config = model, 0, model.config
        self._source: tuple[Tensor, ...] = ()  # an encoder's output, and its mask
        if config.is_encoder_decoder:
            ids, mask = self._padded(prompts)
            self._source = model.get_encoder()(input_ids=ids, attention_mask=mask)[0], mask
            prompts = [decoder_start(config)] * len(prompts)
        ids, mask = (x.flip(1) for x in self._padded([prompt[::-1] for prompt in prompts]))
        layers = config.decoder_layers if self._source else config.num_hidden_layers
        self._cache = InPlaceCache(layers, len(ids), ids.shape[1] + new_tokens * forks)
        self._cross_cache = DynamicCache()
        self._seen = mask[:, None].bool()  # [trees, beams, columns]
        self._slots = list(range(len(ids)))
        self._run(ids, mask, (mask.cumsum(1) - 1).clamp(min=0))

    @torch.inference_mode()
    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """Make row i the old row ``parents[i]`` followed by ``tokens[i]``."""
        old_slots, trees = self._tensor([self._slots[p] for p in parents]), defaultdict(list)
        for row, parent in enumerate(parents):
            trees[self._slots[parent] // self._seen.shape[1]].append(row)
        width = max(map(len, trees.values()))
        grid = [rows + rows[-1:] * (width - len(rows)) for rows in trees.values()]
        slots = {row: slot for slot, row in enumerate(row for rows in grid for row in rows)}
        self._slots, self._steps = [slots[row] for row in range(len(parents))], self._steps + 1

        seen = self._seen.flatten(0, 1)[old_slots[self._tensor(grid)]]
        if list(trees) != list(range(len(self._seen))) or not self._steps % _STEPS_BETWEEN_PRUNINGS:
            seen = self._pruned(self._tensor(list(trees)), seen)
        own = torch.eye(width, dtype=torch.bool, device=seen.device).expand(len(seen), -1, -1)
        self._seen = torch.cat([seen, own], -1)
        mask = torch.where(self._seen[:, None], 0, -torch.inf).to(self._model.dtype)
        self._run(self._tensor(tokens)[self._tensor(grid)], mask, seen.sum(-1))

    def _pruned(self, trees: Tensor, seen: Tensor) -> Tensor:
        """Drops the trees that have ended, and the tokens that no beam descends from."""
        is_alive = seen.any(1)
        columns = (~is_alive).byte().argsort(dim=1, stable=True)[:, : int(is_alive.sum(1).max())]
        self._cache.keep(trees, columns)
        if self._source:
            self._source = tuple(part[trees] for part in self._source)
            self._cross_cache.batch_select_indices(trees)
        return seen.gather(2, columns[:, None].expand(-1, seen.shape[1], -1))

    def _run(self, ids: Tensor, mask: Tensor, positions: Tensor) -> None:
        beams = self._seen.shape[1]
        if not self._source:
            inputs = {"attention_mask": mask, "position_ids": positions, "logits_to_keep": beams}
            logits = self._model(input_ids=ids, cache=self._cache, use_cache=True, **inputs).logits
        else:
            # BART takes no positions: it would number the beams as if one followed another.
            with self._model.get_decoder().embed_positions.register_forward_pre_hook(
                lambda _, args, named: (args, named | {"position_ids": positions[0]}),
                with_kwargs=True,
            ):
                logits = self._model(
                    encoder_outputs=self._source[:1],
                    attention_mask=self._source[1],
                    decoder_input_ids=ids,
                    decoder_attention_mask=mask,
                    cache=EncoderDecoderCache(self._cache, self._cross_cache),
                    use_cache=True,
                ).logits
        self._log_probs = logits[:, -beams:].flatten(0, 1).float().log_softmax(-1)

    def _padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        ids, mask = padded(rows, 0), padded([[1] * len(row) for row in rows], 0)
        return ids.to(self._model.device), mask.to(self._model.device)

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self._model.device)
