from itertools import product
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.metrics import plans
from recipeplan.metrics.plans import (
    best_fixed_plan,
    feature_shares,
    mbr_plan,
)

PREDICTED, REFERENCES = [[1, 2, 4, 6], [0, 2, 2]], [[1, 2, 3, 4, 6], [0, 2, 4]]
PLANS = st.lists(st.lists(st.integers(0, 2), min_size=3, max_size=5), min_size=1, max_size=6)


def ngram_match(predicted, references, n):
    return fmean(plans.ngram_precisions(predicted, references, n))


def test_known_values():
    found = [ngram_match(PREDICTED, REFERENCES, n) for n in (1, 2, 3)]
    assert found == pytest.approx([83.33, 58.33, 0], abs=0.01)
    assert plans.exact_match(PREDICTED, REFERENCES) == 50
    assert plans.exact_match_released(PREDICTED, REFERENCES) == pytest.approx(42.86, abs=0.01)
    assert plans.length_mismatch(PREDICTED, REFERENCES) == 50


def test_plan_match_is_over_the_plan_s_length():
    assert plans.plan_match([1, 2], [1, 2, 3, 4]) == 50
    assert plans.plan_match([1, 2, 3, 4], [1, 2]) == 100
    assert plans.plan_match([], [1]) == 0


def test_a_plan_too_short_for_an_ngram_is_left_out():
    assert ngram_match([[1], [1, 2]], [[1, 2], [1, 2]], 2) == 100


def test_equal_histograms_can_hide_wrong_lengths():
    assert plans.length_mismatch(PREDICTED, PREDICTED[::-1]) == 0


def test_the_mbr_plan_is_the_plan_nearest_the_others():
    samples = [[5, 5], [1, 2, 4], [1, 2, 6], [0, 2, 4, 6], [1, 2, 4]]
    assert mbr_plan(samples, {}, 7) == [1, 2, 4]
    assert mbr_plan(samples, feature_shares([[1, 2, 6]]), 7) == [1, 2, 6]


@given(PLANS)
def test_no_plan_of_its_length_beats_the_best_fixed_plan(references):
    def match(plan):
        return sum(ngram_match([plan] * len(references), references, n) for n in (1, 2, 3))

    best = best_fixed_plan(references, 3)
    assert match(best) == pytest.approx(max(map(match, product(range(3), repeat=len(best)))))
