"""The claims of Geluykens et al."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean

from recipeplan.experiments.geluykens import eight_metrics, written
from recipeplan.experiments.reported import MODEL_NAMES, TABLE_4_MODELS
from recipeplan.experiments.run import Run
from recipeplan.experiments.scorecard.claim import Claim, Comparison
from recipeplan.experiments.translating import PROBLEMS, Entry, translation_sample
from recipeplan.metrics.catalogue import METRICS
from recipeplan.metrics.statistics import mean_difference

_TABLE_4, _EXAMPLES = "translation-results#table-4", "translation-claims#over-the-test-sample"
_OVERLAP = ("bleu", "rouge_1", "meteor", "bertscore")
_COVERAGE = ("requirement_coverage", "essential_coverage")
# Vocabularies differ, so bits a character stand for perplexity.
_EIGHT = ("bits_per_character", *_OVERLAP, *_COVERAGE, "kendall_tau")

Compare = Callable[[], list[Comparison]]


def claims(run: Run) -> Iterator[Claim]:
    def best(model: str, problem: str, metrics: Sequence[str]) -> Compare:
        others = [other for other in TABLE_4_MODELS if other != model]
        return partial(_ahead, run, [model], others, [problem], metrics)

    def claim(text: str, compare: Compare, main: bool = False, chapter: str = _TABLE_4) -> Claim:
        untested = Claim(text, "6", chapter, main=main, lacks="Not trained in this run")
        is_run = set(TABLE_4_MODELS) <= set(run.settings.translators)
        return replace(untested, comparisons=compare()) if is_run else untested

    yield claim(
        "The Transformer, GPT-2 and BART beat the LSTM and the CNN on all eight metrics",
        partial(_ahead, run, TABLE_4_MODELS[2:], TABLE_4_MODELS[:2], PROBLEMS, _EIGHT),
        main=True,
    )
    text = "Given the title (P1), BART orders tasks best"
    yield claim(text, best("bart", "P1", ["kendall_tau"]), main=True)
    text = "Without the title (P2), BART covers the most requirements"
    yield claim(text, best("bart", "P2", _COVERAGE), main=True)
    yield claim("On P1, BART has the best METEOR", best("bart", "P1", ["meteor"]))
    rest = [metric for metric in _EIGHT if metric not in ("meteor", "kendall_tau")]
    yield claim("On P1, GPT-2 is best on the other six metrics", best("gpt2", "P1", rest))
    yield claim("On P2, BART has the best perplexity", best("bart", "P2", _EIGHT[:1]))
    yield claim("On P2, GPT-2 is best on the four overlap metrics", best("gpt2", "P2", _OVERLAP))
    for text, compare in [
        ("BART marks optional requirements as optional", partial(_marks_optional, run)),
        ("BART invents ingredients less often than GPT-2", partial(_rarer, run, "invented")),
        ("BART adds an ingredient too late less often than GPT-2", partial(_rarer, run, "late")),
        ("BART cuts up what needs it more often than the Transformer", partial(_cuts, run)),
    ]:
        yield claim(text, compare, chapter=_EXAMPLES)
    chapter = "translation-results#training-and-length"
    yield claim("BART writes fewer words than people do", partial(_shorter, run), chapter=chapter)


def _ahead(
    run: Run,
    models: Sequence[str],
    rivals: Sequence[str],
    problems: Sequence[str],
    metrics: Sequence[str],
) -> list[Comparison]:
    found = []
    for model, rival, problem in product(models, rivals, problems):
        ours, theirs = ([eight_metrics(run, Entry(name, problem))] for name in (model, rival))
        pair = f"{MODEL_NAMES[model]} against " if len(models) > 1 else ""
        found += [
            Comparison(
                f"{pair}{MODEL_NAMES[rival]}, {problem}: {METRICS[metric].label}",
                METRICS[metric].difference(ours, theirs),
                lower=metric == "bits_per_character",
                decimals=max(2, METRICS[metric].decimals),
            )
            for metric in metrics
        ]
    return found


def _rates(run: Run, model: str, problem: str, outcome: str) -> list[float]:
    """Each recipe's percentage, or NaN if it has no case."""
    found = (row["claims"][outcome] for row in eight_metrics(run, Entry(model, problem)))
    return [100 * fmean(cases) if cases else math.nan for cases in found]


def _marks_optional(run: Run) -> list[Comparison]:
    rates = (_rates(run, "bart", "P2", kind) for kind in ("optional", "essential"))
    return [Comparison("Its essential requirements, P2", mean_difference(*rates))]


def _rarer(run: Run, outcome: str) -> list[Comparison]:
    rates = (_rates(run, model, "P1", outcome) for model in ("bart", "gpt2"))
    return [Comparison("GPT-2, P1", mean_difference(*rates), lower=True)]


def _cuts(run: Run) -> list[Comparison]:
    rates = (_rates(run, model, "P2", "granularity") for model in ("bart", "transformer"))
    return [Comparison("Transformer, P2", mean_difference(*rates))]


def _shorter(run: Run) -> list[Comparison]:
    ours = [len(" ".join(row["instructions"]).split()) for row in written(run, Entry("bart", "P1"))]
    theirs = [len(" ".join(recipe.instructions).split()) for recipe in translation_sample(run)]
    return [Comparison("The references, P1", mean_difference(ours, theirs), lower=True)]
