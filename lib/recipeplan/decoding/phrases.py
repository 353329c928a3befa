"""Which tokens would start or continue a wanted phrase."""

from collections import defaultdict
from collections.abc import Iterable, Sequence


class PhraseTable:
    def __init__(self, spellings: Iterable[Iterable[Sequence[int]]]) -> None:
        """``spellings`` holds, for each clause, the tokens of each of its phrases."""
        # the start of a phrase -> the token that goes on with it -> the clauses that it serves
        self._next: dict[tuple[int, ...], dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for index, phrases in enumerate(spellings):
            for phrase in phrases:
                for length, token in enumerate(phrase):
                    self._next[tuple(phrase[:length])][token] |= 1 << index
        self._longest_start = max(map(len, self._next), default=0)

    def after(self, tokens: Sequence[int], met: int) -> list[int]:
        """The tokens that serve a clause whose bit is not set in ``met``."""
        recent = tuple(tokens[-self._longest_start :]) if self._longest_start else ()
        return sorted(
            {
                token
                for start in range(len(recent) + 1)
                for token, clauses in self._next.get(recent[start:], {}).items()
                if clauses & ~met
            }
        )
