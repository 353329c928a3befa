"""The decoding core: prefill, step, select and reorder, on tensors that stay on the device.

A recipe has one row of the model's cache, and all its beams share that row. A mask shows each beam
the columns that hold its own tokens. So no key or value moves when beams fork, and a column that no
beam sees is written over. With one beam this is plain batched decoding.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

_CPU_COLUMNS, _COLUMNS = 8, 64  # a CPU pays in full for padding; a GPU pays for each new shape
NO_TOKEN = -1


class Engine:
    """A model with its cache. `decoding.engines` has those for transformers' models."""

    device = torch.device("cpu")
    refills = True  # whether it takes new recipes while others are being written

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        """Read the prompts into rows of the cache. Gives the tokens that each output follows."""
        raise NotImplementedError

    def forward(self, batch: "Batch", tokens: Tensor, columns: Tensor) -> Tensor:
        """Cache the tokens in those columns, and give their logits."""
        raise NotImplementedError

    def reorder(self, parents: Tensor) -> None:
        """Nothing is left to do for an engine that goes by the batch's mask."""

    def retire(self, kept: list[int]) -> None:
        raise NotImplementedError


@dataclass
class Batch:
    engine: Engine
    tokens: Tensor  # [recipes, beams, room]: the prompt, the output, and then NO_TOKEN
    lengths: Tensor  # [recipes, beams]: how many of those the model has read
    starts: Tensor  # [recipes, 1]: where the output begins
    seen: Tensor  # [recipes, beams, columns]: the columns of the cache that each beam attends to
    log_probs: Tensor  # [recipes, beams]: of each output so far, if its decoder keeps them here
    notes: Tensor  # [recipes, beams, 2]: what else a decoder keeps of each output; 0 at first
    reach: int = 0  # no beam sees a column from this one on

    @classmethod
    def empty(cls, engine: Engine, room: int) -> "Batch":
        tokens = torch.empty(0, 1, room, dtype=torch.long, device=engine.device)
        none, seen = tokens[..., 0], tokens[..., :0].bool()
        return cls(engine, tokens, none, none, seen, precise(none), tokens[..., :2])


def prefill(batch: Batch, prompts: Sequence[list[int]]) -> Tensor:
    """Add a recipe for each prompt. Gives their last tokens, [new, 1], which `step` reads next."""
    prompts = batch.engine.prefill(len(batch.tokens), prompts)
    (_, beams, room), device = batch.tokens.shape, batch.engine.device
    tokens = padded(prompts, NO_TOKEN, room).to(device)
    starts = torch.tensor([[len(prompt)] for prompt in prompts], device=device)
    _widen(batch, max(batch.reach, *map(len, prompts)))
    seen = torch.arange(batch.seen.shape[2], device=device) < starts - 1
    batch.tokens = torch.cat([batch.tokens, tokens[:, None].expand(-1, beams, -1)])
    batch.lengths = torch.cat([batch.lengths, (starts - 1).expand(-1, beams)])
    batch.starts = torch.cat([batch.starts, starts])
    batch.seen = torch.cat([batch.seen, seen[:, None].expand(-1, beams, -1)])
    one_beam = pad(precise(starts * 0), (0, batch.log_probs.shape[1] - 1), value=-torch.inf)
    batch.log_probs = torch.cat([batch.log_probs, one_beam])
    batch.notes = pad(batch.notes, (0, 0, 0, 0, 0, len(prompts)))
    return tokens.gather(1, starts - 1)


def step(batch: Batch, tokens: Tensor) -> Tensor:
    """Read a token for each beam, [recipes, beams], and give the next one's log probabilities.

    Those are [recipes, beams, vocabulary], in float32. Any further beams of the batch wait.
    """
    beams = tokens.shape[1]
    _widen(batch, batch.reach + beams)
    free = (~batch.seen.amax(1)).cumsum(1, dtype=torch.int32)  # [recipes, columns]
    ranks = torch.arange(1, beams + 1, dtype=torch.int32, device=free.device)
    columns = torch.searchsorted(free, ranks.repeat(len(free), 1))  # the first that no beam sees
    batch.seen[:, :beams].scatter_(2, columns[..., None], True)
    batch.tokens[:, :beams].scatter_(2, batch.lengths[:, :beams, None], tokens[..., None])
    logits = batch.engine.forward(batch, tokens, columns)
    batch.lengths[:, :beams] += 1
    return logits.float().log_softmax(-1)


def select(scores: Tensor, tokens: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each recipe's best candidates, of [recipes, beams, candidates]. The earlier wins a tie.

    Gives their scores, the beams that they continue and their tokens: each is [recipes, count].
    """
    best, order = scores.flatten(1).sort(descending=True, stable=True)
    order = order[:, :count]
    return best[:, :count], order // scores.shape[2], tokens.flatten(1).gather(1, order)


def reorder(batch: Batch, parents: Tensor) -> None:
    """Make each recipe's beam i a copy of its old beam ``parents[recipe, i]``."""
    recipes = torch.arange(len(parents), device=parents.device)[:, None]
    batch.tokens = batch.tokens[recipes, parents]
    batch.lengths = batch.lengths[recipes, parents]
    batch.seen = batch.seen[recipes, parents]
    batch.engine.reorder(parents)


def retire(batch: Batch, kept: list[int]) -> None:
    """Keep only these recipes, in this order. One that keeps its place costs nothing."""
    rows = batch.lengths.new_tensor(kept)
    batch.tokens, batch.lengths = batch.tokens[rows], batch.lengths[rows]
    batch.starts, batch.seen = batch.starts[rows], batch.seen[rows]
    batch.log_probs, batch.notes = batch.log_probs[rows], batch.notes[rows]
    batch.engine.retire(kept)


def read(batch: Batch, values: Tensor) -> Tensor:
    """Bring values to the host, which a decoder does once a token. `reach` comes with them."""
    used = batch.seen.flatten(0, 1).amax(0)
    reach = (used * torch.arange(1, len(used) + 1, device=used.device)).max()
    found = torch.cat([values.flatten(), reach[None].to(values.dtype)]).cpu()
    batch.reach = int(found[-1])
    return found[:-1].view(values.shape)


def _widen(batch: Batch, reach: int) -> None:
    batch.reach = reach
    if more := bucket(reach, batch.engine.device) - batch.seen.shape[2]:
        batch.seen = pad(batch.seen, (0, more))


class NoRepeatNGram(NamedTuple):
    """No run of ``size`` words twice. Punctuation, digits and step breaks are not counted.

    A word is known by its first token. A ban on a later one would only make the model misspell it.
    A banned word gives way only to another word. So a ban never ends a sentence, a step or a text.
    """

    size: int
    starts_word: Tensor  # [vocabulary]

    def ban(self, batch: Batch, log_probs: Tensor) -> None:
        """The other tokens keep their probabilities."""
        beams = log_probs.shape[1]
        tokens = batch.tokens[:, :beams, : batch.seen.shape[2]]  # no text is longer than the cache
        places = torch.arange(tokens.shape[2], device=tokens.device)
        is_word = (places >= batch.starts[..., None]) & (tokens != NO_TOKEN)
        is_word &= self.starts_word[tokens]
        ranks = is_word.cumsum(2)
        count = ranks[..., -1:]
        # Each output's words, from place 1 on. Place 0 takes whatever is no word.
        words = tokens.new_zeros(*tokens.shape[:2], len(places) + 1)
        words = words.scatter_(2, ranks * is_word, tokens)[..., 1:]
        repeats = (places >= self.size - 1) & (places < count)
        for back in range(1, self.size):
            repeats &= words.roll(back, 2) == words.gather(2, (count - back).clamp(min=0))
        likeliest = torch.where(repeats, log_probs.gather(2, words), -torch.inf).amax(2, True)
        log_probs.masked_fill_(~self.starts_word & (log_probs < likeliest), -torch.inf)
        log_probs.scatter_add_(2, words, torch.where(repeats, -torch.inf, 0))


class Vocabulary:
    """Which of a model's tokens begin or go on with words, on its device."""

    def __init__(self, model: Any, spelling: Callable[[Sequence[int]], str]) -> None:
        self._model, self._spelling = model, spelling

    @cached_property
    def inside_word(self) -> Tensor:
        """U+FFFD stands for part of a character."""
        return self._starting(r"[^\W\d_]|\ufffd")

    def no_repeat(self, size: int) -> NoRepeatNGram | None:
        """None for a size of 0."""
        return NoRepeatNGram(size, self._starts_word) if size else None

    @cached_property
    def _starts_word(self) -> Tensor:
        return self._starting(r" [^\W\d_]")

    def _starting(self, pattern: str) -> Tensor:
        size, match = self._model.config.get_text_config().vocab_size, re.compile(pattern).match
        found = [bool(match(self._spelling([token]))) for token in range(size)]
        return torch.tensor(found, device=self._model.device)


def rule_out(log_probs: Tensor, count: int, allows: Callable[[int, int], bool]) -> None:
    """Ban tokens until ``allows(row, token)`` holds for each row's ``count`` likeliest.

    Bans are on text, so this reads from the device. Only a search that has bans calls it.
    """
    rows, width = log_probs.flatten(0, 1), count
    while True:
        best = rows.topk(min(width, rows.shape[1]))
        pairs = enumerate(best.indices.tolist())
        allowed = [[allows(row, token) for token in tokens] for row, tokens in pairs]
        is_allowed = torch.tensor(allowed, device=rows.device)
        rows.scatter_(1, best.indices, torch.where(is_allowed, best.values, -torch.inf))
        if width >= rows.shape[1] or min(map(sum, allowed)) >= count:
            return
        width *= 4


def decoder_start(config: Any) -> list[int]:
    """What an encoder-decoder's target follows. BART was pretrained with two such tokens."""
    tokens = (config.decoder_start_token_id, getattr(config, "bos_token_id", None))
    return [token for token in tokens if token is not None]


def padded(rows: Sequence[Sequence[int]], value: int, width: int = 0) -> Tensor:
    """The rows as one tensor, filled out on the right to the longest, or to ``width``."""
    lengths = np.fromiter(map(len, rows), int)  # `torch.tensor` is several times slower on lists
    is_text = np.arange(width or lengths.max()) < lengths[:, None]
    filled = np.full(is_text.shape, value, np.int64)
    filled[is_text] = np.fromiter(chain.from_iterable(rows), np.int64)
    return torch.from_numpy(filled)


def bucket(columns: int, device: torch.device) -> int:
    """A number of tokens, rounded up so that the model meets few shapes."""
    return round_up(columns, _CPU_COLUMNS if device.type == "cpu" else _COLUMNS)


def row_bucket(rows: int, device: torch.device) -> int:
    """On a GPU, four sizes for each doubling."""
    return rows if device.type == "cpu" else round_up(rows, 1 << max(0, rows.bit_length() - 3))


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def precise(scores: Tensor) -> Tensor:
    """In float64 for sums and weights, except on Apple's GPU, which has none."""
    return scores.float() if scores.device.type == "mps" else scores.double()
