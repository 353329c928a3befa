from types import SimpleNamespace

import torch
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.decoding.core import NO_TOKEN, NoRepeatNGram, padded

PROMPT = [0, 1, 2, 0]
WORDS = torch.arange(5) < 3  # tokens 3 and 4 are such as a full stop, a break or a word's end
TEXTS = st.lists(st.lists(st.integers(0, 4), max_size=12), min_size=1, max_size=3)


def after_bans(size, outputs, log_probs):
    tokens = padded([PROMPT + output for output in outputs], NO_TOKEN, 30)[:, None]
    batch = SimpleNamespace(tokens=tokens, starts=torch.tensor([[4]]), seen=tokens[..., :24])
    found = log_probs.repeat(len(outputs), 1, 1)
    NoRepeatNGram(size, WORDS).ban(batch, found)
    assert ((found == log_probs) | (found == -torch.inf)).all()
    return found[:, 0]


@given(TEXTS, st.integers(1, 4))
def test_a_word_is_banned_if_and_only_if_it_repeats_a_run_of_the_output_s_words(outputs, size):
    for tokens, row in zip(outputs, after_bans(size, outputs, torch.zeros(5)), strict=True):
        words = [token for token in tokens if WORDS[token]]
        runs = [words[start : start + size] for start in range(len(words) - size + 1)]
        assert row.isinf().tolist() == [[*words, token][-size:] in runs for token in range(5)]


@given(TEXTS, st.integers(1, 4), st.permutations(range(5)))
def test_a_ban_neither_makes_nor_removes_a_stop_or_a_break(outputs, size, order):
    log_probs = -torch.tensor(order).float()
    for row in after_bans(size, outputs, log_probs):
        before, after = log_probs.argmax(), row.argmax()
        assert after == before or (WORDS[before] and (WORDS[after] or row.isinf().all()))
