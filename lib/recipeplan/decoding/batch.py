"""A batch of growing sequences: one pass of the language model for each token."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.cache import InPlaceCache

_PAD = -1
_RECENT_COLUMNS = 24
_SPARE_CANDIDATES = 8  # nearly always enough to replace those that are ruled out


class Candidate(NamedTuple):
    token: int
    log_prob: float


class Output(NamedTuple):
    tokens: list[int]  # without the prompt and the stop token
    truncated: bool  # it reached its length cap before a stop token


class Batch:
    """Rows can end or fork at any token. Ended rows cost nothing from then on."""

    def __init__(
        self, model: Any, prompts: Sequence[Sequence[int]], new_tokens: int, forks: int = 1
    ) -> None:
        self._model, self._device = model, model.device
        self._columns = max(map(len, prompts))
        rows, columns = len(prompts) * forks, self._columns + new_tokens
        self._cache = InPlaceCache(model.config.num_hidden_layers, rows, columns)
        self._slots = list(range(len(prompts)))  # where each row sits in the cache
        self._held = [[_PAD] * (self._columns - len(p)) + list(p) for p in prompts]  # by slot
        self._run(self._held)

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
                ranked = self._log_probs[self._slots[row]].sort(descending=True)
                every = map(Candidate, ranked.indices.tolist(), ranked.values.tolist())
                kept = list(islice((c for c in every if allows(row, c.token)), k))
            found.append(kept)
        return found

    def look_up(self, tokens: Sequence[Sequence[int]]) -> list[list[Candidate]]:
        """Some chosen next tokens of each row, with their log probabilities."""
        slots = [slot for slot, some in zip(self._slots, tokens, strict=True) for _ in some]
        log_probs = iter(self._log_probs[slots, [t for some in tokens for t in some]].tolist())
        return [[Candidate(token, next(log_probs)) for token in some] for some in tokens]

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """Make row i the old row ``parents[i]`` followed by ``tokens[i]``."""
        sources = [self._slots[parent] for parent in parents]
        self._slots = _assign_slots(sources)
        by_slot = sorted(range(len(sources)), key=self._slots.__getitem__)
        self._copy(
            [(sources[row], slot) for slot, row in enumerate(by_slot) if sources[row] != slot]
        )
        self._held = [[*self._held[sources[row]], tokens[row]] for row in by_slot]
        self._columns += 1
        self._run([[tokens[row]] for row in by_slot])

    def _copy(self, moves: list[tuple[int, int]]) -> None:
        """Sibling beams differ only in their last few tokens, so only those need to be copied."""
        recent = max(0, self._columns - _RECENT_COLUMNS)
        groups: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for source, target in moves:
            old = self._held[target] if target < len(self._held) else []
            groups[recent if old[:recent] == self._held[source][:recent] else 0].append(
                (source, target)
            )
        for first_column, group in groups.items():
            sources, targets = self._tensor(group).T
            self._cache.copy_rows(sources, targets, first_column)

    @torch.inference_mode()
    def _run(self, tokens: list[list[int]]) -> None:
        # Positions count from each row's own first token, so left padding shifts nothing.
        columns = torch.arange(self._columns, device=self._device)
        padding = self._tensor([held.count(_PAD) for held in self._held])
        positions = columns - padding[:, None]  # [slots, columns]
        logits = self._model(
            input_ids=self._tensor(tokens).clamp(min=0),
            attention_mask=positions >= 0,
            position_ids=positions[:, -len(tokens[0]) :].clamp(min=0),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        ).logits
        self._log_probs = logits[:, -1].float().log_softmax(-1)  # [slots, vocabulary]

    def _tensor(self, values: list[Any]) -> Tensor:
        return torch.tensor(values, device=self._device)


def _assign_slots(sources: Sequence[int]) -> list[int]:
    """Fill slots 0 to n-1, leaving as many rows as possible where their parent was."""
    stays = {source: row for row, source in enumerate(sources) if source < len(sources)}
    free = (slot for slot in range(len(sources)) if slot not in stays)
    return [
        source if stays.get(source) == row else next(free) for row, source in enumerate(sources)
    ]
