"""NeuroLogic decoding (Lu et al., 2021): beam search that keeps room for clauses not yet met.

A clause is met by any one of its phrases. With `AS_RELEASED`, this is the authors' released search.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.beam import BeamSearch, Pool
from recipeplan.decoding.core import Batch

Clause = Iterable[Sequence[int]]  # the tokens of each of its phrases
_LAST_BIT = 62  # any further clauses share it
_TOKENS = 1 << 24  # more than any vocabulary


class Tuning(NamedTuple):
    """The defaults are those of the release's ``decode.sh``."""

    pool: int = 49  # so many of the likeliest continuations, over all beams, survive pruning
    clauses_behind: int = 2  # the most that a text may have fewer than the best
    early_stop: float = 1.5  # times the beam: the ranks from which a satisfied text may end
    length_penalty: float = 0.2  # the power of a text's length, which counts its prompt


AS_RELEASED = Tuning()
# Chosen on validation. The release is for one sentence. It drops a text that heats the oven while
# another lists the ingredients, and its penalty can end a recipe as soon as all are named.
FOR_RECIPES = Tuning(clauses_behind=_LAST_BIT + 1, length_penalty=1.0)


class PhraseTable:
    """An automaton for each recipe's phrases (Aho and Corasick, 1975), all in the same tensors.

    A state is the longest ending of a text that starts a phrase. A set of clauses is a bit mask.
    """

    def __init__(self, recipes: Iterable[Sequence[Clause]], inside_word: Tensor) -> None:
        """``inside_word`` marks the tokens that undo a match, as "plant" does after "egg"."""
        self.inside_word = inside_word
        self.roots: list[int] = []  # of each recipe: the state in which no phrase has begun
        self._arcs = {-1: 0}  # state * _TOKENS + token -> state; never empty
        self._states: list[tuple[int, int]] = []  # the clauses that each serves, and completes
        for clauses in recipes:
            self._add(clauses)
        tensor = inside_word.long().new_tensor
        self._keys, self._targets = tensor(sorted(self._arcs.items())).T.contiguous()
        self.serves, self.completes = tensor(self._states).view(-1, 2).T
        self._ones = tensor([byte.bit_count() for byte in range(256)])

    def _add(self, clauses: Sequence[Clause]) -> None:
        serves: dict[tuple[int, ...], int] = defaultdict(int, {(): 0})  # by the start of a phrase
        completes: dict[tuple[int, ...], int] = defaultdict(int)
        following: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for index, clause in enumerate(clauses):
            bit = 1 << min(index, _LAST_BIT)
            for phrase in map(tuple, clause):
                serves[()] |= bit  # so a root serves all the clauses
                completes[phrase] |= bit
                for length, token in enumerate(phrase):
                    serves[phrase[: length + 1]] |= bit
                    following[phrase[:length]].add(token)
        numbers = {start: number for number, start in enumerate(serves, len(self._states))}
        self.roots.append(numbers[()])
        for start, number in numbers.items():
            served = completed = 0
            for ending in [start[cut:] for cut in reversed(range(len(start)))] or [()]:
                served |= serves.get(ending, 0)
                completed |= completes.get(ending, 0)
                for token in following.get(ending, ()):  # a longer ending comes later, and wins
                    self._arcs[number * _TOKENS + token] = numbers[(*ending, token)]
            self._states.append((served, completed))

    def read(self, roots: Tensor, notes: Tensor, tokens: Tensor) -> Tensor:
        """The notes after one more token.

        They hold a state, counted from its root, and the clauses that were met before that state.
        """
        states, met = notes[..., 0] + roots, notes[..., 1]
        met = torch.where(self.inside_word[tokens], met, met | self.completes[states])
        keys = torch.stack([states, roots.expand_as(states)]) * _TOKENS + tokens
        arcs = torch.searchsorted(self._keys, keys).clamp(max=len(self._keys) - 1)
        goes_on, begins = torch.where(self._keys[arcs] == keys, self._targets[arcs] - roots, 0)
        return torch.stack([torch.where(goes_on > 0, goes_on, begins), met], -1)

    def met(self, roots: Tensor, notes: Tensor) -> Tensor:
        """The clauses that are met if the current word ends here."""
        return notes[..., 1] | self.completes[notes[..., 0] + roots]

    def count(self, clauses: Tensor) -> Tensor:
        return self._ones[clauses[..., None].view(torch.uint8).long()].sum(-1)


class NeuroLogic(BeamSearch):
    """Fills the beam in turns from groups of texts that meet the same clauses."""

    def __init__(
        self, table: PhraseTable, recipe: int, tuning: Tuning, prompt_length: int, *search: Any
    ) -> None:
        """``recipe`` is its place in the table, and ``search`` is for `BeamSearch`."""
        super().__init__(*search)
        self.table, self.root, self.tuning = table, table.roots[recipe], tuning
        self.width, self.kept = max(self.width, tuning.pool), 2 * self.beams
        self._prompt_length = prompt_length

    def score(self, log_prob: float, length: int) -> float:
        return float(log_prob / (self._prompt_length + length) ** self.tuning.length_penalty)

    def order(self, batch: Batch, pool: Pool, searches: list[Any]) -> Pool:
        table, beams, tuning = self.table, self.beams, self.tuning
        roots = pool.tokens.new_tensor([one.root for one in searches])[:, None]

        # Prune. A satisfied text, which has met every clause, may end from outside the pool.
        is_satisfied = table.met(roots, batch.notes) == table.serves[roots]  # [recipes, beams]
        places = torch.arange(pool.tokens.shape[1], device=roots.device)
        may_end = pool.ends & (pool.ranks < int(beams * tuning.early_stop))
        is_kept = (places < tuning.pool) | (may_end & is_satisfied.gather(1, pool.parents))
        pool = pool.first(is_kept, tuning.pool + beams * len(self.stop_ids))

        before = batch.notes.gather(1, pool.parents[..., None].expand(-1, -1, 2))
        notes = table.read(roots, before, pool.tokens)
        met, states = table.met(roots, notes), notes[..., 0]
        pool = pool._replace(notes=notes, met=table.count(met))
        is_unmet = table.serves[states + roots] & ~table.met(roots, before) != 0
        is_satisfied = is_satisfied.gather(1, pool.parents)
        return self.fill(pool, met, is_satisfied, is_unmet & (states > 0))

    def fill(self, pool: Pool, groups: Tensor, is_satisfied: Tensor, is_wanted: Tensor) -> Pool:
        """The pruned pool, in the order that fills the beam. All are [recipes, continuations].

        ``groups`` holds the clauses that each continuation meets, ``is_satisfied`` is of the text
        that it continues, and a wanted token starts or goes on with a phrase of an unmet clause.
        """
        beams, places = self.beams, torch.arange(groups.shape[1], device=groups.device)
        is_real, is_best = pool.scores > -torch.inf, places < beams
        # Satisfied texts go first, if they are among the best of all or if they end.
        may_end = pool.ends & (pool.ranks < max(beams, int(beams * self.tuning.early_stop)))
        is_ahead = is_real & is_satisfied & (is_best | may_end)
        # Any other text ends only if it is among the best, and has no likelier next token.
        is_likely = torch.where(pool.ends, is_best & (pool.ranks == 0), pool.ranks < beams)
        contends = is_real & ~is_ahead & (is_likely | is_wanted)
        contends &= pool.met >= (pool.met * contends).amax(1, True) - self.tuning.clauses_behind
        is_ahead &= is_ahead.cumsum(1) <= beams

        # Each group's best, then each group's second best, and so on.
        is_rival = (groups[..., None] == groups[:, None]) & (places[:, None] > places)
        turns = torch.where(contends, (is_rival & contends[:, None]).sum(2), len(places))
        queue = turns.argsort(stable=True).argsort()
        is_chosen = is_ahead | (contends & (queue < 2 * beams - is_ahead.sum(1, True)))
        tiers = torch.where(is_ahead, 0, 1 + (queue >= beams))  # the last takes any ended's place
        pool = pool._replace(scores=pool.scores.masked_fill(~is_chosen, -torch.inf))
        return pool.take(torch.where(is_chosen, tiers, 3).argsort(stable=True)[:, : 2 * beams])
