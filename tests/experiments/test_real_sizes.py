"""Each model of the paper profile at its real size: one update, and one token."""

import math
import shutil

import pytest

from recipeplan.experiments.data import sample
from recipeplan.experiments.geluykens import translator_job
from recipeplan.experiments.outputs import System, write
from recipeplan.experiments.planning import planned
from recipeplan.experiments.run import Run
from recipeplan.runtime.files import write_rows
from recipeplan.settings import TRANSLATORS
from recipeplan.translation import task
from recipeplan.translation.translator import Translator, teacher_forced

pytestmark = pytest.mark.slow

MILLIONS = dict(zip(TRANSLATORS, [54, 202, 48, 124, 406, 406], strict=True))


@pytest.fixture
def run(tmp_path):
    """One recipe in each split. A CPU without bfloat16 would take hours over it."""
    recipe = {"ingredients": ["2 leeks"]}
    rows = (
        {**recipe, "title": part, "partition": part, "instructions": [f"Chop and {part} leeks."]}
        for part in ("train", "val", "test")
    )
    write_rows(tmp_path / "data", rows)
    changes = {"precision": "fp32"} | {f"{name}.updates": 1 for name in TRANSLATORS}
    changes |= {f"{role}.epochs": 1 for role in ("generator", "planner", "classifier")}
    run = Run.open("paper", str(tmp_path / "data"), changes, tmp_path / "runs")
    yield run
    shutil.rmtree(tmp_path / "runs")


def test_liu_s_three_models(run):
    (recipe,) = sample(run, "test")
    ((plan,),) = planned(run, [recipe])
    decoding = run.settings.decoding("plan-aware", max_new_tokens=1, alpha=0.5)
    ((written,),) = write(run, System(decoding), {recipe.id: plan["plan"]}, [recipe])
    assert written["truncated"]


@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_translator(run, name, monkeypatch):
    learn = task.learn_vocabulary

    def filled_out(recipes, size):
        """One recipe has too few merges."""
        tokenizer = learn(recipes, size)
        tokenizer.add_tokens([f"<spare {n}>" for n in range(size - len(tokenizer))])
        return tokenizer

    monkeypatch.setattr(task, "learn_vocabulary", filled_out)
    translator = Translator.load(run.folder(translator_job(run, name)))
    assert translator.parameters / 1e6 == pytest.approx(MILLIONS[name], rel=0.1)
    (recipe,) = sample(run, "test")
    source, layout = translator.layout.source(recipe), translator.layout
    inputs = teacher_forced(translator.model.config, [(source, [layout.end])])
    del inputs["labels"]
    token = int(translator.model(**inputs).logits[0, -1].argmax())
    ((output,),) = translator.translate([recipe], run.settings.translation_beams, 1, 64)
    assert (output.title, output.instructions, output.truncated) == (
        *layout.read([token]),
        token != layout.end,
    )
    assert 0 < translator.likelihood(recipe).bits < math.inf
