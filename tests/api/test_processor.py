import pytest
import torch

import recipeplan
from recipeplan import RecipeplanError
from recipeplan.models.generator import Generator

PLANS = [["cooking", "final"], ["mixing"]]


def by_length(steps, stages):
    return [(len(step + stage) % 7) / 7 for step, stage in zip(steps, stages, strict=True)]


@pytest.fixture(scope="module")
def library(any_model):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(any_model, padding_side="left")
    return AutoModelForCausalLM.from_pretrained(any_model), tokenizer


def generated(library, processor, recipes, **options):
    model, tokenizer = library
    prompts = [processor.prompt(recipe.title, recipe.ingredients) for recipe in recipes]
    inputs = tokenizer.pad({"input_ids": prompts}, return_tensors="pt")
    output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=10, **options)
    return output[:, inputs["input_ids"].shape[1] :].tolist()


def test_generate_with_it_writes_what_plan_aware_decoding_does(any_model, library, short_and_long):
    options = {"alpha": 0.6, "scorer": by_length}
    ours = recipeplan.generate_all(
        short_and_long,
        plans=PLANS,
        method="plan-aware",
        model=any_model,
        max_new_tokens=10,
        **options,
    )
    expected = [" ".join(generation.instructions).lower() for generation in ours]
    processor = recipeplan.PlanLogitsProcessor(library[1], PLANS, **options)
    unguided = recipeplan.PlanLogitsProcessor(library[1], PLANS, alpha=0, scorer=by_length)
    tokens, layout = generated(library, processor, short_and_long), Generator.load(any_model).layout
    for row, text in zip(tokens, expected, strict=True):  # ours also stops when the list does
        end = next((n for n in range(len(row)) if layout.has_strayed(row[: n + 1])), len(row))
        assert " ".join(layout.steps(row[:end])).lower() == text
    assert any(expected)
    assert generated(library, processor, short_and_long) == tokens  # it can be used again
    assert generated(library, unguided, short_and_long) != tokens


def test_after_rejected_tokens_it_goes_on_in_the_same_step(library):
    """Speculative decoding reads ahead, and then goes back."""
    tokenizer, asked = library[1], []

    def scorer(steps, stages):
        asked.append(stages[0])
        return [1.0] * len(steps)

    processor = recipeplan.PlanLogitsProcessor(tokenizer, PLANS[0], alpha=0.5, scorer=scorer)
    prompt = processor.prompt("Tea", ["tea"])
    tokens = tokenizer.encode(" Boil\n2. Serve it hot")
    for end in [*range(len(tokens) + 1), len(tokens) - 2]:
        asked.clear()
        processor(torch.tensor([prompt + tokens[:end]]), torch.zeros(1, 9))
    assert asked == ["final"]


def test_each_beam_follows_its_own_prompt_s_plan(library, short_and_long):
    asked = []

    def scorer(steps, stages):
        asked.append(stages)
        return by_length(steps, stages)

    processor = recipeplan.PlanLogitsProcessor(library[1], PLANS, alpha=0.5, scorer=scorer)
    generated(library, processor, short_and_long, num_beams=2)
    assert asked[0] == ["cooking"] * 10 + ["mixing"] * 10


def test_under_a_user_s_own_prompt_guidance_starts_at_the_first_number(library):
    tokenizer, asked = library[1], []

    def scorer(steps, stages):
        asked.append(stages[0])
        return [1.0] * len(steps)

    processor = recipeplan.PlanLogitsProcessor(tokenizer, PLANS[0], alpha=0.5, scorer=scorer)
    tokens = tokenizer.encode("Tea? Sure!\n1. Boil\n2. Serve")
    for end in range(len(tokenizer.encode("Tea?")), len(tokens) + 1):
        processor(torch.tensor([tokens[:end]]), torch.zeros(1, 9))
    assert asked == ["cooking"] * (len(tokenizer.encode(" Boil")) + 1) + ["final"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plans": "mixing"}, "a plan must be a list"),
        ({"plans": ["frying"]}, "unknown stage"),
        ({"plans": [["final"]] * 3}, "3 plans for 2 sequences"),
        ({"alpha": 2}, "not a valid value for alpha"),
        ({"scorer": lambda steps, stages: [-1.0] * len(steps)}, "must give a probability"),
        ({"scorer": lambda steps, stages: [0.5]}, "1 values for 10 steps"),
        ({"scorer": lambda steps, stages: None}, "one number a step"),
    ],
)
def test_a_mistake_is_named(library, short_and_long, options, message):
    options = {"plans": PLANS, "alpha": 0.5, "scorer": by_length, **options}
    with pytest.raises(RecipeplanError, match=message):
        generated(library, recipeplan.PlanLogitsProcessor(library[1], **options), short_and_long)
