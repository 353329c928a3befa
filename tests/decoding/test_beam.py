from functools import partial

import pytest
import torch

from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.layout import Prompt, Transcript
from recipeplan.decoding.ruled_beam import RuledSearch, plan_in_beam, ruling
from recipeplan.decoding.rules import Guide, greedy


@pytest.mark.parametrize("beams", [2, 5])
@pytest.mark.parametrize("limit", [4, 25])
def test_batched_beam_search_equals_transformers_one_at_a_time(
    model, prompts, library_generate, search, beams, limit
):
    outputs = search(model, prompts, [BeamSearch(beams, limit, {0}) for _ in prompts], at_once=4)
    expected = [library_generate(model, prompt, limit, num_beams=beams) for prompt in prompts]
    assert [output.tokens for output in outputs] == expected
    assert [output.truncated for output in outputs] == [len(t) == limit for t in expected]


def test_a_token_that_strays_acts_as_a_stop(model, prompts, search):
    def strayed(tokens):
        return tokens[-1] == 5

    straying = [BeamSearch(3, 20 - 3 * n, {0}, strayed) for n in range(len(prompts))]
    stopping = [BeamSearch(3, 20 - 3 * n, {0, 5}) for n in range(len(prompts))]
    for one in straying:
        one.width += 1
    assert search(model, prompts, straying, 3) == search(model, prompts, stopping, 3)
    assert any(one.finished[0].tokens[-1] == 5 for one in straying)


def test_bans_hold_even_when_they_rule_out_all_the_likely_tokens(
    model, prompts, search, write, layout
):
    bans = Constraints(layout.spelling, [*"abcdefghi", "j j"])
    beam = search(model, prompts, [BeamSearch(3, 8, {0}, bans=bans) for _ in prompts])
    texts = [layout.spelling(o.tokens) for o in write(model, prompts, greedy, 8, bans=bans) + beam]
    assert set("".join(texts)) == set(" j\n") and not any("j j" in text for text in texts)


@pytest.fixture
def ruled(model, prompts, search, layout):
    def ruled(rule, beams=3, width=2, limit=12, plan=(), at_once=4):
        texts = (Transcript(layout, Prompt(None, plan, prompt, limit)) for prompt in prompts)
        searches = [RuledSearch(text, beams, width) for text in texts]
        search(model, prompts, searches, at_once, partial(by_beams, rescore=ruling(rule, Guide)))
        return searches

    return ruled


@pytest.mark.parametrize("rule", [greedy, lambda c: c.log_probs - torch.inf])
def test_a_rule_that_gives_the_log_probabilities_or_bans_all_is_beam_search(
    model, prompts, search, ruled, rule
):
    plain = [BeamSearch(3, 12, {0}) for _ in prompts]
    search(model, prompts, plain, 4)
    assert [one.finished for one in ruled(rule)] == [one.finished for one in plain]


class ByLength(Guide):
    def score(self, steps, stages):
        return [-len(step) * stage / 20 for step, stage in zip(steps, stages, strict=True)]


def test_with_the_plan_in_a_beam_each_step_counts_once(model, prompts, ruled, layout):
    plan, guide = [1, 3], ByLength()
    for prompt, one in zip(prompts, ruled(plan_in_beam(guide, 0.5), 5, 12, 20, plan), strict=True):
        for tokens, score, _, truncated in one.finished[:3]:
            ids = torch.tensor([[*prompt, *tokens]], device=model.device)
            log_probs = model(ids).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
            steps = [step[:9] for step in layout.steps(tokens)]  # five words
            fits = guide.score(steps[:2], plan[: len(steps)])
            costs = 2 * len(steps[2:]) + (0 if truncated else len(plan[len(steps) :]))
            expected = log_probs[range(len(tokens)), tokens].sum().item() + sum(fits) - costs
            assert 2 * score == pytest.approx(expected, abs=1e-3)


def test_a_rule_sees_each_beam_s_own_text_and_its_scores_add_up(ruled, layout):
    def rule(c):
        written = [[token for token in row if token >= 0] for row in c.written.tolist()]
        assert c.instructions == list(map(layout.steps, written))
        return (c.tokens == 4) * 2.0 - (c.tokens == 0) * 1.0

    for one in ruled(rule, width=12):
        assert one.finished[0][:2] == ((4,) * 12, 24)
