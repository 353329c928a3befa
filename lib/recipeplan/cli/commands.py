"""The commands that convert files, list and export runs, and time or test a machine."""

import json
import sys
from argparse import Namespace
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recipeplan.corpora.reading import WHOLE_RECIPE, read_records
from recipeplan.errors import RecipeplanError, check_positive, first_line
from recipeplan.runtime.devices import Placement, hardware
from recipeplan.runtime.files import user_path
from recipeplan.settings import RUNS
from recipeplan.store.jobs import inventory
from recipeplan.store.results import PLAN_AWARE, Results

_CONVERTED = ("id", *WHOLE_RECIPE, "partition", "plan")


def taken(options: Any, flags: Namespace) -> Any:
    """That dataclass, from the flags that have its fields' names."""
    return options(**{f.name: getattr(flags, f.name) for f in fields(options) if f.name in flags})


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, ensure_ascii=False))


def convert(flags: Namespace) -> None:
    for row in read_records(flags.file, WHOLE_RECIPE, flags.columns, flags.skip_bad):
        print_json({name: row[name] for name in _CONVERTED if row[name] or name in WHOLE_RECIPE})


def runs(flags: Namespace) -> None:
    root = user_path(flags.folder or RUNS)
    if flags.folder and not root.is_dir():
        raise RecipeplanError(f"{root}: no such folder")
    stored = list(inventory(root))
    for one in stored:
        if flags.json:
            print_json(one)
        else:
            minutes = "" if one["seconds"] is None else f"{one['seconds'] / 60:.1f} min"
            size = f"{one['bytes'] / 1e6:10.2f} MB {minutes:>12}"
            line = "{stage:<20} {key} {size}  {date}  {profile:<9} {corpus:<20} {state}"
            print(line.format(size=size, **one))
    if not flags.json:
        print(f"{len(stored)} jobs, {sum(one['bytes'] for one in stored) / 1e6:,.1f} MB, in {root}")


def export(flags: Namespace) -> None:
    from recipeplan.experiments import restored
    from recipeplan.experiments.training import data_card

    if not flags.folder:
        raise RecipeplanError("name the folder to write to")
    results = Results(flags.results and user_path(flags.results).resolve())
    print(f"Reading the corpus of {results.folder}", file=sys.stderr)
    try:
        whole = restored.Restored(results, flags.data, flags.runs)
    except RecipeplanError as error:
        cause = str(error).replace("DATA=", "--data").replace("RUNS=", "--runs")
        raise RecipeplanError(f"export needs the corpus, which --data can name: {cause}") from None
    for path in restored.export(whole, user_path(flags.folder), flags.train):
        print(path)
    print(f"The recipes are from: {data_card(whole.run)['trained_on']}.")


def bench(flags: Namespace) -> None:
    check_positive(recipes=flags.recipes, max_new_tokens=flags.max_new_tokens)
    results, placement = Results(flags.results), Placement.of(flags.device, flags.dtype)
    changes = {"alpha": flags.alpha, "decode_batch_size": flags.batch_size}
    settings = results.settings.changed({k: v for k, v in changes.items() if v is not None})
    weights = {role: results.weights(role) for role in ("generator", "classifier", "adapter")}
    recipes = results.recipes()
    if (flags.recipes or 0) > len(recipes):
        raise RecipeplanError(f"the benchmark has {len(recipes)} recipes, not {flags.recipes}")
    from recipeplan.experiments.benchmark import Workload, run_benchmark

    plans = {row["id"]: row["plan"] for row in results.rows("plans/test")}
    planned = [plans[recipe.id] for recipe in recipes]
    workload = Workload(weights, results.schema, recipes, planned, settings, placement)
    texts = [row["instructions"] for row in results.outputs(PLAN_AWARE)]
    result = run_benchmark(workload, texts, flags.recipes, flags.max_new_tokens)
    if flags.json:
        print_json(result)
        return
    print(f"{'decoder':<20} recipes   seconds  tokens/s   peak MB  plan match")
    line = "{recipes:7} {seconds:9.1f} {tokens_per_second:9.1f} {peak_megabytes:9.0f}"
    for name, row in result.pop("decoders").items():
        print(f"{name:<20} {line.format(**row)} {row['plan_match']:11.1f}")
    result |= {f"host_microseconds, {k}": v for k, v in result.pop("host_microseconds").items()}
    for name, value in result.items():
        print(f"{name}: {round(value, 2) if isinstance(value, float) else value}")


def check(flags: Namespace) -> None:
    placement = Placement.of(flags.device, flags.dtype)
    device, dtype = placement.torch_device(insist=True), placement.dtype_name()
    if device.index:
        raise RecipeplanError(
            f"training takes the first card; set CUDA_VISIBLE_DEVICES={device.index}"
        )
    from recipeplan.experiments.check import Machine

    facts = {"device": hardware(device), "dtype": dtype}
    facts |= {name: metadata.version(name) for name in ("torch", "transformers")}
    if not flags.json:
        print("; ".join(f"{name}: {value}" for name, value in facts.items()), flush=True)
    rows: dict[str, dict[str, Any]] = {}
    with TemporaryDirectory() as folder:
        for name, trial in Machine(placement, Path(folder)).trials():
            try:
                passed, note = True, trial()
            except Exception as error:  # whatever went wrong, the other trials still tell something
                passed, note = False, f"{type(error).__name__}: {first_line(error)}"
            rows[name] = {"passed": passed, "note": note}
            if not flags.json:
                print(f"{name:<32} {'' if passed else 'FAILED: '}{note}", flush=True)
    if flags.json:
        print_json({**facts, "trials": rows})
    if failed := [name for name, row in rows.items() if not row["passed"]]:
        raise RecipeplanError(f"{len(failed)} of {len(rows)} trials failed: {', '.join(failed)}")
    if not flags.json:
        print(f"All {len(rows)} trials passed.")
