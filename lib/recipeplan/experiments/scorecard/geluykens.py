"""The claims of Geluykens et al."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from statistics import fmean

import numpy as np
from scipy.stats import binomtest, fisher_exact

from recipeplan.experiments import geluykens_summaries as summaries
from recipeplan.experiments.data import corpus
from recipeplan.experiments.geluykens import eight_metrics, written
from recipeplan.experiments.run import Run
from recipeplan.experiments.scorecard.line import Finding, Line
from recipeplan.experiments.translating import PROBLEMS, Entry, translation_sample
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import per_recipe
from recipeplan.metrics.statistics import sign_test
from recipeplan.printed import PRINTED, TABLE_4_MODELS, printed_translation

_RESULTS, _CLAIMS = "translation-results", "translation-claims"
_EIGHT = tuple(PRINTED["geluykens"]["table_4"]["P1"])
_LEVEL = 0.05
_FEWEST_CHANGES = 12  # with under six in each, neither sign test could reach that level


def lines(run: Run) -> Iterator[Line]:
    totals = cache(partial(summaries.totals, run))

    def value(model: str, problem: str, metric: str) -> float:
        return totals(Entry(model, problem))[metric].value

    def test(models: Sequence[str], finding: Callable[[], Finding]) -> Finding:
        is_run = set(models) <= set(run.settings.translators)
        return finding() if is_run else ("Not trained in this run", None)

    bart, both = ["bart"], ["bart", "gpt2"]
    claim = "Shuffling the requirements moves neither BART's perplexity nor its BLEU"
    yield Line("Figure 1", _CLAIMS, claim, None, *test(bart, lambda: _order(run)))
    claim = "From requirements alone, BART writes a title and several tasks nine times in ten"
    yield Line("Table 1", _CLAIMS, claim, None, *test(bart, lambda: _whole(run)))
    printed = PRINTED["geluykens"]["table_2"]["train"]["recipes"]
    size, is_theirs = len(corpus(run)["train"]), run.settings.profile in ("paper", "published")
    holds = math.isclose(size, printed, rel_tol=0.05) if is_theirs else None
    claim = "Recipe1M's training split has this many recipes, within 5%"
    yield Line(
        "Table 2",
        "translation",
        claim,
        f"{printed:,}",
        f"{size:,}{', of another corpus' * (not is_theirs)}",
        holds,
    )
    claim = "BART marks most optional requirements that it uses as optional"
    yield Line("Table 3", _CLAIMS, claim, None, *test(bart, lambda: _optional(run)))
    claim = "Every Transformer-based model beats the LSTM and the CNN on all eight metrics"
    shown = _wins(lambda *cell: printed_translation(*cell) or 0.0)[0]
    yield Line("Table 4", _RESULTS, claim, shown, *test(TABLE_4_MODELS, lambda: _wins(value)))
    for claim, problem, metric in [
        ("BART orders tasks best on P1, by Kendall τ", "P1", "kendall_tau"),
        ("BART covers most requirements on P2", "P2", "requirement_coverage"),
    ]:
        *others, best = (printed_translation(m, problem, metric) or 0.0 for m in TABLE_4_MODELS)
        shown = f"{best:.2f} against {max(others):.2f}"
        finding = partial(_leads, run, problem, metric)
        yield Line("Table 4", _RESULTS, claim, shown, *test(TABLE_4_MODELS, finding))
    claim = "BART cuts up what the reference cuts up more often than the Transformer, on P2"
    finding = partial(_rates, run, "granularity", "transformer", "P2", 1)
    yield Line("Table 5", _CLAIMS, claim, None, *test([*bart, "transformer"], finding))
    for claim, name in [
        ("BART invents ingredients less often than GPT-2, on P1", "invented"),
        ("BART adds an ingredient too late less often than GPT-2, on P1", "late"),
    ]:
        yield Line(
            "Table 6",
            _CLAIMS,
            claim,
            None,
            *test(both, partial(_rates, run, name, "gpt2", "P1", -1)),
        )
    claim = "BART's procedures have fewer words than the references"
    yield Line("Figure 2", _RESULTS, claim, None, *test(bart, lambda: _shorter(run)))
    claim = "Pretraining helps BART on all eight metrics"
    finding = partial(_wins, value, bart, ["bart_from_scratch"])
    yield Line("Section 4.1", _RESULTS, claim, None, *test([*bart, "bart_from_scratch"], finding))


def _order(run: Run) -> Finding:
    tests = {
        "Perplexity": summaries.shuffling_surprise(run, Entry("bart", "P1"))[2],
        "BLEU": summaries.shuffling_outputs(run, "bleu"),
    }
    shown = "; ".join(f"{name} {t.higher} up, {t.lower} down" for name, t in tests.items())
    if sum(test.higher + test.lower for test in tests.values()) < _FEWEST_CHANGES:
        return shown, None
    return shown, all(test.p_value >= _LEVEL for test in tests.values())


def _whole(run: Run) -> Finding:
    rows = written(run, Entry("bart", "P2"))
    whole = fmean(bool(row["title"]) and len(row["instructions"]) > 1 for row in rows)
    return f"{whole:.0%}", whole >= 0.9


def _optional(run: Run) -> Finding:
    rate, count = summaries.claim_rates(run, Entry("bart", "P2"))["optional"]
    if not count:
        return "No case", None
    p_value = binomtest(_hits(rate, count), count).pvalue
    return _unless_chance(f"{rate.value:.0f}% of {count}", rate.value > 50, p_value)


def _wins(
    value: Callable[[str, str, str], float],
    winners: Sequence[str] = TABLE_4_MODELS[2:],
    losers: Sequence[str] = TABLE_4_MODELS[:2],
) -> Finding:
    """A metric with no value, as τ can be, wins nothing."""
    won = [
        (value(ours, problem, metric) - value(theirs, problem, metric))
        * (-1 if metric == "perplexity" else 1)
        > 0
        for problem in PROBLEMS
        for metric in _EIGHT
        for ours in winners
        for theirs in losers
    ]
    return f"{sum(won)} of {len(won)} comparisons", all(won)


def _leads(run: Run, problem: str, metric: str) -> Finding:
    """BART against the best other model, by a sign test where both have a value."""
    *others, bart = (
        per_recipe([eight_metrics(run, Entry(model, problem))], metric) for model in TABLE_4_MODELS
    )
    others = [values for values in others if not np.isnan(values).all()]
    if np.isnan(bart).all() or not others:
        return "Too few matched tasks", None
    rival = max(others, key=lambda values: float(np.nanmean(values)))
    test = sign_test(bart, rival)
    shown = f"{np.nanmean(bart):.2f} against {np.nanmean(rival):.2f}"
    return _unless_chance(shown, test.higher > test.lower, test.p_value)


def _rates(run: Run, claim: str, rival: str, problem: str, direction: int) -> Finding:
    rates = [summaries.claim_rates(run, Entry(model, problem))[claim] for model in ("bart", rival)]
    if not all(count for _, count in rates):
        return "No case", None
    ours, theirs = (rate.value for rate, _ in rates)
    counts = [[_hits(rate, count), count - _hits(rate, count)] for rate, count in rates]
    shown = f"{ours:.0f}% against {theirs:.0f}%"
    return _unless_chance(shown, direction * (ours - theirs) > 0, fisher_exact(counts).pvalue)


def _hits(rate: Score, count: int) -> int:
    return round(count * rate.value / 100)


def _unless_chance(shown: str, holds: bool, p_value: float) -> Finding:
    return (shown, holds) if p_value < _LEVEL else (f"{shown}: too close, p = {p_value:.2f}", None)


def _shorter(run: Run) -> Finding:
    ours = fmean(
        summaries.word_count(row["instructions"]) for row in written(run, Entry("bart", "P1"))
    )
    theirs = fmean(summaries.word_count(recipe.instructions) for recipe in translation_sample(run))
    return f"{ours:.0f} against {theirs:.0f}", ours < theirs
