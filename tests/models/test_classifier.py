import random
from copy import deepcopy
from unittest.mock import Mock

import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from recipeplan import shipped
from recipeplan.decoding.core import padded
from recipeplan.decoding.layout import plain_tokenizer
from recipeplan.experiments.random_models import learnt_tokenizer
from recipeplan.models.classifier import (
    MAX_TOKENS,
    InstructionEncoder,
    StageClassifier,
    UnpaddedClassifier,
)
from recipeplan.store.results import PLAN_AWARE, Results
from recipeplan.training.tasks import classifier_task, random_prefix


def study_classifier():
    return shipped.guide(Results().schema, Results().weights("classifier"))


def test_its_training_data_holds_proper_prefixes(toy_recipes, schema, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")
    examples = classifier_task(toy_recipes, schema, 3, 0, {}).examples(tokenizer, tmp_path)
    texts = tokenizer.batch_decode(list(examples["input_ids"]), skip_special_tokens=True)
    stages = {
        step.lower(): stage
        for row in toy_recipes
        for step, stage in zip(row["instructions"], row["plan"], strict=True)
    }
    for text, label in zip(texts, examples["labels"], strict=True):
        assert {stage for step, stage in stages.items() if step.startswith(text)} == {label}
    assert 0 < sum(text in stages for text in texts) < len(texts) / 2


def test_a_text_scores_the_same_alone_and_beside_longer_ones(schema):
    texts = ["bake", "", "in a large bowl, whisk the eggs with the [SEP] sugar", "serve " * 500]
    together = StageClassifier.load(Results().weights("classifier"), schema)
    alone = [study_classifier().log_probs([text])[0] for text in texts]
    for found, expected in zip(together.log_probs(texts), alone, strict=True):
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    assert schema.named(together.predict(texts[::2])) == ["cooking", "mixing"]


def random_classifier(kind, device):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = AutoConfig.for_model(kind, vocab_size=300, initializer_range=0.3, **sizes)
    return AutoModelForSequenceClassification.from_config(config).to(device).eval()


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
@torch.no_grad()
def test_skipping_padding_changes_no_logit(kind, device):
    model = random_classifier(kind, device)
    inputs = [[2, 5, 3], [2, 7, 8, 9, 4, 3], [2, 3]]
    ids = padded(inputs, 1).to(device)
    found = UnpaddedClassifier(model)(ids.cpu().numpy(), (ids != 1).cpu().numpy())
    torch.testing.assert_close(found, model(ids, ids != 1).logits)


@pytest.mark.parametrize("kind", ["distilbert", "electra"])  # the one is unpadded, the other not
@torch.no_grad()
def test_the_memo_gives_the_model_s_answers_as_it_grows_and_is_emptied(kind, device, monkeypatch):
    monkeypatch.setattr("recipeplan.models.classifier._MEMO_SIZE", 20)
    stream, words = random.Random(0), ["stir", "the", "soup"]
    model, tokenizer = random_classifier(kind, device), learnt_tokenizer(words, 300, True)
    plain, classifier = deepcopy(model), StageClassifier(model, tokenizer, pass_tokens=16)
    for count in (1, 9, 30, 0, 9):
        texts = [" ".join(stream.choices(words, k=stream.randrange(5))) for _ in range(count)]
        for text, found in zip(texts, classifier.log_probs(texts), strict=True):
            ids = torch.tensor([tokenizer.encode(text)], device=device)
            torch.testing.assert_close(
                found, plain(ids).logits[0].log_softmax(0), atol=1e-4, rtol=0
            )


def test_encoding_word_by_word_gives_the_tokenizer_s_ids():
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")
    texts = [
        "a " * 2000,
        " " * 199,
        "",
        " Sauté  1½ cups,\tthen\x1cfold-in [SEP] 豆腐 ",
        "unbelievably, " * 40,
        "x" * 200,
    ]
    plain = plain_tokenizer(tokenizer)
    plain.enable_truncation(MAX_TOKENS)
    assert InstructionEncoder(tokenizer)(texts) == [plain.encode(t.lower()).ids for t in texts]


def test_a_pass_that_fails_leaves_no_wrong_answer_in_the_memo(monkeypatch):
    model, tokenizer = random_classifier("distilbert", "cpu"), learnt_tokenizer(["a"], 300, True)
    classifier = StageClassifier(model, tokenizer)
    with monkeypatch.context() as full, pytest.raises(torch.OutOfMemoryError):
        full.setattr(UnpaddedClassifier, "__call__", Mock(side_effect=torch.OutOfMemoryError))
        classifier.log_probs(["stir"])
    assert classifier.log_probs(["stir"]).equal(
        StageClassifier(model, tokenizer).log_probs(["stir"])
    )


def test_its_bounds_are_three_times_as_wide_as_its_errors():
    stream, rows = random.Random(0), Results().outputs(PLAN_AWARE)
    steps = [step for row in rows for step in row["instructions"]][:150]
    texts = [random_prefix(step, stream) for step in steps]
    for stage in range(7):
        least, most = study_classifier().bounds(texts, [stage] * len(texts))
        exact = study_classifier().score(texts, [stage] * len(texts))
        third = (most - least) / 3
        assert (least + third <= exact).all() and (most - least).max() < 1
        assert ((exact <= most - third) | (most == 0)).all()
