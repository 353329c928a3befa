"""What the benchmark compares is comparable. No test depends on how long anything takes."""

import json

import pytest

from recipeplan import shipped
from recipeplan.benchmark.contenders import CONTENDERS, Race, ours, transformers_greedy
from recipeplan.cli import main
from recipeplan.settings import Decoding


def test_bench_finds_identical_tokens_and_its_ratios_follow_from_its_rows(capsys):
    assert main(["bench", "--recipes", "1", "--max-new-tokens", "6", "--scale", "2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    rows = result["decoders"]
    assert result["identical"] is True
    assert {name: row["tokens"] for name, row in rows.items()} == {
        **dict.fromkeys(CONTENDERS, 6),
        "ours_scaled": 12,
    }
    seconds = {name: row["seconds"] for name, row in rows.items()}
    assert result["speedup"] == pytest.approx(seconds["baseline"] / seconds["ours"])
    overhead = seconds["fast_guide"] / seconds["transformers_greedy"]
    assert result["fast_overhead"] == pytest.approx(overhead)


def test_the_library_s_greedy_decoding_writes_what_ours_does(schema, short_and_long):
    folders = [shipped.folder(stage) for stage in ("generator", "classifier", "fast_guide")]
    race = Race(*folders, schema, short_and_long, [[4], [2]], Decoding("greedy", 5), 2)
    assert transformers_greedy(race)() == ours(race, "greedy")()
