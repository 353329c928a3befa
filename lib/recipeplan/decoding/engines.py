"""The core's engines. Each runs one kind of model, and keeps its cache of keys and values."""

import math
import mmap
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache, DynamicCache, DynamicLayer, EncoderDecoderCache
from transformers.modeling_outputs import CausalLMOutputWithPast

from recipeplan.decoding.core import (
    Batch,
    Engine,
    bucket,
    decoder_start,
    padded,
    round_up,
    row_bucket,
)

# The argument and the output that hold a model's cache. transformers renamed them after 5.17.
CACHE = "cache" if "cache" in CausalLMOutputWithPast.__dataclass_fields__ else "past_key_values"
_GROWTH = 64  # columns, for beams that outgrow their room
_FULL_ENOUGH = 0.7
_CPU_PROMPT_TOKENS, _PROMPT_TOKENS = 512, 16384  # in one pass
_WAITED = -1
_COLUMNS = 32  # the cache is copied whenever it grows by so many
_SPARE = 8  # times the memory that is needed; only the pages that are written take any
_HIDDEN = -1e30
# Where plain products attend to a cache faster than the fused kernel: 1.5 to 1.8 times on an H100.
_PLAIN_ATTENTION = {("gpt2", "cuda", torch.float32)}


class _Layer(DynamicLayer):
    """transformers' own layer copies all that it holds at each token."""

    columns: Tensor  # [rows, new tokens]: where the next pass writes

    def __init__(self, room: int) -> None:
        super().__init__()
        self.buffers: list[Tensor] = []  # keys and values: [rows, heads, columns, width]
        self._room, self._used = room, 0  # columns

    def reserve(self, rows: int, columns: int) -> None:
        """Show the model so many rows and columns. As a batch drains, its memory is given back."""
        for index, old in enumerate(self.buffers):
            if not _FULL_ENOUGH * len(old) <= rows <= len(old) or old.shape[2] < columns:
                room = max(self._room, old.shape[2], round_up(columns * 5 // 4, _GROWTH))
                self.buffers[index] = zeros(old, rows, old.shape[1], room, old.shape[3])
                self.buffers[index][: len(old), :, : self._used] = old[:rows, :, : self._used]
        self._used = max(self._used, columns)
        self.keys, self.values = (buffer[:rows, :, :columns] for buffer in self.buffers)

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        index = self.columns[:, None, :, None]
        self.keys.scatter_(2, index.expand_as(keys), keys)
        self.values.scatter_(2, index.expand_as(values), values)
        return self.keys, self.values

    def get_seq_length(self) -> int:
        return 0  # each beam has its own, which the model is given as a position


def zeros(like: Tensor, *shape: int) -> Tensor:
    """A mask does not hide a stray NaN. On a CPU, a page takes no memory until it is written."""
    if like.device.type != "cpu":
        return like.new_zeros(shape)
    pages = mmap.mmap(-1, math.prod(shape) * like.itemsize, access=mmap.ACCESS_COPY)
    return torch.frombuffer(pages, dtype=like.dtype).view(shape)


class InPlaceCache(Cache):
    """A key-value cache that is written in place, at any column of any row."""

    def __init__(self, layers: int, room: int = 0) -> None:
        super().__init__(layers=[_Layer(room) for _ in range(layers)])

    def reserve(self, rows: int, columns: int, written: Tensor | None = None) -> None:
        for layer in self.layers:
            layer.reserve(rows, columns)
            layer.columns = written

    def put(self, rows: Tensor, prefilled: Cache, all_rows: int) -> None:
        """Copy another cache into the first columns of some rows."""
        for layer, source in zip(self.layers, prefilled.layers, strict=True):
            states, columns = (source.keys, source.values), source.keys.shape[2]
            layer.buffers = layer.buffers or [state[:0].clone() for state in states]
            layer.reserve(all_rows, columns)
            for buffer, state in zip(layer.buffers, states, strict=True):
                buffer[rows, :, :columns] = state

    def move(self, kept: list[int]) -> None:
        """Put the old row ``kept[i]`` in row i."""
        if moves := [(old, new) for new, old in enumerate(kept) if old != new]:
            sources, targets = torch.tensor(moves, device=self.layers[0].keys.device).T
            for layer in self.layers:
                for states in (layer.keys, layer.values):
                    states[targets] = states[sources]


def open_engine(model: Any, room: int) -> Engine:
    """Ours if the model is known to take a mask and a position for each token; else its own."""
    if isinstance(model, Engine):
        return model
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


class Causal(Engine):
    """For a model that attends to keys and values, in a cache of ours."""

    def __init__(self, model: Any, layers: int, room: int) -> None:
        self.device, self._dtype = model.device, model.dtype
        self._model, self._cache = model, InPlaceCache(layers, room)
        if (model.config.model_type, self.device.type, self._dtype) in _PLAIN_ATTENTION:
            model.set_attn_implementation("eager")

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


class OwnCache(Engine):
    """For any other model, such as a recurrent one. Each beam has a row, aligned on the right."""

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


@runtime_checkable
class StatelessModel(Protocol):
    def empty_cache(self, rows: int) -> list[Tensor]:
        """Each layer's keys and values, as [rows, heads, 1 column, width]."""

    def run(
        self, tokens: Tensor, positions: Tensor, mask: Tensor, cache: list[Tensor], wanted: range
    ) -> tuple[Tensor, list[Tensor]]:
        """The ``wanted`` tokens' logits, and all tokens' keys and values, until the next call.

        The mask is [rows, 1, tokens, columns + tokens], and is added to the attention scores.
        """


class Stateless(Engine):
    """For a model that is one function of its tokens and of a cache that we keep."""

    def __init__(self, model: StatelessModel) -> None:
        self._model, self._cache = model, model.empty_cache(0)
        self._memory = [part.flatten() for part in self._cache]  # which the cache is a view of

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        self._resize(first_row + len(prompts), max(self._columns, *map(len, prompts)))
        nothing = self._model.empty_cache(1)
        for row, prompt in enumerate(prompts, first_row):
            seen = pad(torch.ones(len(prompt), len(prompt)).tril(), (1, 0)).bool()[None]
            tokens, positions = torch.tensor([prompt]), torch.arange(len(prompt))[None]
            _, new = self._model.run(tokens, positions, _mask(seen), nothing, range(1))
            for part, states in zip(self._cache, new, strict=True):
                part[row, :, : len(prompt)] = states[0]
        return prompts

    def forward(self, batch: Batch, tokens: Tensor, columns: Tensor) -> Tensor:
        recipes, beams = tokens.shape
        self._resize(recipes, batch.seen.shape[2])
        earlier = batch.seen[:, :beams].scatter(2, columns[..., None], False)
        earlier = pad(earlier, (0, self._columns - earlier.shape[2]))
        seen = torch.cat([earlier, torch.eye(beams, dtype=torch.bool).expand(recipes, -1, -1)], 2)
        positions = batch.lengths[:, :beams]
        logits, new = self._model.run(tokens, positions, _mask(seen), self._cache, range(beams))
        rows = torch.arange(recipes)[:, None]
        for part, states in zip(self._cache, new, strict=True):
            part[rows, :, columns] = states.transpose(1, 2)
        return logits

    def retire(self, kept: list[int]) -> None:
        for index, part in enumerate(self._cache):
            for new, old in enumerate(kept):
                if new != old:
                    part[new] = part[old]
            self._cache[index] = part[: len(kept)]

    @property
    def _columns(self) -> int:
        return self._cache[0].shape[2]

    def _resize(self, rows: int, columns: int) -> None:
        """The model reads all of the cache, so that is kept narrow, and in one piece."""
        (_, heads, old, width), columns = self._cache[0].shape, round_up(columns, _COLUMNS)
        columns = old if columns <= old <= columns + _COLUMNS else columns
        size = rows * heads * columns * width
        for index, part in enumerate(self._cache):
            moves = columns != old or size > len(self._memory[index])
            kept = part[:rows, :, :columns].clone() if moves else part[:0, :, :0]
            if size > len(self._memory[index]):
                self._memory[index] = zeros(part, _SPARE * size)
            self._cache[index] = self._memory[index][:size].view(rows, heads, columns, width)
            self._cache[index][: len(kept), :, : kept.shape[2]] = kept


def _mask(seen: Tensor) -> Tensor:
    return torch.where(seen[:, None], 0, _HIDDEN)
