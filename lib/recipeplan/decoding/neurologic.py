"""NeuroLogic decoding (Lu et al., 2021): beam search that keeps room for unmet clauses."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from recipeplan.decoding.beam import BeamSearch, Hypothesis
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.phrases import PhraseTable


class NeuroLogic(BeamSearch):
    def __init__(
        self,
        beams: int,
        limit: int,
        stop_ids: Collection[int],
        constraints: Constraints,
        spellings: Sequence[Iterable[Sequence[int]]],  # the tokens of each clause's phrases
        keep_likeliest: int = 50,
        clauses_behind: int = 2,
        has_strayed: Callable[[Sequence[int]], bool] | None = None,
    ) -> None:
        super().__init__(beams, limit, stop_ids, constraints, has_strayed)
        self._keep_likeliest, self._clauses_behind = keep_likeliest, clauses_behind
        self._phrases = PhraseTable(spellings)

    def wanted(self, hypothesis: Hypothesis) -> list[int]:
        """Every token that starts or continues an unmet phrase."""
        return self._phrases.after(hypothesis.tokens, hypothesis.met)

    def order(self, pool: Iterator[Hypothesis]) -> Iterator[Hypothesis]:
        """Prune, group by the set of clauses met, and take from the groups in turn."""
        likely = list(islice(pool, self._keep_likeliest))
        enough = max(h.met.bit_count() for h in likely) - self._clauses_behind
        groups: dict[int, list[Hypothesis]] = defaultdict(list)
        for hypothesis in likely:
            if hypothesis.met.bit_count() >= enough:
                groups[hypothesis.met].append(hypothesis)
        return (h for turn in zip_longest(*groups.values()) for h in turn if h)
