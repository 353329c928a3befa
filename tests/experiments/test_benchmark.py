"""What the benchmark compares is comparable. No test depends on how long anything takes."""

import json

import pytest

from recipeplan import shipped
from recipeplan.cli import main
from recipeplan.experiments.benchmark import DECODERS, Workload, baseline, ours, transformers_greedy
from recipeplan.settings import Settings


@pytest.mark.slow
def test_bench_finds_identical_tokens_and_its_ratios_follow_from_its_rows(capsys):
    assert main(["bench", "--recipes", "1", "--max-new-tokens", "6", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    rows = result["decoders"]
    assert result["identical"] is True
    assert {name: row["tokens"] for name, row in rows.items()} == dict.fromkeys(DECODERS, 6)
    seconds = {name: row["seconds"] for name, row in rows.items()}
    assert result["speedup"] == pytest.approx(seconds["baseline"] / seconds["ours"])
    overhead = seconds["fast_guide"] / seconds["transformers_greedy"]
    assert result["fast_overhead"] == pytest.approx(overhead)
    assert result["guidance_overhead"] == pytest.approx(seconds["fast_guide"] / seconds["greedy"])
    ours, theirs = (
        result["loop"][f"{n}_microseconds"] for n in ("plan_aware", "transformers_greedy")
    )
    assert result["loop_overhead"] == pytest.approx(ours / theirs)
    assert result["loop"]["same_rows"] > 0.99 * result["loop"]["rows"] > 1000


@pytest.mark.parametrize(
    ("method", "rival"), [("plan-aware", baseline), ("greedy", transformers_greedy)]
)
def test_a_rival_writes_what_ours_does(schema, short_and_long, method, rival):
    folders = [shipped.folder(job) for job in ("generator", "classifier", "fast_guide")]
    decoding = Settings(no_repeat=0).decoding(method, max_new_tokens=5, alpha=0.5)
    workload = Workload(*folders, schema, short_and_long, [[4], [2]], decoding, 2)
    assert rival(workload)() == ours(workload, method)()
