import re
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest
import torch

from recipeplan import RecipeplanError, generate_all, shipped
from recipeplan.decoding import loop
from recipeplan.decoding.methods import DECODERS
from recipeplan.recipes import Procedure
from recipeplan.settings import Settings

PLANS = [[2, 6], [4, 2, 4]]


def short(method, cap, **changes):
    return Settings().decoding(method, max_new_tokens=cap, **changes)


def written(recipes, decoding, batch_size, plans=PLANS, **options):
    guide = partial(shipped.guide, shipped.study().schema, shipped.study().weights("classifier"))
    options |= {"guide": guide, "batch_size": batch_size}
    return shipped.generator().write_all(recipes, plans, decoding, **options)


@pytest.mark.parametrize("method", ["beam", "plan-aware", "plan-beam"])
def test_a_short_and_a_long_prompt_give_the_same_text_alone_and_batched(short_and_long, method):
    decoding = short(method, 10, width=3, alpha=0.5)
    assert written(short_and_long, decoding, 64) == written(short_and_long, decoding, 1)


def test_at_alpha_0_the_real_models_decode_greedily(short_and_long):
    greedy = written(short_and_long, short("greedy", 8), 2)
    assert written(short_and_long, short("plan-aware", 8, alpha=0), 2) == greedy
    assert written(short_and_long, short("plan-aware", 8, alpha=0.9), 2) != greedy


def test_after_running_out_of_memory_it_goes_on_with_smaller_batches(short_and_long, monkeypatch):
    expected, step = written(short_and_long, short("greedy", 4), 2), loop.step

    def small_card(batch, tokens):
        if len(tokens) > most and (batch.lengths - batch.starts).max() > 0:
            raise torch.OutOfMemoryError
        return step(batch, tokens)

    monkeypatch.setattr(loop, "step", small_card)
    most = 1
    assert written(short_and_long, short("greedy", 4), 2) == expected
    most = 0
    with pytest.raises(RecipeplanError, match="too little memory for one recipe"):
        written(short_and_long, short("greedy", 4), 2)


def text_of(method, ingredients, avoid=()):
    recipe, decoding = (
        Procedure.from_text("Shake", ingredients),
        short(method, 18, width=2, alpha=0.5),
    )
    (output,) = written([recipe], decoding, 8, [[2]], avoid=avoid)
    return " ".join(output.instructions)


@pytest.mark.parametrize("method", [name for name in DECODERS if name != "neurologic"])
def test_an_avoided_word_and_its_plural_stay_out(method):
    ingredients = ["2 bananas", "1 cup milk"]
    assert re.search(r"\bbananas?\b", text_of(method, ingredients))
    assert not re.search(r"\bbananas?\b", text_of(method, ingredients, ["Banana"]))


def test_a_ban_does_not_block_a_longer_ingredient():
    assert "eggplant" in text_of("greedy", ["1 eggplant"], ["eggs"])
    text = text_of("neurologic", ["8 oz cream cheese", "1 cup milk or cream"], ["cream"])
    assert text.count("cream") == text.count("cream cheese") > 0


@pytest.mark.parametrize(
    ("line", "word"),
    [("1 cup peanut butter", "Peanuts"), ("2 eggs", "egg"), ("1 cup sour cream", "cream")],
)
def test_neurologic_refuses_to_avoid_what_it_must_name(line, word):
    with pytest.raises(RecipeplanError, match=f"must name .* cannot avoid '{word}'"):
        text_of("neurologic", ["1 tsp salt", line], [word])


def test_a_rule_with_beams_that_gives_the_log_probabilities_is_beam_search(short_and_long):
    ruled = replace(short("greedy", 10, width=2), beams=3)
    found = written(short_and_long, ruled, 64, rule=lambda candidates: candidates.log_probs)
    assert found == written(short_and_long, short("beam", 10, width=3), 64)


@pytest.mark.parametrize("method", DECODERS)
def test_every_method_decodes_any_model_alike_alone_and_batched(any_model, short_and_long, method):
    def texts(size):
        options = {"method": method, "alpha": 0.5, "max_new_tokens": 12, "batch_size": size}
        found = generate_all(short_and_long, plans=[["final"]] * 2, model=any_model, **options)
        return [generation.instructions for generation in found]

    batched = texts(64)
    assert batched == texts(1)
    assert any(batched)  # a random model may end at once


@pytest.mark.parametrize("method", [name for name in DECODERS if name != "strict"])
def test_no_repeat_holds_for_every_method(short_and_long, method):
    def most_repeated(no_repeat):
        decoding = short(method, 30, width=2, alpha=0.5, no_repeat=no_repeat)
        tokens = written(short_and_long[:1], decoding, 4, [[4, 2, 4]])[0].tokens
        pieces = (shipped.generator().layout.spelling([token]) for token in tokens)
        return max(Counter(piece for piece in pieces if re.match(" [a-z]", piece)).values())

    assert most_repeated(1) == 1 < most_repeated(0)


def test_no_repeat_does_not_end_a_recipe_where_two_steps_end_alike():
    generator = shipped.generator()
    layout, recipe = generator.layout, Procedure.from_text("Baked Chicken", ["4 chicken breasts"])
    steps = ["Grease a baking dish.", "Place the chicken in the baking dish."]
    *forced, _ = layout.target(steps)

    def rule(candidates):
        """Writes those steps, and then the likeliest."""
        wanted = forced[candidates.written.shape[1] :][:1] or [-1]
        return candidates.log_probs + 100 * (candidates.tokens == wanted[0])

    decoding = short("greedy", len(forced) + 3, no_repeat=4, width=2000)
    (output,) = generator.write_all([recipe], [[]], decoding, rule=rule)
    assert output.instructions[:2] == [step.lower() for step in steps]
    assert len(output.instructions) == 3
