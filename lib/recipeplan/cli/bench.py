"""What ``recipeplan bench`` times and prints."""

import json
from argparse import Namespace
from typing import Any

from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.runtime.devices import Placement
from recipeplan.runtime.files import cache_folder
from recipeplan.settings import Settings


def bench(options: Namespace) -> None:
    check_positive(recipes=options.recipes, batch_size=options.batch_size, scale=options.scale)
    result = _decoders(options)
    if options.json:
        print(json.dumps(result, ensure_ascii=False))
        return
    print(f"{'decoder':<20} recipes   seconds  tokens/s   peak MB  plan match")
    line = "{recipes:7} {seconds:9.1f} {tokens_per_second:9.1f} {peak_megabytes:9.0f}"
    for name, row in result.pop("decoders").items():
        print(f"{name:<20} {line.format(**row)} {row['plan_match']:11.1f}")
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
