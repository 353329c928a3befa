import random
from types import SimpleNamespace

import pytest
import torch

from recipeplan.decoding.batch import Candidate
from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.plan_aware import PlanAware
from recipeplan.decoding.stepwise import Greedy, decode

STEP_END, LIMIT = 1, 25
PLANS = [[0, 1, 2], [2], [1, 1, 0, 2], [2, 0], [1], [0, 2, 1]]


def stage_probabilities(step):
    stream = random.Random(str(step))
    weights = torch.tensor([stream.random() ** 3 + 1e-3 for _ in range(3)], dtype=torch.double)
    return weights / weights.sum()


class RandomGuide(Guide):
    calls = 0

    def score(self, steps):
        self.calls += len(steps)
        return [stage_probabilities(step.text)[step.stage].log().item() for step in steps]


def place(tokens):
    steps = [[]]
    for token in tokens:
        if token != STEP_END:
            steps[-1].append(token)
        elif steps[-1]:
            steps.append([])
    return len(steps) - 1, steps[-1]


LAYOUT = SimpleNamespace(place=place, text=str)


def equation_3(model, prompt, plan, alpha, size):
    """The paper's formula as it stands: no batch, no cache, no logarithms and no pruning."""
    written, step, finished = [], [], 0
    while len(written) < LIMIT:
        ids = torch.tensor([prompt + written], device=model.device)
        best = model(ids).logits[0, -1].double().softmax(-1).topk(size)
        stage = plan[min(finished, len(plan) - 1)]
        products = {
            token: p ** (1 - alpha) * stage_probabilities([*step, token])[stage] ** alpha
            for p, token in zip(best.values.tolist(), best.indices.tolist(), strict=True)
        }
        token = max(products, key=products.get)
        if token == 0:
            break
        written.append(token)
        finished += token == STEP_END and bool(step)
        step = [] if token == STEP_END else [*step, token]
    return written


def plan_aware(model, prompts, alpha, size=5, guide=None, trace=None):
    chooser = PlanAware(PLANS, guide or RandomGuide(), LAYOUT, alpha, size, trace)
    return decode(model, prompts, [LIMIT] * len(prompts), {0}, chooser)


@pytest.mark.parametrize(("alpha", "size"), [(0.2, 5), (0.5, 3), (0.9, 5), (1.0, 5)])
def test_batched_and_pruned_decoding_equals_the_equation(model, prompts, alpha, size):
    expected = [equation_3(model, *case, alpha, size) for case in zip(prompts, PLANS, strict=True)]
    assert [output.tokens for output in plan_aware(model, prompts, alpha, size)] == expected


def test_at_alpha_0_or_with_one_candidate_it_is_greedy(model, prompts):
    greedy = decode(model, prompts, [LIMIT] * len(prompts), {0}, Greedy())
    assert plan_aware(model, prompts, 0.0) == greedy
    assert plan_aware(model, prompts, 0.8, size=1) == greedy
    assert plan_aware(model, prompts, 0.8) != greedy


def test_a_trace_scores_every_candidate_and_changes_no_token(model, prompts):
    pruned, traced, trace = RandomGuide(), RandomGuide(), []
    outputs = plan_aware(model, prompts, 0.3, guide=pruned)
    assert plan_aware(model, prompts, 0.3, guide=traced, trace=trace) == outputs
    assert pruned.calls < traced.calls == 5 * len(trace)


def test_the_stage_moves_on_at_each_step_end_and_stays_on_the_last():
    trace = []
    chooser = PlanAware([[2, 0]], RandomGuide(), LAYOUT, 0.5, 1, trace)
    for token in [STEP_END, 5, STEP_END, STEP_END, 6, STEP_END, 7]:
        chooser.choose([0], [[Candidate(token, 0.0)]])
    assert [decision.goal.stage for decision in trace] == [2, 2, 2, 0, 0, 0, 0]


def test_between_steps_the_generator_decides_alone():
    guide = RandomGuide()
    chooser = PlanAware([[0]], guide, SimpleNamespace(place=lambda tokens: None), 1.0, 5)
    assert chooser.choose([0], [[Candidate(5, -0.1), Candidate(6, -3.0)]]) == [5]
    assert guide.calls == 0
