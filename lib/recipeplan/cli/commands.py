"""What each subcommand reads and prints."""

import json
import logging
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple
from functools import partial
from pathlib import Path
from typing import Any

from recipeplan import api
from recipeplan.cli.printing import StepPrinter
from recipeplan.corpora import wikibooks
from recipeplan.corpora.pairing import pair_records
from recipeplan.corpora.reading import WHOLE_RECIPE, read_records, share_columns
from recipeplan.errors import RecipeplanError
from recipeplan.locations import RUNS
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema, open_schema
from recipeplan.store.inventory import inventory

_COOKBOOK = "cookbook"  # the Wikibooks Cookbook, as examples
_CONVERTED = ("id", *WHOLE_RECIPE, "partition", "plan")
_GENERATED = ("title", "ingredients", "plan", "instructions")

log = logging.getLogger(__name__)


def convert(options: Namespace) -> None:
    for row in _records(options, options.file, WHOLE_RECIPE):
        _print_json({name: row[name] for name in _CONVERTED if row[name] or name in WHOLE_RECIPE})


def generate(options: Namespace) -> None:
    recipes, plans = _prompts(options)
    if options.plan is not None:
        plans = [_names(options.plan)] * len(recipes)
    is_live = len(recipes) == 1 and recipes[0].title and not options.json
    printer = StepPrinter(options.schema)
    generations = api.generate_all(
        recipes,
        plans=plans,
        method=options.method,
        model=options.model,
        alpha=options.alpha,
        avoid=[word for text in options.avoid for word in _names(text) or [text]],
        seed=options.seed,
        max_new_tokens=options.max_new_tokens,
        scorer="fast" if options.fast_guide else None,
        plan_in_prompt=options.plan_in_prompt,
        schema=options.schema,
        planner=options.planner,
        classifier=options.classifier,
        no_repeat=options.no_repeat,
        batch_size=options.batch_size,
        device=options.device,
        dtype=options.dtype,
        examples=_examples(options),
        on_step=partial(printer.step, recipes[0].title, plans[0]) if is_live else None,
    )
    for generation in generations:
        if options.json:
            row = {name: getattr(generation, name) for name in _GENERATED}
            row |= {} if generation.planned else {"planned": False}
            _print_json({"id": generation.id, **row} if generation.id else row)
        else:
            printer.finish(generation)
        sys.stdout.flush()
        if generation.truncated:
            log.warning("%r was cut off at the length cap", generation.title)
        if generation.unused:
            log.warning("%r does not name: %s", generation.title, ", ".join(generation.unused))


def score(options: Namespace) -> None:
    from recipeplan.metrics.catalogue import METRICS, TITLE_METRICS, check_metrics

    schema = open_schema(options.schema)
    known = TITLE_METRICS if options.titles else tuple(METRICS)
    metrics = known if options.metrics is None else _names(options.metrics)
    check_metrics(metrics, known)
    field = "title" if options.titles else "instructions"
    required = (
        [field, "ingredients"] if any(METRICS[m].needs_ingredients for m in metrics) else [field]
    )
    ours, theirs = share_columns(options.columns, [options.references, options.predictions])
    pairs = pair_records(
        list(read_records(options.references, required, ours, options.skip_bad)),
        list(read_records(options.predictions, [field], theirs, options.skip_bad)),
        options.skip_bad,
        check_titles=not (options.titles or options.ignore_titles),
    )
    for reference, prediction in pairs:
        if not reference[field]:
            raise RecipeplanError(f"{reference['place']}: the reference has no {field}")
        if options.titles:
            for row in (reference, prediction):
                row["instructions"] = [row["title"]]
    scores = api.score(
        [_procedure(reference) for reference, _ in pairs],
        [prediction["instructions"] for _, prediction in pairs],
        plans=[_plan(prediction, schema) for _, prediction in pairs],
        metrics=metrics if options.titles or options.metrics else None,
        model=options.model,
        bertscore_model=options.bertscore_model,
        schema=options.schema,
        device=options.device,
        dtype=options.dtype,
    )
    if options.json:
        rows = {
            name: {k: v if v == v else None for k, v in asdict(s).items()}
            for name, s in scores.items()
        }
        _print_json(rows if options.details else {name: row["value"] for name, row in rows.items()})
        return
    print(f"{'metric':<30} {'value':>8}  95% interval, {len(pairs)} recipes")
    for name, found in scores.items():
        value, low, high = (f"{x:.{METRICS[name].decimals}f}" for x in astuple(found)[:3])
        some = f" ({found.recipes} have a value)" if found.recipes < len(pairs) else ""
        numbers = f"{value:>8}  {low} to {high}" if found.recipes else f"{'none':>8}"
        print(f"{name:<30} {numbers + some:<28}  {found.signature}")


def runs(options: Namespace) -> None:
    root = Path(options.folder or RUNS)
    if options.folder and not root.is_dir():
        raise RecipeplanError(f"{root}: no such folder")
    stored = list(inventory(root))
    for one in stored:
        if options.json:
            _print_json(one._asdict())
        else:
            minutes = "" if one.seconds is None else f"{one.seconds / 60:.1f} min"
            print(
                f"{one.stage:<20} {one.key} {one.bytes / 1e6:10.2f} MB {minutes:>12}  {one.state}"
            )
    if not options.json:
        print(f"{len(stored)} jobs, {sum(one.bytes for one in stored) / 1e6:,.1f} MB, in {root}")


def _prompts(options: Namespace) -> tuple[list[Procedure], list[list[str] | None]]:
    if options.input is None:
        if options.title is None and not options.ingredient:
            raise RecipeplanError("give at least one --ingredient, or --input FILE")
        return [Procedure.from_text(options.title or "", options.ingredient or [])], [None]
    if options.title or options.ingredient:
        raise RecipeplanError("give either --input, or --title and --ingredient, not both")
    schema = open_schema(options.schema)
    rows = list(_records(options, options.input, ["ingredients"]))
    recipes, plans = [], []
    for row in rows:
        try:
            with _at(row):
                (recipe := _procedure(row)).check_prompt(needs_title=False)
            plans.append(_plan(row, schema))
            recipes.append(recipe)
        except RecipeplanError as error:
            if not options.skip_bad:
                raise
            log.warning("%s; skipped", error)
    if not recipes:
        raise RecipeplanError(f"{options.input}: every record was skipped")
    if untitled := sum(not recipe.title for recipe in recipes):
        log.warning("%s: %d of the records have no title, and get one", options.input, untitled)
    return recipes, plans


def _examples(options: Namespace) -> list[Procedure] | None:
    if options.examples == _COOKBOOK and not Path(_COOKBOOK).exists():
        return [_procedure(row) for row in wikibooks.read() if not row["damaged"]]
    if options.examples is None:
        return None
    return list(map(_procedure, read_records(options.examples, skip_bad=options.skip_bad)))


def _records(options: Namespace, source: str, required: Sequence[str]) -> Iterator[dict[str, Any]]:
    return read_records(source, required, options.columns, options.skip_bad)


def _procedure(row: dict[str, Any]) -> Procedure:
    return Procedure.from_text(row["title"], row["ingredients"], row["instructions"], row["id"])


def _plan(row: dict[str, Any], schema: Schema) -> list[str] | None:
    with _at(row):
        return schema.named(schema.ids(row["plan"])) or None


@contextmanager
def _at(row: dict[str, Any]) -> Iterator[None]:
    """Add a record's file and line to any complaint about it."""
    try:
        yield
    except RecipeplanError as error:
        raise RecipeplanError(f"{row['place']}: {error}") from None


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, ensure_ascii=False))
