import json
import shutil
from types import SimpleNamespace

import pytest
import torch

from recipeplan.errors import RecipeplanError
from recipeplan.experiments import estimates, preflight
from recipeplan.experiments.run import Run
from recipeplan.settings import Settings


@pytest.fixture
def run(tmp_path):
    rows = (
        {"title": f"Dish {n}x", "ingredients": ["rice"], "instructions": [f"Stir {n} times."]}
        for n in range(9)
    )
    (tmp_path / "data").write_text("\n".join(map(json.dumps, rows)))
    return Run.open("smoke", str(tmp_path / "data"), recorded=False, runs=tmp_path / "runs")


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU run is never refused")
def test_a_week_on_a_cpu_is_refused_unless_told_to_go_on(run, monkeypatch, caplog):
    monkeypatch.setattr(preflight, "operations_per_second", lambda *_: 1e3)
    with pytest.raises(RecipeplanError, match=r"[\d,]+ days here.*FORCE=1"):
        preflight.preflight(run)
    with caplog.at_level("INFO", "recipeplan"):
        preflight.preflight(run, go_on=True)
    assert all(text in caplog.text for text in ("7 train", "Train bart_p2", "Roughly"))


def test_a_disk_that_is_too_small_is_named(run, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e8))
    with pytest.raises(RecipeplanError, match=r"runs has 0\.1 GB free"):
        preflight.preflight(run)


def test_a_model_s_size_is_near_its_published_one():
    assert estimates.parameters(Settings().generator) == pytest.approx(124e6, rel=0.05)
    assert estimates.parameters(Settings().bart) == pytest.approx(139e6, rel=0.05)
