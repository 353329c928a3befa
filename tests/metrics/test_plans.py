from itertools import product
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.metrics import plans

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


def test_f1_counts_what_a_plan_lacks_as_well_as_what_it_adds():
    assert plans.ngram_f1([1, 2, 3], [1, 2, 3]) == 100
    assert plans.ngram_f1([1, 2], [1, 2, 3]) == pytest.approx((80 + 200 / 3 + 0) / 3)


@given(PLANS)
def test_one_plan_s_best_fixed_plan_has_all_its_ngrams(references):
    assert plans.ngram_f1(plans.best_fixed_plan(references[:1], 3), references[0]) == 100


def test_the_best_fixed_plan_is_the_best_of_any_length():
    references = [[0, 1, 2], [0, 1, 1, 2], [0, 1, 2, 2], [1, 2]]
    every = (plan for length in range(1, 5) for plan in product(range(3), repeat=length))
    best = max(every, key=lambda plan: sum(plans.ngram_f1(plan, one) for one in references))
    assert plans.best_fixed_plan(references, 3) == list(best)
