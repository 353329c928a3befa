import torch
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.decoding.core import NO_TOKEN, Batch, Guard, padded
from recipeplan.metrics.plans import ngrams

PROMPT = [0, 1, 2, 0]


def banned(guard, outputs):
    tokens = padded([PROMPT + output for output in outputs], NO_TOKEN, 30)[:, None]
    starts, log_probs = torch.tensor([[len(PROMPT)]]), torch.full([len(outputs), 1, 10], -1.0)
    guard.ban(Batch(None, tokens, None, starts, tokens[..., :24], None), log_probs)
    assert set(log_probs.unique().tolist()) <= {-1, -torch.inf}
    return [set(row[0].isinf().nonzero()[:, 0].tolist()) for row in log_probs]


@given(
    st.lists(st.lists(st.integers(0, 2), max_size=12), min_size=1, max_size=3), st.integers(1, 4)
)
def test_a_token_is_banned_if_and_only_if_it_repeats_a_run_of_the_output(outputs, size):
    assert banned(Guard(size), outputs) == [
        {t for t in range(3) if (*tokens, t)[-size:] in ngrams(tuple(tokens), size)}
        for tokens in outputs
    ]


def test_a_word_counts_once_and_is_never_cut_short():
    """Token 9 goes on with a word."""
    guard = Guard(2, torch.arange(10) != 9)
    assert banned(guard, [[1, 9, 2, 1], [1, 9, 2, 1, 9]]) == [{2}, {2}]
