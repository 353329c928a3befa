"""Held-out recipes whose instructions could be had by copying a training recipe."""

from collections.abc import Iterator, Sequence

from datasets import Dataset
from sacrebleu import sentence_bleu
from scipy import sparse

from recipeplan.corpora.similar import most_similar, phrase_rows

CANDIDATES = 5  # the training recipes that share most runs of four words with it


def near_copies(
    held_out: Sequence[str], training: Dataset, least_bleu: float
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
