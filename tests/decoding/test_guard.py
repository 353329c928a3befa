from hypothesis import given
from hypothesis import strategies as st

from recipeplan.decoding.guard import repeating, word_guard
from recipeplan.metrics.plans import ngrams


@given(st.lists(st.integers(0, 2), max_size=12).map(tuple), st.integers(1, 4))
def test_a_token_is_banned_if_and_only_if_it_repeats_a_run(tokens, size):
    seen = ngrams(tokens, size)
    assert repeating(tokens, size) == {t for t in range(3) if (*tokens, t)[-size:] in seen}


def test_a_word_counts_once_and_is_never_cut_short():
    """Token 9 goes on with a word."""
    guard = word_guard(2, lambda token: token == 9)
    assert guard([1, 9, 2, 1]) == guard([1, 9, 2, 1, 9]) == {2}
