import json
import os
import subprocess
import sys

from recipeplan.cli import main
from recipeplan.decoding.engines import InPlaceCache
from recipeplan.decoding.methods import DECODERS
from recipeplan.experiments import check

ABSENT = [
    "charset_normalizer",
    "datasets",
    "ijson",
    "nltk",
    "platformdirs",
    "pydantic",
    "rouge",
    "sacrebleu",
    "spacy",
]


def test_it_passes_in_bfloat16_with_no_network_and_few_packages(device, tmp_path):
    code = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT}))
from recipeplan.cli import main
sys.exit(main(["check", "--json", "--dtype", "bfloat16", "--device", "{device}"]))
"""
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    found = json.loads(subprocess.check_output([sys.executable, "-c", code], env=offline))
    expected = {f"decode by {method}" for method in DECODERS} | {"plan as in published"}
    assert expected < found["trials"].keys()
    assert found["dtype"] == "bfloat16"


def test_it_names_what_fails(monkeypatch, capsys):
    monkeypatch.setattr(check, "ROLES", ["bart"])
    monkeypatch.setattr(InPlaceCache, "move", lambda *_: None)  # a row then reads another's cache
    assert main(["check", "--device", "cpu"]) == 2
    out, err = capsys.readouterr()
    assert "FAILED: Disagreement: log probabilities differ" in out
    assert err.endswith("recipeplan: 1 of 4 trials failed: search with bart\n")
