"""The guarantees of strict decoding hold even for a model that writes nonsense."""

import random

import pytest
import torch

import recipeplan
from recipeplan import shipped
from recipeplan.decoding.strict import opening_verbs
from recipeplan.recipes.tagger import Tagger
from recipeplan.settings import Settings


def strict(model, recipes, plans, **options):
    written = recipeplan.generate_all(recipes, plans=plans, method="strict", model=model, **options)
    return [generation.instructions for generation in written]


@pytest.mark.parametrize("seed", range(3))
def test_each_stage_has_one_step_that_opens_with_one_of_its_verbs(
    any_model, short_and_long, schema, seed, monkeypatch
):
    monkeypatch.delattr(Tagger, "tags")  # the decoder must not call what scores it
    stream = random.Random(seed)
    plans = [stream.choices(schema.names, k=stream.randint(1, 4)) for _ in short_and_long]
    cap = 12 * max(map(len, plans)) + 10 * seed
    written = strict(any_model, short_and_long, plans, max_new_tokens=cap)
    for plan, steps in zip(plans, written, strict=True):
        for stage, step in zip(plan, steps, strict=True):
            assert step.lower().startswith(tuple(opening_verbs(schema, stage)))


def test_a_batch_writes_what_one_at_a_time_does(any_model, short_and_long):
    def written(size):
        plans = [["mixing", "final"], ["cooking"] * 3]
        return strict(any_model, short_and_long, plans, max_new_tokens=48, batch_size=size)

    assert written(64) == written(1)


@torch.inference_mode()
@pytest.mark.parametrize("stage", ["mixing", "final"])
def test_the_verb_is_the_likeliest_over_all_its_tokens(any_model, short_and_long, schema, stage):
    generator, plan = shipped.generator(any_model), schema.ids([stage])
    decoding = Settings().decoding("strict", max_new_tokens=12, no_repeat=0)
    prompt = generator.prompt(short_and_long[0], plan, decoding)

    def log_prob(verb):
        """Minus infinity if the model would go on to a longer word."""
        log_probs = generator.model(torch.tensor([prompt.tokens + verb])).logits[0].log_softmax(-1)
        if not generator.layout.spelling([int(log_probs[-1].argmax())]).startswith((" ", ",")):
            return -torch.inf
        return log_probs[-len(verb) - 1 : -1][range(len(verb)), verb].sum()

    best = max(map(generator.layout.opening, opening_verbs(schema, stage)), key=log_prob)
    ((written,),) = generator.write([prompt], decoding)
    assert written.tokens[: len(best)] == best


def test_the_shipped_model_s_steps_have_their_stages(short_and_long):
    plan = ["mixing", "transferring", "cooking", "final"]
    (steps,) = strict("small", short_and_long[:1], [plan], avoid=["stir"])
    assert recipeplan.tag(steps) == plan and "stir" not in " ".join(steps).lower()
