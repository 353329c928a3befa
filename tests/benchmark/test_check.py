import json
import os
import subprocess
import sys

import pytest
import torch
from transformers import AutoConfig, AutoModel

from recipeplan.benchmark import check
from recipeplan.benchmark.random_models import ARCHITECTURES, config_of
from recipeplan.cli import main
from recipeplan.decoding.engines import InPlaceCache
from recipeplan.decoding.methods import DECODERS

ABSENT = ["datasets", "nltk", "platformdirs", "pydantic", "rouge", "sacrebleu", "spacy"]


def test_it_passes_with_no_network_and_few_packages(device, tmp_path):
    code = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT}))
from recipeplan.cli import main
sys.exit(main(["check", "--json", "--size", "small", "--device", "{device}"]))
"""
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    trials = json.loads(subprocess.check_output([sys.executable, "-c", code], env=offline))[
        "trials"
    ]
    assert {f"{method} on generator" for method in DECODERS} | {"train bart"} < trials.keys()
    assert all(row["tokens_per_second"] > 0 < row["peak_megabytes"] for row in trials.values())


def test_it_names_what_fails(monkeypatch, capsys):
    monkeypatch.setattr(check, "TRAINED", ["planner"])
    monkeypatch.setattr(check, "DECODERS", [])
    monkeypatch.setattr(InPlaceCache, "move", lambda *_: None)  # a row then reads another's cache
    assert main(["check", "--device", "cpu"]) == 2
    out, err = capsys.readouterr()
    assert "log probabilities differ from the CPU's" in out
    assert err == "recipeplan: 1 of 3 trials failed: run planner\n"


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_random_model_has_the_real_one_s_size(name):
    with torch.device("meta"):
        configs = config_of(*ARCHITECTURES[name]), AutoConfig.from_pretrained(name)
        ours, real = (AutoModel.from_config(config).num_parameters() for config in configs)
    assert ours == pytest.approx(real, rel=1e-3)
