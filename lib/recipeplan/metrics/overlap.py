"""BLEU, ROUGE and METEOR, from their reference packages. Both sides are lower-cased first."""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from rouge import Rouge
from sacrebleu.metrics import BLEU

from recipeplan.metrics.wordnet import wordnet
from recipeplan.recipes.words import words

RELEASED_CHARACTERS = 665


def bleu_statistics(output: str, reference: str) -> list[float]:
    """The two lengths, then matched and total n-grams. Sums of these give corpus BLEU."""
    score = _bleu().corpus_score([output.lower()], [[reference.lower()]])
    return [score.sys_len, score.ref_len, *score.counts, *score.totals]


def bleu_from_statistics(statistics: Sequence[float], sentence: bool = False) -> float:
    length, reference_length, *grams = map(int, statistics)
    return BLEU.compute_bleu(
        grams[:4], grams[4:], length, reference_length, "exp", effective_order=sentence
    ).score


def rouge_l(output: str, reference: str) -> float:
    return 100 * float(_rouge("rougeL").score(reference, output)["rougeL"].fmeasure)


def rouge_l_released(output: str, reference: str) -> float:
    """The ``rouge`` package's summary-level score, which ignores the order of sentences."""
    if not output.strip(". ") or not reference.strip(". "):
        return 0.0
    limit = sys.getrecursionlimit()  # the package recurses once for each word of a sentence
    sys.setrecursionlimit(limit + len(output.split()) + len(reference.split()))
    try:
        scores = Rouge(metrics=["rouge-l"]).get_scores(output.lower(), reference.lower())
    finally:
        sys.setrecursionlimit(limit)
    return 100 * float(scores[0]["rouge-l"]["f"])


def rouge_1(output: str, reference: str) -> float:
    return float(_rouge("rouge1").score(reference, output)["rouge1"].recall)


def rouge_1_released(output: str, reference: str) -> float:
    starts = reference[:RELEASED_CHARACTERS], output[:RELEASED_CHARACTERS]
    return float(_rouge("rouge1", stem=True).score(*starts)["rouge1"].fmeasure)


def meteor(output: str, reference: str) -> float:
    from nltk.translate.meteor_score import single_meteor_score

    return float(single_meteor_score(words(reference), words(output), wordnet=wordnet()))


@cache
def _bleu() -> BLEU:
    return BLEU()


@cache
def _rouge(kind: str, stem: bool = False) -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # slow to import

    return RougeScorer([kind], stem)
