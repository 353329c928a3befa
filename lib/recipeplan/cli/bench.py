"""What ``recipeplan bench`` times and prints."""

import json
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recipeplan.cli.options import warn_of_idle
from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.runtime.devices import Placement
from recipeplan.runtime.files import cache_folder
from recipeplan.settings import DEFAULT_MODEL, Settings

_OF_DECODING = ["recipes", "max_new_tokens", "batch_size", "device", "dtype", "alpha", "scale"]


def bench(options: Namespace) -> None:
    check_positive(recipes=options.recipes, batch_size=options.batch_size, scale=options.scale)
    if options.llama_cpp or options.corpus is not None:
        idle = [*_OF_DECODING, "corpus"] if options.llama_cpp else _OF_DECODING
        why = "with --llama-cpp" if options.llama_cpp else "with --corpus"
        warn_of_idle(options, dict.fromkeys(idle, why))
    if options.llama_cpp:
        return _one_recipe(options)
    result = _decoders(options) if options.corpus is None else _corpus(options.corpus)
    if options.json:
        print(json.dumps(result, ensure_ascii=False))
        return
    if options.corpus is None:
        print(f"{'decoder':<20} recipes   seconds  tokens/s   peak MB  plan match")
        line = "{recipes:7} {seconds:9.1f} {tokens_per_second:9.1f} {peak_megabytes:9.0f}"
        for name, row in result.pop("decoders").items():
            print(f"{name:<20} {line.format(**row)} {row['plan_match']:11.1f}")
    else:
        print(f"{'work':<22} {'recipes':>9} {'seconds':>9} {'peak MB':>9}")
        for row in result.pop("rows"):
            print("{work:<22} {recipes:9} {seconds:9.1f} {peak_megabytes:9.0f}".format(**row))
    result |= {f"loop_{name}": value for name, value in result.pop("loop", {}).items()}
    for name, value in result.items():
        print(f"{name}: {round(value, 2) if isinstance(value, float) else value}")


def _decoders(options: Namespace) -> dict[str, Any]:
    changes = {"max_new_tokens": options.max_new_tokens, "alpha": options.alpha, "no_repeat": 0}
    decoding, count = Settings().decoding("plan-aware", **changes), options.recipes * options.scale
    placement = Placement.of(options.device, options.dtype)
    from recipeplan.benchmark.ratios import run_benchmark
    from recipeplan.experiments.run import Run
    from recipeplan.experiments.timing import held_out_workload

    run = Run.open(runs=cache_folder() / "runs")
    workload = held_out_workload(run, count, decoding, options.batch_size, placement)
    if len(workload.recipes) < count:
        raise RecipeplanError(f"the benchmark has {len(workload.recipes)} recipes, not {count}")
    return run_benchmark(workload, options.recipes)


def _one_recipe(options: Namespace) -> None:
    from recipeplan.benchmark.one_recipe import measure_one_recipe

    result = measure_one_recipe(DEFAULT_MODEL)
    if options.json:
        print(json.dumps(result))
        return
    for name, row in (result.pop("engines") | result.pop("commands")).items():
        print(f"{name}: " + ", ".join(f"{key} {round(value, 2)}" for key, value in row.items()))
    print(*(f"{name}: {value}" for name, value in result.items()), sep="\n")


def _corpus(recipes: int) -> dict[str, Any]:
    from recipeplan.experiments.scaling import measure_scaling

    cache_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache_folder()) as folder:
        return measure_scaling(recipes, Path(folder))
