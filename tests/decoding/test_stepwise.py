from types import SimpleNamespace

import pytest
import torch

from recipeplan.decoding.layout import Prompt, Transcript
from recipeplan.decoding.rules import greedy, top_k, without_bare_labels


@pytest.mark.parametrize("rows", [1, 2, 64])
def test_refilled_greedy_equals_transformers_one_at_a_time(
    model, prompts, library_generate, write, rows
):
    limits = [20, 3, 20, 11, 20, 1]
    outputs = write(model, prompts, greedy, limits, rows=rows)
    for prompt, limit, output in zip(prompts, limits, outputs, strict=True):
        assert output.tokens == library_generate(model, prompt, limit)
        assert output.truncated == (len(output.tokens) == limit)


def test_a_row_that_ends_is_refilled_at_once(model, prompts, write):
    sizes = []

    def never_stop(candidates):
        sizes.append(len(candidates.tokens))
        return (candidates.tokens > 0).float()

    write(model, prompts, never_stop, [14, 2, 2, 2, 2, 2], rows=2)
    assert sizes == [2] * 15


def test_a_rule_sees_the_text_so_far_and_the_plan(model, prompts, write, layout):
    seen = []

    def rule(c):
        seen.extend(
            zip(
                c.written.tolist(),
                c.instructions,
                c.steps,
                c.tokens.tolist(),
                c.stages.tolist(),
                strict=True,
            )
        )
        return (c.tokens > 0).float()

    outputs = write(model, prompts, rule, [9, 3, 12, 5, 7, 8], plans=[[4, 6]] * 6, rows=4)
    for written, instructions, steps, tokens, stage in seen:
        so_far = [token for token in written if token >= 0]
        assert any(output.tokens[: len(so_far)] == so_far for output in outputs)
        place = layout.place(so_far)
        assert instructions == layout.steps(so_far)
        has_ended = any(so_far == output.tokens for output in outputs)
        assert stage == (6 if place.step else 4) or (has_ended and stage == -1)
        assert steps == [layout.text([*place.tokens, token]) for token in tokens]


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(model, prompts, write):
    assert write(model, prompts, top_k(1)) == write(model, prompts, top_k(1), rows=1)
    assert write(model, prompts, top_k(1)) != write(model, prompts, top_k(2))


def test_top_k_draws_in_proportion_to_probability(layout):
    texts = [Transcript(layout, Prompt(None, (), [n], 1)) for n in range(4000)]
    log_probs = torch.tensor([[0.3, 0.1]] * 4000).log()
    scores = top_k(0)(SimpleNamespace(transcripts=texts, log_probs=log_probs))
    assert float(scores[:, 0].mean()) == pytest.approx(0.75, abs=0.03)


def test_a_step_is_not_ended_after_one_word(model, prompts, write, layout):
    def hasty(candidates):
        return (candidates.tokens == 1).float() - (candidates.tokens == 0).float()

    def steps(rule):
        outputs = write(model, prompts, rule, 9, width=12)
        return {len(step.split()) for output in outputs for step in layout.steps(output.tokens)}

    assert (steps(hasty), steps(without_bare_labels(hasty))) == (set(), {2})
