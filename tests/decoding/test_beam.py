import pytest

from recipeplan.decoding.beam import BeamSearch


@pytest.mark.parametrize("beams", [2, 5])
@pytest.mark.parametrize("limit", [4, 25])
def test_batched_beam_search_equals_transformers_one_at_a_time(
    model, prompts, library_generate, search, beams, limit
):
    outputs = search(model, prompts, [BeamSearch(beams, limit, {0}) for _ in prompts], at_once=4)
    expected = [library_generate(model, prompt, limit, num_beams=beams) for prompt in prompts]
    assert [output.tokens for output in outputs] == expected
    assert [output.truncated for output in outputs] == [len(t) == limit for t in expected]
