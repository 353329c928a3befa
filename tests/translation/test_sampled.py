import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from recipeplan.models.loading import load_base
from recipeplan.translation.task import shortlist, train_with_sampled_softmax
from recipeplan.translation.translator import teacher_forced


def test_the_drawn_tokens_stand_for_all_that_are_left_out():
    tokens, weights = shortlist(torch.tensor([7, 3, 7]), 100, 10)
    assert tokens[:2].tolist() == [3, 7]
    assert len(tokens.unique()) == 12
    assert float(weights.exp().sum()) == pytest.approx(100)


@pytest.mark.parametrize(
    ("auto_class", "name"),
    [
        (AutoModelForCausalLM, "openai-community/gpt2"),
        (AutoModelForSeq2SeqLM, "facebook/bart-base"),
    ],
)
def test_with_every_token_drawn_it_is_the_exact_loss(auto_class, name):
    torch.manual_seed(0)
    model = load_base(auto_class, name, tiny=True)[0].eval()
    inputs = teacher_forced(model.config, [([9, 8, 7], [20, 21]), ([6, 5], [22, 23, 24])])
    train_with_sampled_softmax(model, torch.tensor([5]), model.config.vocab_size)
    logits = model(**inputs).logits
    exact = torch.nn.functional.cross_entropy(logits.flatten(0, 1), inputs["labels"].flatten())
    model.training = True  # of the outer module only, so dropout stays off
    torch.testing.assert_close(model(**inputs)["loss"], exact)
