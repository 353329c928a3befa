import pytest
import torch
from transformers import AutoTokenizer, DistilBertConfig, DistilBertForSequenceClassification

from recipeplan.decoding.tensors import padded
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.unpadded import distilbert_logits
from recipeplan.training.tasks import classifier_task
from recipeplan.writing import shipped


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
    together = StageClassifier(shipped.folder("classifier"), schema)
    alone = [shipped.classifier().log_probs([text])[0] for text in texts]
    for found, expected in zip(together.log_probs(texts), alone, strict=True):
        assert found == pytest.approx(expected, abs=1e-3)
    assert schema.named(together.predict(texts[::2])) == ["cooking", "mixing"]


def test_skipping_padding_changes_no_logit():
    torch.manual_seed(0)
    config = DistilBertConfig(
        vocab_size=20, dim=16, hidden_dim=24, n_layers=3, n_heads=2, initializer_range=0.3
    )
    model = DistilBertForSequenceClassification(config).eval()
    ids = padded([[1, 5, 2], [1, 7, 8, 9, 3, 2], [1, 2]], 0)
    torch.testing.assert_close(distilbert_logits(model, ids, ids != 0), model(ids, ids != 0).logits)
