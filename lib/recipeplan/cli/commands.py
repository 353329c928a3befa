"""The commands that convert files, list and export runs, and time or test a machine."""

import json
import sys
from argparse import Namespace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recipeplan.cli.options import print_json, subcommand
from recipeplan.corpora.reading import WHOLE_RECIPE, read_records
from recipeplan.errors import RecipeplanError, check_positive, first_line
from recipeplan.runtime.devices import Placement, hardware
from recipeplan.runtime.files import user_path
from recipeplan.settings import RUNS
from recipeplan.store.jobs import inventory
from recipeplan.store.results import PLAN_AWARE, Results

_CONVERTED = ("id", *WHOLE_RECIPE, "partition", "plan")


def convert(options: Namespace) -> None:
    for row in read_records(options.file, WHOLE_RECIPE, options.columns, options.skip_bad):
        print_json({name: row[name] for name in _CONVERTED if row[name] or name in WHOLE_RECIPE})


def runs(options: Namespace) -> None:
    root = user_path(options.folder or RUNS)
    if options.folder and not root.is_dir():
        raise RecipeplanError(f"{root}: no such folder")
    stored = list(inventory(root))
    for one in stored:
        if options.json:
            print_json(one._asdict())
        else:
            minutes = "" if one.seconds is None else f"{one.seconds / 60:.1f} min"
            size = f"{one.bytes / 1e6:10.2f} MB {minutes:>12}"
            run = f"{one.date}  {one.profile:<9} {one.corpus:<20}"
            print(f"{one.stage:<20} {one.key} {size}  {run} {one.state}")
    if not options.json:
        print(f"{len(stored)} jobs, {sum(one.bytes for one in stored) / 1e6:,.1f} MB, in {root}")


def export(options: Namespace) -> None:
    from recipeplan.experiments import restored
    from recipeplan.experiments.training import data_card

    if not options.folder:
        raise RecipeplanError("name the folder to write to")
    results = Results(options.results and user_path(options.results).resolve())
    print(f"Reading the corpus of {results.folder}", file=sys.stderr)
    try:
        whole = restored.Restored(results, options.data, options.runs)
    except RecipeplanError as error:
        cause = str(error).replace("DATA=", "--data").replace("RUNS=", "--runs")
        raise RecipeplanError(f"export needs the corpus, which --data can name: {cause}") from None
    for path in restored.export(whole, user_path(options.folder), options.train):
        print(path)
    print(f"The recipes are from: {data_card(whole.run)['trained_on']}.")


def add_export(subcommands: Any) -> None:
    summary = "Write the test recipes and every stored row, to compare your own system."
    add = subcommand(subcommands, export, summary)
    add("folder", metavar="DIR", help="where to write them")
    add("--results", default="", metavar="FOLDER", help="a run's results (default: the study's)")
    add("--data", default="", metavar="FILE", help="their corpus (default: it is fetched)")
    add("--train", action="store_true", help="also write the training split; tagging takes minutes")
    add("--runs", default="", metavar="FOLDER", help="the run store (default: runs/)")


def bench(options: Namespace) -> None:
    check_positive(recipes=options.recipes, max_new_tokens=options.max_new_tokens)
    results, placement = Results(options.results), Placement.of(options.device, options.dtype)
    changes = {"alpha": options.alpha, "decode_batch_size": options.batch_size}
    settings = results.settings.changed({k: v for k, v in changes.items() if v is not None})
    weights = {role: results.weights(role) for role in ("generator", "classifier", "adapter")}
    recipes = results.recipes()
    if (options.recipes or 0) > len(recipes):
        raise RecipeplanError(f"the benchmark has {len(recipes)} recipes, not {options.recipes}")
    from recipeplan.experiments.benchmark import Workload, run_benchmark

    plans = {row["id"]: row["plan"] for row in results.rows("plans/test")}
    planned = [plans[recipe.id] for recipe in recipes]
    workload = Workload(weights, results.schema, recipes, planned, settings, placement)
    texts = [row["instructions"] for row in results.outputs(PLAN_AWARE)]
    result = run_benchmark(workload, texts, options.recipes, options.max_new_tokens)
    if options.json:
        print(json.dumps(result, ensure_ascii=False))
        return
    print(f"{'decoder':<20} recipes   seconds  tokens/s   peak MB  plan match")
    line = "{recipes:7} {seconds:9.1f} {tokens_per_second:9.1f} {peak_megabytes:9.0f}"
    for name, row in result.pop("decoders").items():
        print(f"{name:<20} {line.format(**row)} {row['plan_match']:11.1f}")
    result |= {f"host_microseconds, {k}": v for k, v in result.pop("host_microseconds").items()}
    for name, value in result.items():
        print(f"{name}: {round(value, 2) if isinstance(value, float) else value}")


def check(options: Namespace) -> None:
    placement = Placement.of(options.device, options.dtype)
    device, dtype = placement.torch_device(insist=True), placement.dtype_name()
    if device.index:
        raise RecipeplanError(
            f"training takes the first card; set CUDA_VISIBLE_DEVICES={device.index}"
        )
    from recipeplan.experiments.check import Machine

    facts = {"device": hardware(device), "dtype": dtype}
    facts |= {name: metadata.version(name) for name in ("torch", "transformers")}
    if not options.json:
        print("; ".join(f"{name}: {value}" for name, value in facts.items()), flush=True)
    rows: dict[str, dict[str, Any]] = {}
    with TemporaryDirectory() as folder:
        for name, trial in Machine(placement, Path(folder)).trials():
            try:
                passed, note = True, trial()
            except Exception as error:  # whatever went wrong, the other trials still tell something
                passed, note = False, f"{type(error).__name__}: {first_line(error)}"
            rows[name] = {"passed": passed, "note": note}
            if not options.json:
                print(f"{name:<32} {'' if passed else 'FAILED: '}{note}", flush=True)
    if options.json:
        print(json.dumps({**facts, "trials": rows}, ensure_ascii=False))
    if failed := [name for name, row in rows.items() if not row["passed"]]:
        raise RecipeplanError(f"{len(failed)} of {len(rows)} trials failed: {', '.join(failed)}")
    if not options.json:
        print(f"All {len(rows)} trials passed.")
