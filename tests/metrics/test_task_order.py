import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recipeplan
from recipeplan import Procedure, shipped
from recipeplan.metrics import task_order
from recipeplan.settings import DEFAULT_BERTSCORE_MODEL

SETTINGS = task_order.BertScoreSettings.published(DEFAULT_BERTSCORE_MODEL)
STEPS = ["Chop the onions finely.", "Simmer the soup for an hour.", "Serve with crusty bread."]


def test_ties_count_in_our_divisor_and_not_in_the_released_one():
    assert task_order.kendall_tau([1, 1, 3]) == pytest.approx(0.667, abs=1e-3)
    assert task_order.kendall_tau_released([1, 1, 3]) == pytest.approx(0.816, abs=1e-3)
    assert task_order.kendall_tau([2]) is task_order.kendall_tau_released([2, 2]) is None


@given(st.lists(st.integers(0, 9), min_size=2, unique=True))
def test_without_ties_the_two_agree_and_reversing_negates_them(matches):
    assert task_order.kendall_tau(matches) == pytest.approx(
        task_order.kendall_tau_released(matches)
    )
    assert task_order.kendall_tau(matches[::-1]) == pytest.approx(-task_order.kendall_tau(matches))


def test_bertscore_is_that_of_its_reference_package():
    from bert_score import BERTScorer

    outputs = ["dice an onion.", "let the soup cook, covered, for 60 minutes."]
    references = [step.lower() for step in STEPS[:2]]
    baselines = BERTScorer(
        model_type="distilbert-base-uncased", lang="en", rescale_with_baseline=True
    )
    found = shipped.bertscorer(SETTINGS)(outputs, references)
    ours = [SETTINGS.rescaled(found[n][n]) for n in range(2)]
    assert ours == pytest.approx(baselines.score(outputs, references)[2].tolist(), abs=1e-4)


def test_identical_empty_and_very_long_texts_have_a_bertscore():
    (same,), (empty,), (long,) = shipped.bertscorer(SETTINGS)(
        [STEPS[0], "", "stir " * 2000], STEPS[:1]
    )
    assert (same, empty) == pytest.approx((1, 0), abs=1e-5)
    assert 0 < long < 1


def test_tau_counts_only_the_recipes_with_two_matches():
    references = [Procedure.from_text("Soup", ["onions"], STEPS)] * 4
    predictions = [
        [STEPS[2], "Quarterly revenue fell sharply.", STEPS[0]],
        STEPS[:1],
        [],
        STEPS[::-1],
    ]
    tau = recipeplan.score(references, predictions, metrics=["kendall_tau"])["kendall_tau"]
    assert (tau.value, tau.recipes) == (-1, 2)
    assert "distilbert-base-uncased|layer:5" in tau.signature
    assert math.isnan(
        recipeplan.score(references[:1], [[]], metrics=["kendall_tau"])["kendall_tau"].value
    )


def test_the_released_tau_skips_an_output_shorter_than_its_reference():
    def match(tasks, references):
        return [[float(task == reference) for reference in references] for task in tasks]

    assert task_order.task_order_released(STEPS[:2], STEPS, match) is None
    assert task_order.task_order_released(STEPS, STEPS[:2], match) == 0


def test_a_recipe_that_repeats_a_step_is_in_its_own_order():
    steps = [STEPS[0], "Stir well.", *STEPS[1:], "Stir well."]
    recipes = [Procedure.from_text("Soup", ["onions"], steps)]
    assert recipeplan.score(recipes, [steps], metrics=["kendall_tau"])["kendall_tau"].value == 1
