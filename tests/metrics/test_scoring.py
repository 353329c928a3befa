import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.metrics import scoring
from recipeplan.metrics.scoring import METRICS
from recipeplan.metrics.statistics import mean_score, sign_test

TEXT = st.lists(st.sampled_from(["Add", "add", "the", "rice.", "salt,"]), max_size=12).map(" ".join)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5))
def test_summed_statistics_give_sacrebleu_s_corpus_score(pairs):
    outputs, references = zip(*pairs, strict=True)
    summed = map(sum, zip(*(scoring.bleu_statistics(*pair) for pair in pairs), strict=True))
    expected = sacrebleu.corpus_bleu(outputs, [references], lowercase=True).score
    assert scoring.bleu_from_statistics(list(summed)) == pytest.approx(expected)


def test_the_released_rouge_ignores_sentence_order():
    pair = ("Add the rice. Boil the water.", "boil the water. add the rice.")
    assert scoring.rouge_l(*pair) == pytest.approx(50)
    assert scoring.rouge_l_released(*pair) == pytest.approx(100)


@pytest.mark.parametrize("output", ["", ".", " . .", "stir " * 3000])
def test_empty_and_endless_outputs_are_scored(output):
    assert scoring.rouge_l_released(output, "boil the water.") == 0


def test_the_interval_of_a_mean_is_near_the_normal_one():
    score = mean_score([0, 100] * 200)
    assert (score.low, score.value, score.high) == pytest.approx((45.1, 50, 54.9), abs=0.6)


def test_seeds_are_averaged():
    runs = [[{"coverage": 0}, {"coverage": 40}], [{"coverage": 100}, {"coverage": 60}]]
    score = METRICS["coverage"].total(runs)
    assert (score.low, score.value, score.high) == (50, 50, 50)


def test_the_sign_test_leaves_out_ties():
    test = sign_test([1] * 9 + [0, 5, 5], [0] * 9 + [1, 5, 5])
    assert (test.higher, test.lower, test.p_value) == (9, 1, pytest.approx(22 / 1024))
    assert sign_test([1], [1]).p_value == 1


def test_rouge_1_is_a_recall_and_the_released_one_a_stemmed_f1():
    pair = ("Boiling water and some more.", "boil water")
    assert (scoring.rouge_1(*pair), scoring.rouge_1_released(*pair)) == pytest.approx(
        (1 / 2, 4 / 7)
    )


def test_meteor_has_nltk_s_known_value_and_finds_synonyms():
    sentence = "Add the rice to a pot."
    assert scoring.meteor(sentence, sentence) == pytest.approx(0.9977, abs=1e-4)
    assert scoring.meteor("pan", "lid") == scoring.meteor("", "lid") == 0
    assert scoring.meteor("blend", "mix") == 0.5


def test_perplexity_pools_the_bits_of_all_tokens():
    rows = [{"nll": (2, 1, 4)}, {"nll": (10, 3, 20)}]
    assert METRICS["perplexity"].total([rows]).value == 8
    assert METRICS["bits_per_character"].total([rows]).value == 0.5
