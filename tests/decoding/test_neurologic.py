import random
from functools import cache
from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.core import Engine, NoRepeatNGram
from recipeplan.decoding.loop import decode
from recipeplan.decoding.neurologic import AS_RELEASED, NeuroLogic, PhraseTable, Tuning

PER_TOKEN = Tuning(length_penalty=1)
START = 60  # the toy's last token, which only prompts hold; the pool must be smaller than this
# What the authors' search (GXimingLu/neurologic_decoding at 6694be9, with the settings of its
# lm/decode.sh) wrote for `toy_case(0)`, `toy_case(1)` and so on.
RELEASED = [
    "13 36 0",
    "38 51 30 0",
    "44 28 38 0",
    "13 43 49 6 9 6 21 56 40 28 13 52 31 46 40 31 21 36 27 32 30 26 38 46 8",
    "31 43 40 1",
    "38 9 46 49 36 35 6 50 15 59 22 9",
    "19 1 36 40 12 17",
    "54 56 1 35 25 56",
    "15 15 57 42 50 29 2 44 28 0",
    "14 43 11 16 42 5 58 0",
    "19 58 0",
    "13 43 11 6 8 59 3 58 7 13 33 37 10 50 1 0",
    "51 2 32 9 3 27 6 58 47 34 42 23",
    "59 46 52 41 45 2 27 16 7 21 18 40",
    "19 52 44 30 47 9 41 10 17 36 6 25 19 27 51 43 16 56 22 12 43 5 38 47 34",
    "10 52 20 2 7 45",
    "51 2 32 9 3 27 5 28 29 5 13 59",
    "14 16 12 27 40 47 7 2 29 11 39 53",
    "44 28 38 48 5 28",
    "16 17 51 49 8 31 0",
    "51 2 32 9 3 27 5 52 24 54 6 35",
    "38 58 42 56 49 41 48 26 41 37 20 35",
    "19 58 0",
    "13 43 0",
    "13 50 5 12 42 41 34 35 23 27 0",
    "38 58 42 56 17 31",
    "19 58 21 40 8 39 53 58 22 0",
    "13 41 37 24 5 18 3 24 44 0",
    "51 2 32 9 3 27 5 52 24 44 46 46 48 56 42 53 23 31 54 12 1 45 40 34 37",
    "14 16 12 27 26 31",
    "58 16 34 52 2 26 32 11 6 3 0",
    "13 41 37 34 36 48 45 41 31 15 25 25",
]


class Toy(Engine):
    """An engine whose logits depend on the last two tokens. Token 0 is the end."""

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

    def retire(self, kept):
        """It keeps nothing of a recipe."""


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
