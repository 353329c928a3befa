from itertools import product

import pytest
import torch

from recipeplan.decoding.beam import BeamSearch, NeuroLogic
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.rules import greedy


def spelt(tokens):
    """Each token is a word, but for the stop token."""
    return "".join(f" w{token}" if token else "\n" for token in tokens)


def rules(clauses=(), banned=()):
    return Constraints(spelt, [list(map(spelt, clause)) for clause in clauses], map(spelt, banned))


def holds(tokens, phrase):
    return f"{spelt(phrase)} " in f"{spelt(tokens)} "


def clauses_met(tokens, clauses):
    return sum(any(holds(tokens, phrase) for phrase in clause) for clause in clauses)


def test_with_no_clauses_it_equals_beam_search(model, prompts, search):
    plain = search(model, prompts, [BeamSearch(4, 15, {0}) for _ in prompts])
    assert search(model, prompts, [NeuroLogic(4, 15, {0}, rules(), []) for _ in prompts]) == plain


@pytest.mark.parametrize(
    ("clauses", "banned"),
    [([[[3]], [[4, 5], [6]]], [[7]]), ([[[2, 2, 9]], [[8]]], []), ([[[1]]], [[5], [1, 1]])],
)
def test_an_exhaustive_unpruned_beam_equals_enumeration(model, search, clauses, banned):
    prompt, everything = [5, 3], list(product(range(12), repeat=3))
    ids = torch.tensor([[*prompt, *tokens] for tokens in everything], device=model.device)
    log_probs = model(ids).logits[:, 1:-1].log_softmax(-1).gather(2, ids[:, 2:, None])[..., 0]
    ranks = {}
    for tokens, terms in zip(everything, log_probs.tolist(), strict=True):
        length = tokens.index(0) + 1 if 0 in tokens else 3
        text = tuple(token for token in tokens[:length] if token)
        if not any(holds(text, phrase) for phrase in banned):
            ranks[text] = (clauses_met(text, clauses), sum(terms[:length]) / length)

    exhaustive = NeuroLogic(2000, 3, {0}, rules(clauses, banned), clauses, None, 2000, len(clauses))
    assert tuple(search(model, [prompt], [exhaustive])[0].tokens) == max(ranks, key=ranks.get)


def test_it_meets_more_clauses_than_beam_search_alone_and_batched(model, prompts, search):
    clauses = [[[3]], [[4, 5]], [[11], [10]], [[7]]]

    def constrained(some):
        return search(model, some, [NeuroLogic(5, 12, {0}, rules(clauses), clauses) for _ in some])

    outputs, plain = (
        constrained(prompts),
        search(model, prompts, [BeamSearch(5, 12, {0}) for _ in prompts]),
    )
    assert outputs == [constrained([prompt])[0] for prompt in prompts]
    ours, theirs = (sum(clauses_met(o.tokens, clauses) for o in each) for each in (outputs, plain))
    assert ours > theirs


def test_bans_hold_even_when_they_rule_out_all_the_likely_tokens(model, prompts, search, write):
    bans = [rules(banned=[[token] for token in range(1, 11)]) for _ in prompts]
    likeliest = write(model, prompts, greedy, 8, bans=bans[0])
    beam = search(model, prompts, [BeamSearch(3, 8, {0}, each) for each in bans])
    assert {token for output in likeliest + beam for token in output.tokens} == {11}
