import json
import os
import subprocess
import sys

import pytest
import torch

from recipeplan.cli import main
from recipeplan.decoding.engines import Causal, InPlaceCache
from recipeplan.decoding.methods import DECODERS
from recipeplan.experiments import check
from recipeplan.models.classifier import UnpaddedClassifier
from recipeplan.runtime.devices import Placement


def test_it_passes_in_bfloat16_with_no_network(device, tmp_path):
    options = ["--json", "--dtype", "bfloat16", "--device", device]
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "recipeplan", "check", *options]
    found = json.loads(subprocess.check_output(command, env=offline))
    assert {f"decode by {method}" for method in DECODERS} < found["trials"].keys()
    assert found["dtype"] == "bfloat16"


def test_it_names_what_fails(monkeypatch, capsys):
    monkeypatch.setattr(check, "ROLES", ["bart"])
    monkeypatch.setattr(InPlaceCache, "move", lambda *_: None)  # a row then reads another's cache
    assert main(["check", "--device", "cpu"]) == 2
    out, err = capsys.readouterr()
    assert "FAILED: Disagreement: log probabilities in float32 differ" in out
    assert "of 4 trials failed: run bart" in err


@pytest.mark.parametrize(
    ("role", "runner", "name"),
    [("classifier", UnpaddedClassifier, "__call__"), ("adapter", Causal, "forward")],
)
def test_noise_in_bfloat16_fails_it(role, runner, name, monkeypatch, capsys):
    def noisy(self, *inputs):
        logits = sound(self, *inputs)
        return torch.randn_like(logits) if self._dtype == torch.bfloat16 else logits

    sound = getattr(runner, name)
    monkeypatch.setattr(check, "ROLES", [role])
    monkeypatch.setattr(runner, name, noisy)
    assert main(["check", "--device", "cpu", "--dtype", "bfloat16"]) == 2
    assert capsys.readouterr().err.endswith(f"trials failed: run {role}\n")


def test_one_result_that_differs_fails_it(tmp_path):
    machine = check.Machine(Placement("cpu"), tmp_path)
    with pytest.raises(check.Disagreement, match="only 3 of 4"):
        machine._same(lambda placement, at_once: [1, 2, 3, at_once])
