import pytest
import torch

from recipeplan import generation, shipped
from recipeplan.generation import Writer
from recipeplan.settings import METHODS, Decoding

PLANS = [[4, 6], [1, 2, 4]]


def written(recipes, decoding, batch_size):
    writer = Writer(shipped.generator(), shipped.classifier())
    return sorted(
        item for batch in writer.write(recipes, PLANS, decoding, batch_size) for item in batch
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_short_and_a_long_prompt_give_the_same_text_alone_and_batched(short_and_long, method):
    decoding = Decoding(method, 24, width=3, alpha=0.5)
    assert written(short_and_long, decoding, 64) == written(short_and_long, decoding, 1)


def test_at_alpha_0_the_real_models_decode_greedily(short_and_long):
    greedy = written(short_and_long, Decoding("greedy", 24), 2)
    assert written(short_and_long, Decoding("plan-aware", 24, alpha=0), 2) == greedy
    assert written(short_and_long, Decoding("plan-aware", 24, alpha=0.9), 2) != greedy


def test_after_running_out_of_memory_it_goes_on_with_smaller_batches(short_and_long, monkeypatch):
    expected, decode = written(short_and_long, Decoding("greedy", 4), 2), generation.decode

    def small_card(model, prompts, *arguments):
        if len(prompts) > 1:
            raise torch.OutOfMemoryError
        return decode(model, prompts, *arguments)

    monkeypatch.setattr(generation, "decode", small_card)
    assert written(short_and_long, Decoding("greedy", 4), 2) == expected
