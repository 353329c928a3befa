"""What the benchmark compares is comparable. No test depends on how long anything takes."""

import json

import pytest
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from recipeplan.cli import main
from recipeplan.experiments import benchmark, host_time
from recipeplan.experiments.random_models import learnt_tokenizer, made_up_recipes, save_random
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.runtime.devices import Placement
from recipeplan.settings import Settings

ROWS = made_up_recipes(6)
RECIPES = [Procedure.from_text(row["title"], row["ingredients"]) for row in ROWS]
PLANS, TEXTS = [row["plan"] for row in ROWS], [row["instructions"] for row in ROWS]
STEPS = [step for steps in TEXTS for step in steps]


@pytest.fixture(scope="module")
def workload(tmp_path_factory, schema, device):
    generator, classifier = map(tmp_path_factory.mktemp, ["generator", "classifier"])
    save_random(AutoModelForCausalLM, "gpt2", learnt_tokenizer(STEPS, 300), generator)
    kind, pieces = AutoModelForSequenceClassification, learnt_tokenizer(STEPS, 300, like_bert=True)
    save_random(kind, "distilbert", pieces, classifier, num_labels=len(schema.names))
    weights = {"generator": generator, "classifier": classifier, "adapter": generator}
    return benchmark.Workload(weights, schema, RECIPES, PLANS, Settings(), Placement(device))


def test_it_finds_identical_tokens_and_its_ratios_follow_from_its_rows(workload, monkeypatch):
    monkeypatch.setattr(benchmark, "measure", benchmark._measure_here)
    result = benchmark.run_benchmark(workload, TEXTS, tokens=12)
    rows = result["decoders"]
    assert result["identical"] is True and rows.keys() == benchmark.DECODERS.keys()
    assert (rows["baseline"]["recipes"], rows["ours"]["recipes"]) == (4, 6)
    speed = {name: row["tokens"] / row["seconds"] for name, row in rows.items()}
    assert result["speedup"] == pytest.approx(speed["ours"] / speed["baseline"])
    assert result["adapter_speedup"] == pytest.approx(speed["adapter"] / speed["baseline"])
    assert result["host_microseconds"].keys() == {"plan_aware", "neurologic"}
    unguided = benchmark.DECODERS["greedy"](workload)(workload.head(4, 12))
    assert unguided != benchmark.Baseline(workload)(workload.head(4, 12))


def test_a_decoder_is_warmed_up_before_the_clock_starts(workload, monkeypatch):
    events = []

    def decode(given):
        events.append(len(given.recipes))

    monkeypatch.setitem(benchmark.DECODERS, "ours", lambda _: decode)
    monkeypatch.setattr(benchmark.time, "perf_counter", lambda: events.append("clock") or 0)
    benchmark._measure_here("ours", workload)
    assert events == [2, "clock", 6, "clock"]


def test_the_free_models_replay_the_texts():
    tokenizer, guide = learnt_tokenizer(STEPS, 300), host_time.free_classifier(TEXTS, 7)
    generator = Generator(replay := host_time.Replay(tokenizer, TEXTS), tokenizer)
    decoding = Settings().decoding("plan-aware")
    written = generator.write_all(RECIPES, PLANS, decoding, guide=lambda: guide, batch_size=4)
    assert [one.instructions for one in written] == TEXTS
    # A recipe takes a step for its stop token, and one more before the host learns of that.
    assert replay.steps == sum(len(one.tokens) + 2 for one in written)


def test_bench_refuses_more_recipes_than_the_results_keep(capsys):
    assert main(["bench", "--recipes", "5000"]) == 2
    assert "recipes, not 5000" in capsys.readouterr().err


@pytest.mark.slow
def test_bench_times_the_study_s_models(capsys):
    assert main(["bench", "--recipes", "1", "--max-new-tokens", "6", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["identical"] is True
    assert {row["tokens"] for row in result["decoders"].values()} == {6}
