import json
import math
import re

import pytest
import torch

import recipeplan
from recipeplan import Procedure, shipped
from recipeplan.cli import main
from recipeplan.errors import MissingResource
from recipeplan.metrics import scoring
from recipeplan.metrics.scoring import METRICS
from recipeplan.settings import Settings

STEPS = ["Chop the leeks.", "Simmer them in the stock."]
SOUP = {"title": "Leek Soup", "ingredients": ["2 leeks", "1 l stock"], "instructions": STEPS}


@pytest.fixture
def score(tmp_path, capsys):
    def command(prediction, *options):
        for name, row in [("references", SOUP), ("predictions", prediction)]:
            (tmp_path / name).write_text(json.dumps(row))
            options += (f"--{name}", str(tmp_path / name))
        status = main(["score", "--json", *options])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else None, re.sub("Downloading .*\n", "", err)

    return command


def test_every_metric_has_a_value_and_a_signature(score, any_model):
    found, err = score(SOUP, "--details", "--model", str(any_model))
    assert (list(found), err) == (list(METRICS), "")
    assert all(row["signature"] and row["recipes"] == 1 for row in found.values())
    perfect = ["rouge_1", "bertscore", "kendall_tau", "kendall_tau_released"]
    assert [found[name]["value"] for name in perfect] == pytest.approx([1] * 4, abs=1e-4)


def test_an_empty_output_is_scored_and_has_no_tau(score):
    found, _ = score({"instructions": []})
    assert (found["meteor"], found["requirement_coverage"], found["kendall_tau"]) == (0, 0, None)
    assert "perplexity" not in found


def test_titles_are_scored_on_their_own(score):
    options = ("--titles", "--metrics", "rouge_1")
    assert score({"title": "Leek Pie"}, *options)[0] == {"rouge_1": 0.5}
    assert score({"title": ""}, *options)[0] == {"rouge_1": 0}


def test_a_missing_resource_is_named_and_never_replaced(score, monkeypatch):
    def missing():
        raise MissingResource("no WordNet")

    monkeypatch.setattr(scoring, "wordnet", missing)
    assert score(SOUP, "--metrics", "meteor") == (None, "recipeplan: meteor: no WordNet\n")
    assert "needs a model" in score(SOUP, "--metrics", "perplexity")[1]
    found, err = score(SOUP)
    assert ("meteor" in found, err) == (False, "meteor is left out: no WordNet\n")


def test_perplexity_is_that_of_the_library_s_own_loss(any_model):
    recipe, generator = Procedure.from_text(**SOUP), shipped.generator(any_model)
    prompt = generator.prompt(recipe, [], Settings().decoding("greedy")).tokens
    target = generator.layout.target(STEPS)
    assert generator.layout.steps(target) == STEPS
    ids, labels = (
        torch.tensor([start + target]).to(generator.model.device)
        for start in (prompt, [-100] * len(prompt))
    )
    found = recipeplan.score([recipe], [[]], metrics=["perplexity"], model=any_model)["perplexity"]
    assert found.value == pytest.approx(
        math.exp(generator.model(ids, labels=labels).loss), rel=1e-2
    )
