import random
from functools import cache
from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.core import NoRepeatNGram
from recipeplan.decoding.loop import decode
from recipeplan.decoding.neurologic import AS_RELEASED, NeuroLogic, PhraseTable, Tuning

PER_TOKEN = Tuning(length_penalty=1)
START = 30  # the toy's last token, which only prompts hold
# What the authors' search (GXimingLu/neurologic_decoding at 6694be9, with the settings of its
# lm/decode.sh) wrote for `toy_case(0)`, `toy_case(1)` and so on.
RELEASED = [
    "3 0",
    "3 15 0",
    "4 10 14 22 21 1",
    "29 18 9 21 4 9 19 16 16 21 20 0",
    "16 24 0",
    "2 11 25 5 6 28 23 27 8 3 9 28",
    "4 2 1 18 6 21",
    "29 18 9 21 27 7",
    "13 4 15 9 4 27 21 22 12 12 0",
    "3 9 28 23 27 8 3 9 26 6 21 1 8 22 0",
    "4 10 6 3 29 29",
    "2 7 20 19 27 23 6 20 20 6 25 18 0",
    "13 17 3 19 20 11 28 26 17 25 12 15",
    "2 11 25 5 6 5 22 25 28 15 26 21",
    "4 10 14 2 17 17 23 15 23 5 17 2 22 24 8 2 16 22 25 29 25 14 15 19 0",
    "29 18 9 21 4 9",
    "14 19 19 12 0",
    "3 9 28 23 27 8 3 9 26 6 21 1",
    "4 10 6 5 11 5",
    "29 18 9 21 12 0",
    "13 17 3 19 20 11 28 26 17 25 12 15",
    "3 2 24 15 19 9 7 21 25 10 17 28",
    "4 10 14 2 17 17",
    "22 0",
    "21 6 20 0",
    "3 15 0",
    "4 10 14 20 0",
    "29 18 9 21 4 9 13 13 28 3 26 22 19 20 3 0",
    "13 4 5 18 20 26 12 24 10 25 12 15 13 18 5 15 18 15 21 18 10 24 8 24 24",
    "3 2 24 15 10 13",
    "4 2 1 18 29 0",
    "20 26 8 1 6 0",
]


class Toy:
    """An engine whose logits depend on the last two tokens. Token 0 is the end."""

    refills = True

    def __init__(self, seed, device):
        stream, size = random.Random(seed), START + 1
        logits = torch.tensor([stream.gauss(0, 2.5) for _ in range(size**3)]).view(size, size, size)
        logits[..., START] = -50 - logits[..., START].abs()
        logits[..., 0] += 1.5
        self.logits, self.device = logits.to(device), torch.device(device)

    def prefill(self, first_row, prompts):
        return prompts

    def forward(self, batch, tokens, columns):
        earlier = batch.tokens.gather(2, batch.lengths[..., None] - 1)
        return self.logits[earlier[:, : tokens.shape[1], 0], tokens]

    reorder = retire = lambda self, rows: None


toy = cache(Toy)


def toy_case(seed):
    """Beams, the cap, clauses, the prompt's length and the stop tokens."""
    stream, seen, clauses = random.Random(seed), set(), []
    beams, limit = stream.choice([2, 3, 5, 5, 8]), stream.choice([6, 12, 25])
    for _ in range(stream.randint(1, 6)):
        lengths = (stream.choice([1, 1, 2, 3]) for _ in range(stream.randint(1, 3)))
        if clause := {tuple(stream.choices(range(1, START), k=k)) for k in lengths} - seen:
            clauses.append(clause)
            seen |= clause
    length, is_free = stream.randint(5, 9), all(1 not in phrase for phrase in seen)
    return beams, limit, clauses, length, stream.choice([{0}, {0, 1}]) if is_free else {0}


def test_it_writes_the_tokens_of_the_authors_search(device):
    every_token, found = torch.ones(START + 1, dtype=torch.bool, device=device), []
    for seed in range(len(RELEASED)):
        beams, limit, clauses, length, stops = toy_case(seed)
        one = NeuroLogic(
            PhraseTable([clauses], ~every_token), 0, AS_RELEASED, length, beams, limit, stops
        )
        search = ([[START] * length], [one].__getitem__, by_beams, limit, beams, beams)
        list(decode(toy(seed % 4, device), *search, NoRepeatNGram(3, every_token)))
        found.append(one.output())
    expected = [list(map(int, text.split())) for text in RELEASED]
    ends = [tokens[-1] in toy_case(seed)[4] for seed, tokens in enumerate(expected)]
    assert found == [(t[: len(t) - end], not end) for t, end in zip(expected, ends, strict=True)]


def holds(tokens, phrase, inside_word=()):
    places = range(len(tokens))
    ends = (n + len(phrase) for n in places if list(tokens[n : n + len(phrase)]) == phrase)
    return any(end == len(tokens) or tokens[end] not in inside_word for end in ends)


def clauses_met(tokens, clauses):
    return sum(any(holds(tokens, phrase) for phrase in clause) for clause in clauses)


TOKENS = st.integers(0, 3)
CLAUSES = st.lists(st.lists(st.lists(TOKENS, min_size=1, max_size=4), max_size=3), max_size=3)


@settings(max_examples=200, deadline=None)
@given(CLAUSES, CLAUSES, st.lists(TOKENS, max_size=10))
def test_the_tracker_equals_a_naive_scan(others, clauses, tokens):
    """Token 3 goes on with a word, as "plant" does."""
    table = PhraseTable([others, clauses], torch.arange(4) == 3)
    root, notes = torch.tensor(table.roots[1:]), torch.zeros(1, 2, dtype=torch.long)
    for token in tokens:
        notes = table.read(root, notes, torch.tensor([token]))
    expected = [any(holds(tokens, phrase, {3}) for phrase in clause) for clause in clauses]
    met = table.met(root, notes)
    assert [bool(met >> index & 1) for index in range(len(clauses))] == expected
    assert table.count(met) == sum(expected)


def test_clauses_past_the_last_bit_count_as_one():
    table = PhraseTable([[[[token]] for token in range(70)]], torch.zeros(70, dtype=torch.bool))
    assert table.count(table.serves[table.roots]) == 63


def searches(model, clauses, *search, tuning=PER_TOKEN):
    """One for each set of clauses."""
    table = PhraseTable(clauses, torch.zeros(12, dtype=torch.bool, device=model.device))
    return [NeuroLogic(table, n, tuning, 0, *search) for n in range(len(clauses))]


def test_with_no_clauses_it_equals_beam_search(model, prompts, search):
    """Where a text ends, the release fills its place from fewer tokens. So here none does."""
    plain = [BeamSearch(4, 15, ()) for _ in prompts]
    unconstrained = searches(model, [[]] * len(prompts), 4, 15, ())
    assert search(model, prompts, unconstrained) == search(model, prompts, plain)


@pytest.mark.parametrize(
    ("clauses", "banned"),
    [([[[3]], [[4, 5], [6]]], [[7]]), ([[[2, 2, 9]], [[8]]], []), ([[[2]]], [[5], [3, 3]])],
)
def test_an_exhaustive_unpruned_beam_equals_enumeration(model, search, layout, clauses, banned):
    """With no stop token, since the search lets few texts end before they meet every clause."""
    prompt, everything = [5, 3], list(product(range(12), repeat=3))
    ids = torch.tensor([[*prompt, *tokens] for tokens in everything], device=model.device)
    log_probs = model(ids).logits[:, 1:-1].log_softmax(-1).gather(2, ids[:, 2:, None])[..., 0]
    ranks = {
        tokens: (clauses_met(tokens, clauses), log_prob)
        for tokens, log_prob in zip(everything, log_probs.sum(1).tolist(), strict=True)
        if not any(holds(tokens, phrase) for phrase in banned)
    }
    bans = Constraints(layout.spelling, map(layout.spelling, banned))
    unpruned = Tuning(pool=2000, clauses_behind=len(clauses))
    exhaustive = searches(model, [clauses], 2000, 3, (), None, bans, tuning=unpruned)
    assert tuple(search(model, [prompt], exhaustive)[0].tokens) == max(ranks, key=ranks.get)


def test_it_meets_more_clauses_than_beam_search_alone_and_batched(model, prompts, search):
    clauses = [[[[3 + n]], [[4, 5]], [[11], [10]], [[2]]][n % 2 :] for n in range(len(prompts))]
    outputs = search(model, prompts, searches(model, clauses, 5, 12, {0}), at_once=4)
    assert outputs == search(model, prompts, searches(model, clauses, 5, 12, {0}), at_once=1)
    plain = search(model, prompts, [BeamSearch(5, 12, {0}) for _ in prompts])
    ours, theirs = (
        sum(map(clauses_met, (o.tokens for o in each), clauses)) for each in (outputs, plain)
    )
    assert ours > theirs
