"""Finding the training recipes that are most like some others, in a corpus of any size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sacrebleu import sentence_bleu
from scipy import sparse

from recipeplan.recipes.words import stems, words

if TYPE_CHECKING:
    from datasets import Dataset

_FEATURES = 1 << 22
_ROWS_AT_ONCE = 2000
_TITLE_WEIGHT = 2  # a title's words count as if they came this often


def hashed(features: Iterable[Sequence[str]]) -> Any:
    """A sparse row of counts for each list. The hashes cannot be read back as text."""
    from sklearn.feature_extraction import FeatureHasher  # slow to import

    hasher = FeatureHasher(_FEATURES, input_type="string", dtype=np.float32, alternate_sign=False)
    return hasher.transform(features)


def unit_rows(matrix: Any) -> Any:
    from sklearn.preprocessing import normalize

    return normalize(matrix)


def most_similar(
    queries: Any, chunks: Iterable[Any], count: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """For each query, the ``count`` rows with the largest product, and those products."""
    rows = np.empty((queries.shape[0], 0), np.intp)
    products, seen = np.empty(rows.shape, np.float32), 0
    for chunk in chunks:
        new = (queries @ chunk.T).toarray()
        rows = np.hstack([rows, np.broadcast_to(seen + np.arange(new.shape[1]), new.shape)])
        products, seen = np.hstack([products, new]), seen + new.shape[1]
        best = np.argsort(-products, axis=1, kind="stable")[:, :count]
        rows, products = (np.take_along_axis(both, best, 1) for both in (rows, products))
    return rows, products


def phrase_rows(texts: Iterable[str]) -> Iterator[Any]:
    """Chunks of unit rows, of each text's runs of four words."""
    waiting = map(words, texts)
    while chunk := list(islice(waiting, _ROWS_AT_ONCE)):
        runs = ({" ".join(said[n : n + 4]) for n in range(len(said) - 3)} or {""} for said in chunk)
        yield unit_rows(hashed(map(list, runs)))


class Index:
    """TF-IDF over the words of titles and ingredient lines."""

    def __init__(self, prompts: Iterable[tuple[str, Sequence[str]]]) -> None:
        counts = _counts(prompts)
        frequencies = np.bincount(counts.indices, minlength=_FEATURES)
        self._idf = np.log((1 + counts.shape[0]) / (1 + frequencies)).astype(np.float32) + 1
        self._rows = self._weighted(counts)

    def nearest(
        self, prompts: Iterable[tuple[str, Sequence[str]]], count: int
    ) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """The positions of the likest recipes, best first, and their cosines."""
        starts = range(0, self._rows.shape[0], _ROWS_AT_ONCE)
        chunks = (self._rows[start : start + _ROWS_AT_ONCE] for start in starts)
        return most_similar(self._weighted(_counts(prompts)), chunks, count)

    def _weighted(self, counts: Any) -> Any:
        weighted = counts.copy()
        weighted.data = (1 + np.log(counts.data)) * self._idf[counts.indices]
        return unit_rows(weighted)


def _counts(prompts: Iterable[tuple[str, Sequence[str]]]) -> Any:
    return hashed(
        [word for word in stems(" ".join([*[title] * _TITLE_WEIGHT, *lines])) if word.isalpha()]
        or [""]
        for title, lines in prompts
    )


CANDIDATES = 5  # the training recipes that share most runs of four words with it


def near_copies(
    held_out: Sequence[str], training: "Dataset", least_bleu: float
) -> Iterator[tuple[int, int, float]]:
    """The position of each such text, that of its training recipe, and their sentence BLEU."""
    queries = sparse.vstack(list(phrase_rows(held_out)))
    chunks = phrase_rows(map(" ".join, training["instructions"]))
    for position, rows in enumerate(most_similar(queries, chunks, CANDIDATES)[0].tolist()):
        sources = map(" ".join, training[rows]["instructions"])
        likeness = [_bleu_either_way(held_out[position], source) for source in sources]
        if (bleu := max(likeness)) >= least_bleu:
            yield position, rows[likeness.index(bleu)], bleu


def _bleu_either_way(a: str, b: str) -> float:
    return max(sentence_bleu(x, [y], lowercase=True).score for x, y in [(a, b), (b, a)])
