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
@given(st.lists(PHRASES, max_size=3), TOKENS)
def test_the_clauses_met_equal_a_naive_scan(clauses, tokens):
    constraints = Constraints(spelt, clauses)
    expected = [any(spans(phrase, spelt(tokens)) for phrase in phrases) for phrases in clauses]
    met = constraints.met(read(constraints, tokens))
    assert [bool(met >> index & 1) for index in range(len(clauses))] == expected


@settings(max_examples=400)
@given(PHRASES, PHRASES, TOKENS)
def test_a_banned_phrase_survives_only_inside_a_required_one(banned, required, tokens):
    text = spelt(Constraints(spelt, [required], banned).trimmed(tokens))
    excuses = [span for phrase in set(required) - set(banned) for span in spans(phrase, text)]
    for start, end in (span for phrase in banned for span in spans(phrase, text)):
        assert any(a <= start and end <= b for a, b in excuses)


def on_pieces(pieces, **rules):
    data = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    constraints = Constraints(
        lambda ids: b"".join(data[i] for i in ids).decode(errors="replace"), **rules
    )
    progress = read(constraints, range(len(pieces)))
    return constraints.met(progress) if progress and constraints.may_end(progress) else None


@pytest.mark.parametrize(
    ("pieces", "rules", "met"),
    [
        ([" a", " a", " a", " b"], {"clauses": [["a a b"]]}, 1),
        ([" egg"], {"clauses": [["egg"]]}, 1),
        ([" egg", "plant"], {"clauses": [["egg"]]}, 0),
        ([" cream", ",", " cheese"], {"clauses": [["cream cheese"]]}, 0),
        ([" cream", " cheese"], {"clauses": [["cream cheese"]], "banned": ["cream"]}, 1),
        ([" cream", " cheese"], {"clauses": [["cream cheese"]], "banned": ["cheese"]}, 1),
        ([" cream", " sauce"], {"clauses": [["cream cheese"]], "banned": ["cream"]}, None),
        ([" cream"], {"clauses": [["cream"]], "banned": ["cream"]}, None),
        ([" egg", "plant"], {"banned": ["egg"], "allowed": ["eggplant"]}, 0),
        (["(P", "ea", "NUT"], {"banned": ["peanut"]}, None),
        ([" cr", b"\xc3", b"\xa8", "me"], {"banned": ["creme"]}, None),
    ],
)
def test_known_cases(pieces, rules, met):
    assert on_pieces(pieces, **rules) == met


@pytest.mark.parametrize(
    "pair", ["peanut peanuts", "berry berries", "tomato tomatoes", "leaf leaves", "radish radishes"]
)
def test_each_number_of_a_word_gives_the_other(pair):
    one, many = pair.split()
    assert many in inflections(one)
    assert one in inflections(many)
