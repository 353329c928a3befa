import pytest
from transformers import AutoTokenizer

from recipeplan import shipped
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.tasks import classifier_task


def test_its_training_data_holds_proper_prefixes(toy_recipes, schema):
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")
    examples = classifier_task(toy_recipes, schema, 3, 0, {}).encode(tokenizer)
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
