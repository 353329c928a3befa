"""Ruling next tokens out: the guard against loops, and a search's own bans."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.core import NO_TOKEN, Batch


class Guard(NamedTuple):
    """No run of ``size`` words twice. Punctuation marks, digits and step breaks count as words.

    A word is known by its first token. A ban on a later one would only make the model misspell it.
    """

    size: int
    starts_word: Tensor | None = None  # [vocabulary]; None counts every token as a word

    def ban(self, batch: Batch, log_probs: Tensor) -> None:
        """The other tokens keep their probabilities."""
        tokens = batch.tokens[..., : batch.seen.shape[2]]  # no text is longer than the cache
        places = torch.arange(tokens.shape[2], device=tokens.device)
        is_word = (places >= batch.starts[..., None]) & (tokens != NO_TOKEN)
        if self.starts_word is not None:
            is_word &= self.starts_word[tokens]
        ranks = is_word.cumsum(2)
        count = ranks[..., -1:]
        # Each output's words, from place 1 on. Place 0 takes whatever is no word.
        words = tokens.new_zeros(*tokens.shape[:2], len(places) + 1)
        words = words.scatter_(2, ranks * is_word, tokens)[..., 1:]
        repeats = (places >= self.size - 1) & (places < count)
        for back in range(1, self.size):
            repeats &= words.roll(back, 2) == words.gather(2, (count - back).clamp(min=0))
        log_probs.scatter_add_(2, words, torch.where(repeats, -torch.inf, 0))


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
