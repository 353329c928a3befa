"""The published profile, on small random stand-ins that are saved as Liu's checkpoints are."""

import shlex

import pytest
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
)

from recipeplan.errors import RecipeplanError
from recipeplan.experiments import liu
from recipeplan.experiments.outputs import scores_job
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import weights_job
from recipeplan.models.loading import load_base
from recipeplan.recipes.words import Separator
from recipeplan.settings import ROOT
from recipeplan.training import loop

SHORT = "precision=fp32 max_new_tokens=4 test_recipes=2 sampling_seeds=1"


@pytest.fixture(scope="module")
def open_run(tmp_path_factory, write_layer1):
    folder = tmp_path_factory.mktemp("published")
    write_layer1(folder / "layer1.json", 20)
    kinds = {
        "generator": (AutoModelForCausalLM, "openai-community/gpt2", [s.value for s in Separator]),
        "planner": (AutoModelForSeq2SeqLM, "facebook/bart-base", [f"<{n}>" for n in range(7)]),
        "classifier": (AutoModelForSequenceClassification, "distilbert/distilbert-base-uncased"),
    }
    for role, kind in kinds.items():
        labels = {"num_labels": 7} if role == "classifier" else {}
        for part in load_base(*kind, tiny=True, **labels):
            part.save_pretrained(folder / role)
    bases = shlex.join(f"{role}.base={folder / role}" for role in kinds)
    return lambda more="": Run.open(
        "published", str(folder / "layer1.json"), f"{SHORT} {bases} {more}", folder / "runs"
    )


def test_it_gives_table_4_and_trains_nothing(open_run, monkeypatch):
    monkeypatch.delattr(loop, "train")
    run = open_run()
    for (system,) in liu.table_4(run).values():
        assert len(run.rows(scores_job(run, system), "scores.jsonl")) == 2


def test_a_checkpoint_in_another_layout_or_for_other_stages_is_refused(open_run, tiny_base):
    run = open_run(f"generator.base={tiny_base(AutoModelForCausalLM, 'openai-community/gpt2')}")
    with pytest.raises(RecipeplanError, match="has no <TITLE_START>"):
        run.folder(weights_job(run, "generator"))
    run = open_run(shlex.quote(f"schema={ROOT}/examples/bicycle.toml"))
    with pytest.raises(RecipeplanError, match=r"trained for the stages general.*has remark"):
        run.folder(weights_job(run, "classifier"))
