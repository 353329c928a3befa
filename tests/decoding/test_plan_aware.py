import random

import pytest
import torch

from recipeplan.decoding.rules import Guide, greedy, plan_aware

STEP_END, LIMIT = 1, 25
PLANS = [[0, 1, 2], [2], [1, 1, 0, 2], [2, 0], [1], [0, 2, 1]]


def stage_probabilities(step):
    stream = random.Random(str(step))
    weights = torch.tensor([stream.random() ** 3 + 1e-3 for _ in range(3)], dtype=torch.double)
    return weights / weights.sum()


class RandomGuide(Guide):
    calls = 0

    def score(self, steps, stages):
        self.calls += len(steps)
        pairs = zip(steps, stages, strict=True)
        return [stage_probabilities(step)[stage].log().item() for step, stage in pairs]


class RoughGuide(RandomGuide):
    def bounds(self, steps, stages):
        scores, shifts = torch.tensor(RandomGuide().score(steps, stages)), torch.rand(len(steps))
        return scores - shifts - 1e-4, (scores + 1.0001 - shifts).clamp(max=0)


def equation_3(model, layout, prompt, plan, alpha, size):
    """The paper's formula as it stands: no batch, no cache, no logarithms and no pruning."""
    written, step, finished = [], [], 0
    while len(written) < LIMIT:
        ids = torch.tensor([prompt + written], device=model.device)
        best = model(ids).logits[0, -1].double().softmax(-1).topk(size)
        stage = plan[min(finished, len(plan) - 1)]
        products = {
            token: p ** (1 - alpha)
            * stage_probabilities(layout.text([*step, token]))[stage] ** alpha
            for p, token in zip(best.values.tolist(), best.indices.tolist(), strict=True)
        }
        token = max(products, key=products.get)
        if token == 0:
            break
        written.append(token)
        finished += token == STEP_END and bool(step)
        step = [] if token == STEP_END else [*step, token]
    return written


@pytest.fixture
def guided(model, prompts, write):
    def guided(alpha, size=5, guide=None):
        rule = plan_aware(guide or RandomGuide(), alpha)
        return write(model, prompts, rule, LIMIT, size, PLANS, rows=4)

    return guided


@pytest.mark.parametrize(("alpha", "size"), [(0.2, 5), (0.5, 3), (0.9, 5), (1.0, 5)])
def test_batched_and_pruned_decoding_equals_the_equation(
    model, prompts, layout, guided, alpha, size
):
    cases = zip(prompts, PLANS, strict=True)
    expected = [equation_3(model, layout, *case, alpha, size) for case in cases]
    assert [output.tokens for output in guided(alpha, size)] == expected
    assert [output.tokens for output in guided(alpha, size, RoughGuide())] == expected


def test_at_alpha_0_or_with_one_candidate_it_is_greedy(model, prompts, write, guided):
    assert guided(0.0) == guided(0.8, size=1) == write(model, prompts, greedy) != guided(0.8)


def test_pruning_spares_the_guide_most_candidates(guided):
    guide = RandomGuide()
    tokens = sum(len(output.tokens) + 1 for output in guided(0.3, guide=guide))
    assert 0 < guide.calls < 0.8 * 5 * tokens


def test_between_steps_the_generator_decides_alone(
    model, prompts, write, guided, layout, monkeypatch
):
    monkeypatch.setattr(layout, "place", lambda tokens: None)
    guide = RandomGuide()
    assert guided(1.0, guide=guide) == write(model, prompts, greedy)
    assert guide.calls == 0
