import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.recipes.words import inflections

PIECES = [" a", " b", " A", "a", "b", ",", " ", " a b"]
TOKENS = st.lists(st.integers(0, len(PIECES) - 1), max_size=10)
PHRASES = st.lists(
    st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=3).map(" ".join), max_size=3
)


def spelt(tokens):
    return "".join(PIECES[token] for token in tokens)


def read(constraints, tokens):
    progress = Progress()
    for token in tokens:
        progress = progress and constraints.after(progress, token)
    return progress


def spans(phrase, text):
    pattern = rf"(?=\b({phrase.replace(' ', ' +')})\b)"
    return [match.span(1) for match in re.finditer(pattern, text.lower())]


@settings(max_examples=400)
@given(PHRASES, PHRASES, TOKENS)
def test_a_banned_phrase_survives_only_inside_a_required_one(banned, required, tokens):
    text = spelt(Constraints(spelt, banned, required).trimmed(tokens))
    excuses = [span for phrase in set(required) - set(banned) for span in spans(phrase, text)]
    for start, end in (span for phrase in banned for span in spans(phrase, text)):
        assert any(a <= start and end <= b for a, b in excuses)


def on_pieces(pieces, **rules):
    data = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    constraints = Constraints(
        lambda ids: b"".join(data[i] for i in ids).decode(errors="replace"), **rules
    )
    progress = read(constraints, range(len(pieces)))
    return bool(progress and constraints.may_end(progress))


@pytest.mark.parametrize(
    ("pieces", "rules", "is_allowed"),
    [
        ([" a", " a", " a", " b"], {"banned": ["a a b"]}, False),
        ([" cream", ",", " cheese"], {"banned": ["cream cheese"]}, True),
        ([" cream", " cheese"], {"allowed": ["cream cheese"], "banned": ["cream"]}, True),
        ([" cream", " cheese"], {"allowed": ["cream cheese"], "banned": ["cheese"]}, True),
        ([" cream", " sauce"], {"allowed": ["cream cheese"], "banned": ["cream"]}, False),
        ([" cream"], {"allowed": ["cream"], "banned": ["cream"]}, False),
        ([" egg", "plant"], {"banned": ["egg"], "allowed": ["eggplant"]}, True),
        (["(P", "ea", "NUT"], {"banned": ["peanut"]}, False),
        ([" cr", b"\xc3", b"\xa8", "me"], {"banned": ["creme"]}, False),
    ],
)
def test_known_cases(pieces, rules, is_allowed):
    assert on_pieces(pieces, **rules) == is_allowed


@pytest.mark.parametrize(
    "pair", ["peanut peanuts", "berry berries", "tomato tomatoes", "leaf leaves", "radish radishes"]
)
def test_each_number_of_a_word_gives_the_other(pair):
    one, many = pair.split()
    assert many in inflections(one)
    assert one in inflections(many)
