"""A batch of growing sequences: one pass of the language model for each token."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.cache import InPlaceCache, States, attention_layers

_PAD = -1
_RECENT_COLUMNS = 24
_PROMPT_TOKENS_PER_PASS = {"cpu": 512, "cuda": 16384}  # a CPU pays in full for padding
_SPARE_CANDIDATES = 8  # nearly always enough to replace those that are ruled out


class Candidate(NamedTuple):
    token: int
    log_prob: float


class Output(NamedTuple):
    tokens: list[int]  # without the prompt and the stop token
    truncated: bool  # it reached its length cap before a stop token


class Kept(NamedTuple):
    """A row that was set aside, and can be continued later."""

    tokens: list[int]
    states: States


class Rows:
    """The next-token probabilities of some sequences."""

    _log_probs: Tensor  # [slots, vocabulary]
    _slots: list[int]  # of each row

    @torch.inference_mode()
    def forbid(self, tokens: Sequence[Collection[int]]) -> None:
        """Give some next tokens of each row no chance. The others keep their probabilities."""
        slots = [slot for slot, some in zip(self._slots, tokens, strict=True) for _ in some]
        if slots:
            self._log_probs[slots, [token for some in tokens for token in some]] = -torch.inf

    def top(self, k: int) -> list[list[Candidate]]:
        """Each row's k likeliest next tokens, best first."""
        best = self._log_probs.topk(min(k, self._log_probs.shape[1]))
        tokens, log_probs = best.indices.tolist(), best.values.tolist()
        return [list(map(Candidate, tokens[slot], log_probs[slot])) for slot in self._slots]

    def top_allowed(self, k: int, allows: Callable[[int, int], bool]) -> list[list[Candidate]]:
        """Each row's k likeliest tokens among those that ``allows(row, token)`` accepts."""
        found = []
        for row, options in enumerate(self.top(k + _SPARE_CANDIDATES)):
            kept = list(islice((c for c in options if allows(row, c.token)), k))
            if len(kept) < k:
                kept = list(islice((c for c in self.ranked(row) if allows(row, c.token)), k))
            found.append(kept)
        return found

    def ranked(self, row: int) -> Iterator[Candidate]:
        """Every next token of one row, best first."""
        ranked = self._log_probs[self._slots[row]].sort(descending=True)
        return map(Candidate, ranked.indices.tolist(), ranked.values.tolist())

    def look_up(self, tokens: Sequence[Sequence[int]]) -> list[list[Candidate]]:
        """Some chosen next tokens of each row, with their log probabilities."""
        slots = [slot for slot, some in zip(self._slots, tokens, strict=True) for _ in some]
        log_probs = iter(self._log_probs[slots, [t for some in tokens for t in some]].tolist())
        return [[Candidate(token, next(log_probs)) for token in some] for some in tokens]


class Batch(Rows):
    """Rows can end, fork or be set aside at any token, and then cost nothing.

    This base leaves the cache to the model, and so suits any, such as a recurrent one.
    """

    _cache: Any

    def __init__(self, model: Any, prompts: Sequence[Sequence[int]]) -> None:
        self._model, self._device = model, model.device
        self._slots = list(range(len(prompts)))  # where each row sits in the cache
        self._held = _aligned(prompts, max(map(len, prompts)))  # by slot
        self._start()

    def keep(self, row: int) -> Kept:
        return Kept([token for token in self._held[self._slots[row]] if token != _PAD], ())

    def advance(self, parents: Sequence[int | Kept], tokens: Sequence[int]) -> None:
        """Make row i the old or kept row ``parents[i]`` followed by ``tokens[i]``."""
        self._slots = list(range(len(parents)))
        self._held = self._extended(parents, tokens)
        if self._cache is None or any(isinstance(parent, Kept) for parent in parents):
            self._start()
        else:
            with torch.inference_mode():
                self._cache.reorder_cache(self._tensor(parents))
            self._log_probs, self._cache = self._run(self._held, 1, self._cache)

    def _start(self) -> None:
        self._log_probs, cache = self._run(self._held, len(self._held[0]), None)
        self._cache = cache if hasattr(cache, "reorder_cache") else None

    def _extended(self, sources: Sequence[int | Kept], tokens: Sequence[int]) -> list[list[int]]:
        starts = [s.tokens if isinstance(s, Kept) else self._held[s] for s in sources]
        rows = [[*start, token] for start, token in zip(starts, tokens, strict=True)]
        return _aligned(rows, len(self._held[0]) + 1)

    @torch.inference_mode()
    def _run(self, held: list[list[int]], new: int, cache: Any) -> tuple[Tensor, Any]:
        """Feed each row's last ``new`` tokens. Gives log probabilities, [rows, vocabulary]."""
        # Positions count from each row's own first token, so left padding shifts nothing.
        padding = self._tensor([row.count(_PAD) for row in held])
        positions = torch.arange(len(held[0]), device=self._device) - padding[:, None]
        output = self._forward(
            input_ids=self._tensor([row[-new:] for row in held]).clamp(min=0),
            attention_mask=(positions >= 0).long(),
            position_ids=positions[:, -new:].clamp(min=0),
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1].float().log_softmax(-1), output.get("cache")

    def _forward(self, **inputs: Any) -> Any:
        first = inputs["cache"] is None
        return self._model(
            **self._model.prepare_inputs_for_generation(**inputs, is_first_iteration=first)
        )

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self._device)


class InPlaceBatch(Batch):
    """For attention models: the cache is allocated once, and rows seldom move in it."""

    def __init__(
        self, model: Any, prompts: Sequence[Sequence[int]], new_tokens: int, forks: int
    ) -> None:
        self._layers, longest = attention_layers(model), max(map(len, prompts))
        rows, columns = len(prompts) * forks, longest + new_tokens
        self._cache = InPlaceCache(self._layers, rows, columns, longest)
        super().__init__(model, prompts)

    def keep(self, row: int) -> Kept:
        tokens = super().keep(row).tokens
        return Kept(tokens, self._cache.take(self._slots[row], len(tokens)))

    def advance(self, parents: Sequence[int | Kept], tokens: Sequence[int]) -> None:
        sources = [p if isinstance(p, Kept) else self._slots[p] for p in parents]
        self._slots = _assign_slots(sources)
        by_slot = sorted(range(len(sources)), key=self._slots.__getitem__)
        sources = [sources[row] for row in by_slot]
        self._copy(
            [(s, slot) for slot, s in enumerate(sources) if isinstance(s, int) and s != slot]
        )
        for slot, source in enumerate(sources):
            if isinstance(source, Kept):
                self._cache.put(slot, source.states)
        self._held = self._extended(sources, [tokens[row] for row in by_slot])
        self._log_probs, _ = self._run(self._held, 1, self._cache)

    def _start(self) -> None:
        """Reads the prompts a few at a time, each group padded only to its own longest."""
        lengths = [len(row) - row.count(_PAD) for row in self._held]
        waiting = sorted(self._slots, key=lengths.__getitem__, reverse=True)
        found: dict[int, Tensor] = {}
        while waiting:
            longest = lengths[waiting[0]]
            count = max(1, _PROMPT_TOKENS_PER_PASS[self._device.type] // longest)
            group, waiting = waiting[:count], waiting[count:]
            cache = InPlaceCache(self._layers, len(group), longest)
            log_probs, _ = self._run([self._held[s][-longest:] for s in group], longest, cache)
            for row, slot in enumerate(group):
                self._cache.put(slot, cache.take(row, lengths[slot]))
                found[slot] = log_probs[row]
        self._log_probs = torch.stack([found[slot] for slot in self._slots])

    def _forward(self, **inputs: Any) -> Any:
        return self._model(**inputs)

    def _copy(self, moves: list[tuple[int, int]]) -> None:
        """Sibling beams differ only in their last few tokens, so only those need to be copied."""
        recent = max(0, len(self._held[0]) - _RECENT_COLUMNS)
        groups: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for source, target in moves:
            old = self._held[target] if target < len(self._held) else []
            groups[recent if old[:recent] == self._held[source][:recent] else 0].append(
                (source, target)
            )
        for first_column, group in groups.items():
            sources, targets = self._tensor(group).T
            self._cache.copy_rows(sources, targets, first_column)


def open_batch(
    model: Any, prompts: Sequence[Sequence[int]], new_tokens: int, forks: int = 1
) -> Batch:
    """A batch with room for ``new_tokens`` passes and ``forks`` rows for each prompt."""
    if attention_layers(model):
        return InPlaceBatch(model, prompts, new_tokens, forks)
    return Batch(model, prompts)


def _aligned(rows: Sequence[Sequence[int]], columns: int) -> list[list[int]]:
    return [[_PAD] * (columns - len(row)) + list(row) for row in rows]


def _assign_slots(sources: Sequence[int | Kept]) -> list[int]:
    """Fill slots 0 to n-1, leaving as many rows as possible where their parent was."""
    count = len(sources)
    stays = {s: row for row, s in enumerate(sources) if isinstance(s, int) and s < count}
    staying = {row: slot for slot, row in stays.items()}
    free = (slot for slot in range(count) if slot not in stays)
    return [staying[row] if row in staying else next(free) for row in range(count)]
