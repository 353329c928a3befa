"""How a verdict is computed. The scores are invented."""

import math
import random

import pytest

from recipeplan.metrics.statistics import Claim, Contrast, corrected, mean_difference

SMALLER, RULED_OUT = "Smaller than reported", "Reported gain ruled out"
NOT_YET = "Not tested at this scale"


def against(rival, gap, lower=False, **paper):
    """Scores with the same noise each time, whose mean differs by exactly ``gap``."""
    noise = [n % 21 - 10 for n in range(42)]
    return Contrast(
        rival, mean_difference([50 + gap + n for n in noise], [50] * 42), lower, **paper
    )


@pytest.mark.parametrize(
    ("comparisons", "verdict", "rival"),
    [
        ([against("a", 9), against("b", 4)], "Reproduced", "b"),
        ([against("a", 90), against("b", 40)], "Reproduced", "b"),
        ([against("a", 9), against("b", 1)], "Inconclusive", "b"),
        ([against("a", -1), against("b", 9)], "Inconclusive", "a"),
        ([against("a", 9), against("b", 0), against("c", -4)], "Contradicted", "c"),
        ([against("a", -4, lower=True)], "Reproduced", "a"),
        ([against("a", 4, lower=True)], "Contradicted", "a"),
        ([against("a", 9, reported=10), against("b", 12, reported=20)], SMALLER, "b"),
        ([against("a", 1, reported=5)], RULED_OUT, "a"),
        ([against("a", 1, reported=2)], "Inconclusive", "a"),
        ([against("a", 1, reported=3)], "Inconclusive", "a"),  # short by less than its rounding
        ([against("a", -1, reported=5)], RULED_OUT, "a"),
        ([against("a", -4, converged=False)], NOT_YET, "a"),
        ([against("a", -1, reported=5, converged=False)], NOT_YET, "a"),
        ([against("a", 4, converged=False)], "Reproduced", "a"),
        ([against("a", -9, converged=False), against("b", -4)], "Contradicted", "b"),
        ([against("a", 4, reported=20, comparable=False)], "Reproduced", "a"),
        ([against("a", -4, lower=True, reported=-9)], SMALLER, "a"),
        ([against("a", 4, reported=-9)], "Reproduced", "a"),
        ([against("a", 9), Contrast("b", None)], "Inconclusive", "b"),
    ],
)
def test_the_least_favourable_comparison_decides(comparisons, verdict, rival):
    claim = Claim("It is better", "1", comparisons)
    assert (claim.verdict, claim.deciding.name) == (verdict, rival)


def test_only_a_claim_with_no_comparison_is_not_tested():
    assert Claim("It is better", "1").verdict == "Not tested"


@pytest.mark.parametrize("gap", [-3, -1.8, 0, 1.8, 2.1, 3])
@pytest.mark.parametrize("tests", [1, 9])
def test_the_interval_and_p_agree(gap, tests):
    found = against("a", gap).difference.among(tests)
    assert found.value == pytest.approx(gap)
    assert (found.p_value < 0.05) == (not found.low <= 0 <= found.high)


def test_a_family_is_corrected_for_all_its_comparisons():
    alone = Claim("It is better", "1", [against("a", 2.1)])
    among, _ = corrected([alone, Claim("It is cheaper", "2", [against("b", 9)] * 8)])
    assert (alone.verdict, among.verdict) == ("Reproduced", "Inconclusive")
    p_values = [claim.deciding.difference.p_value for claim in (alone, among)]
    assert p_values[1] == pytest.approx(9 * p_values[0])


def test_chance_is_seldom_taken_for_a_result():
    stream = random.Random(0)
    trials = [[[stream.gauss(0, 1) for _ in range(20)] for _ in "ab"] for _ in range(100)]
    assert 1 <= sum(mean_difference(*pair).p_value < 0.05 for pair in trials) <= 10


def test_a_few_cases_that_agree_prove_nothing_and_missing_values_are_left_out():
    assert mean_difference([9, 9, 9, math.nan], [1, 1, 1, 1]).p_value == 0.25
    assert mean_difference([9, math.nan], [1, 1]) is None
