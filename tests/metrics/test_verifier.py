import random
from collections import Counter

import pytest

from recipeplan import Procedure
from recipeplan.metrics.verifier import SPOILINGS, Verifier, spoilt, with_spoilings


@pytest.mark.parametrize("seed", range(5))
def test_a_spoilt_copy_differs_by_just_its_fault(seed):
    steps, stream = list("abcde"), random.Random(seed)
    swapped, dropped, repeated = (spoilt(steps, how, stream) for how in SPOILINGS)
    assert swapped != steps == sorted(swapped)
    assert len(dropped) == 4 and dropped == sorted(dropped)
    assert list(Counter(repeated)) == steps and len(repeated) == 6


def test_it_learns_to_prefer_a_real_recipe_and_keeps_that_when_saved(schema, tmp_path):
    def recipe(food):
        steps = [f"{verb} the {food}." for verb in ("Peel", "Chop", "Boil", "Serve")]
        return Procedure.from_text(f"Boiled {food}", [food], steps)

    trained = Verifier(schema)
    trained.fit(map(recipe, ["yam", "leek", "beet"] * 30), seed=0)
    trained.save(tmp_path / "weights.npy")
    verifier = Verifier.load(tmp_path / "weights.npy", schema)
    for real, copies in with_spoilings([recipe("turnip")] * 5, seed=1):
        best_copy = max(verifier.probability(real, steps) for steps in copies.values())
        assert verifier.probability(real, real.instructions) > best_copy
