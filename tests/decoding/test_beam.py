import pytest

from recipeplan.decoding.beam import BeamSearch, by_beams, by_text


@pytest.mark.parametrize("beams", [2, 5])
@pytest.mark.parametrize("limit", [4, 25])
def test_batched_beam_search_equals_transformers_one_at_a_time(
    model, prompts, library_generate, search, beams, limit
):
    outputs = search(model, prompts, [BeamSearch(beams, limit, {0}) for _ in prompts], at_once=4)
    expected = [library_generate(model, prompt, limit, num_beams=beams) for prompt in prompts]
    assert [output.tokens for output in outputs] == expected
    assert [output.truncated for output in outputs] == [len(t) == limit for t in expected]


@pytest.mark.parametrize("least", [0, 6])
def test_the_search_in_tensors_ends_with_the_hypotheses_of_the_one_on_text(
    model, prompts, search, least
):
    found = []
    for choose in (by_beams, by_text):
        searches = [BeamSearch(3, 20 - 3 * n, {0, 5}, least=least) for n in range(len(prompts))]
        search(model, prompts, searches, at_once=3, choose=choose)
        found.append([[(h.tokens, h.log_prob) for h in one.finished] for one in searches])
    assert found[0] == found[1]
    assert all(len(tokens) > least for one in found[0][:-1] for tokens, _ in one)
