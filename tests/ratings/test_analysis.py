import pytest

from recipeplan.ratings.analysis import agreement, compare, majority

# The worked example in Krippendorff's "Computing Krippendorff's Alpha-Reliability" (2011).
UNITS = [[1, 1, 1], [2, 2, 3, 2], [3] * 4, [3] * 4, [2] * 4, [1, 2, 3, 4], [4] * 4, [1, 1, 2, 1]]
UNITS += [[2] * 4, [5] * 3, [1, 1], [3]]


def test_agreement_has_the_published_values():
    assert agreement(UNITS) == pytest.approx(0.743, abs=1e-3)
    assert agreement(UNITS, lambda a, b: (a - b) ** 2) == pytest.approx(0.849, abs=1e-3)
    assert agreement([[1], [2]]) is agreement([[1, 1]]) is None


def test_the_key_undoes_the_shuffle():
    ratings = {
        "systems": ["x", "y"],
        "items": {"1": {"a": "x", "b": "y"}, "2": {"a": "y", "b": "x"}},
        "answers": {
            "r": {
                "1": {"fluency_a": 5, "fluency_b": 1, "quality": "both"},
                "2": {"fluency_a": 2, "fluency_b": 3, "quality": "b"},
            },
            "s": {"1": {"fluency_a": 3, "quality": "neither"}},
        },
    }
    fluency, quality = compare(ratings).values()
    assert [score.value for score in fluency.scores.values()] == [3.5, 1.5]
    assert [score.value for score in quality.scores.values()] == [0.75, 0.25]
    assert (fluency.test.higher, quality.test.higher, quality.test.lower) == (2, 1, 0)


def test_a_tie_has_no_majority():
    assert [majority(labels) for labels in ("a", "aab", "ab")] == ["a", "a", None]
