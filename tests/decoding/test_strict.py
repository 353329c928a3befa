"""The guarantees of strict decoding hold even for a model that writes nonsense."""

import random
import re

import pytest

import recipeplan
from recipeplan.tagging.tagger import Tagger


def indifferent(steps, stages):
    return [1.0] * len(steps)


def strict(model, recipes, plans, scorer=indifferent, **options):
    options |= {"method": "strict", "model": model, "scorer": scorer}
    written = recipeplan.generate_all(recipes, plans=plans, **options)
    return [generation.instructions for generation in written]


@pytest.mark.parametrize("seed", range(3))
def test_there_is_one_new_finished_sentence_for_each_stage(
    any_model, short_and_long, schema, seed, monkeypatch
):
    monkeypatch.delattr(Tagger, "tags")  # the decoder must not call what scores it
    stream = random.Random(seed)
    plans = [stream.choices(schema.names, k=stream.randint(1, 4)) for _ in short_and_long]
    cap = 12 * max(map(len, plans)) + 10 * seed
    written = strict(any_model, short_and_long, plans, max_new_tokens=cap)
    for plan, steps in zip(plans, written, strict=True):
        assert len(set(steps)) == len(steps) == len(plan)
        assert all(re.fullmatch(r"\w[^\n]*[.!]", step) for step in steps)


def test_a_batch_writes_what_one_at_a_time_does(any_model, short_and_long):
    def written(size):
        plans = [["mixing", "final"], ["cooking"] * 3]
        return strict(any_model, short_and_long, plans, max_new_tokens=48, batch_size=size)

    assert written(64) == written(1)


def test_a_user_s_scorer_decides_the_stages(short_and_long):
    verbs = {"mixing": "stir", "final": "serve", "transferring": "pour"}

    def scorer(steps, stages):
        pairs = zip(steps, stages, strict=True)
        return [float(step.lower().startswith(verbs[stage])) for step, stage in pairs]

    (steps,) = strict("small", short_and_long[:1], [list(verbs)], scorer, max_new_tokens=48)
    assert [step.split()[0].lower() for step in steps] == list(verbs.values())
