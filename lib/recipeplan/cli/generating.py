"""What ``recipeplan generate`` reads and prints."""

import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from recipeplan.api.generation import Generating, Generation
from recipeplan.cli.options import names, warn_of_idle
from recipeplan.cli.printing import StepPrinter, print_json
from recipeplan.cli.records import at, plan_of, procedure
from recipeplan.cli.saving import SavedRecipes, source_of
from recipeplan.corpora import wikibooks
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.files import checksum, digest
from recipeplan.runtime.text_files import user_path

_COOKBOOK = "cookbook"  # the Wikibooks Cookbook, as examples
_FIELDS = ("title", "ingredients", "plan", "instructions")
_FILES = ("model", "schema", "planner", "classifier")  # which are known by their content
_PASSED_ON = ("alpha", "plan_in_prompt", "max_new_tokens", "no_repeat", "seed", "dtype")

Prompts = tuple[list[Procedure], list[list[str] | None], list[str]]  # with plans and places

log = logging.getLogger(__name__)


def generate(options: Namespace) -> None:
    recipes, plans, places = _prompts(options)
    if options.plan is not None:
        plans = [names(options.plan)] * len(recipes)
    generating = Generating(
        recipes,
        plans,
        avoid=[word for text in options.avoid for word in names(text) or [text]],
        scorer="fast" if options.fast_guide else None,
        examples=_examples(options),
        **{
            name: getattr(options, name)
            for name in (*_FILES, *_PASSED_ON, "method", "batch_size", "device")
        },
    )
    if options.out is not None:
        sources = list(map(source_of, recipes, plans))
        inputs = [options.input, options.examples, options.schema]
        with SavedRecipes(options.out, _settings(options, generating), inputs).open() as saved:
            left = saved.resume(sources)
            if len(left) < len(recipes):
                message = "%s has %d of the %d recipes already"
                log.warning(message, options.out, len(recipes) - len(left), len(recipes))
            for position, generation in _written(options, generating, left, places):
                saved.append(_row(generation), sources[position])
        return
    printer = StepPrinter(options.schema)
    if len(recipes) == 1 and recipes[0].title and not (options.json or generating.uses_planner):
        generating.on_step = partial(printer.step, recipes[0].title, plans[0])
    for _, generation in _written(options, generating, list(range(len(recipes))), places):
        if options.json:
            print_json(_row(generation))
        else:
            printer.finish(generation)
        sys.stdout.flush()


def _written(
    options: Namespace, generating: Generating, left: list[int], places: list[str]
) -> Iterator[tuple[int, Generation]]:
    """The recipes at these positions, with the warnings and the progress around them."""
    skipped = []

    def on_error(position: int, error: RecipeplanError) -> None:
        _skip(options, RecipeplanError(f"{places[position]}: {error}"))
        skipped.append(position)

    total = len(generating.recipes)
    written = generating.write(left, on_error if places else None, promptly=True) if left else ()
    warn_of_idle(options, _idle(options, generating))
    with _progress(options, total - len(left), total) as advance:
        for position, generation in written:
            yield position, generation
            advance(len(skipped))
            if generation.truncated:
                log.warning("%r was cut off at the length cap", generation.title)
            elif generating.decoding.method == "checked" and (
                unwritten := generation.plan[len(generation.instructions) :]
            ):
                log.warning(
                    "%r was finished before its plan, which goes on with: %s",
                    generation.title,
                    ", ".join(unwritten),
                )
            if generation.unused:
                log.warning("%r does not name: %s", generation.title, ", ".join(generation.unused))
    if len(skipped) == total:
        raise RecipeplanError(f"{options.input}: every record was skipped")
    if skipped:
        log.warning("%s: %d of %d recipes could not be written", options.input, len(skipped), total)


@contextmanager
def _progress(options: Namespace, done: int, total: int) -> Iterator[Callable[[int], None]]:
    """Always with --out, and else on a terminal that the recipes are not printed to."""
    from tqdm.contrib.logging import tqdm_logging_redirect

    is_piped = total > 1 and sys.stderr.isatty() and not sys.stdout.isatty()
    with tqdm_logging_redirect(
        desc="Written",
        initial=done,
        total=total,
        unit="recipe",
        mininterval=0,
        miniters=1,
        smoothing=0,
        disable=done == total or not (options.out or is_piped),
        loggers=[logging.getLogger("recipeplan")],
    ) as bar:

        def advance(skipped: int) -> None:
            bar.total = total - skipped
            bar.update()

        yield advance


def _idle(options: Namespace, generating: Generating) -> dict[str, str]:
    idle = generating.idle()
    if options.input is None:
        idle |= dict.fromkeys(["columns", "batch_size"], "without --input")
        if options.examples in (None, _COOKBOOK):
            idle["skip_bad"] = "without --input"
    if options.out is not None:
        idle["json"] = "with --out, which always gets JSON"
    return idle


def _settings(options: Namespace, generating: Generating) -> dict[str, Any]:
    """All that decides the text, but for the device and the batch, which change only rounding."""
    found = {name: getattr(options, name) for name in (*_FILES, *_PASSED_ON, "plan", "fast_guide")}
    for name in _FILES:
        if found[name] and (path := user_path(found[name])).exists():
            found[name] = checksum(path)[:12]
    if examples := generating.examples:
        found["examples"] = digest(
            repr([(e.title, e.ingredients, e.instructions) for e in examples])
        )
    found |= {"method": generating.decoding.method, "avoid": sorted(generating.avoid) or None}
    idle = generating.idle()
    return {n: v for n, v in found.items() if v is not None and v is not False and n not in idle}


def _row(generation: Generation) -> dict[str, Any]:
    row = {name: getattr(generation, name) for name in _FIELDS}
    row |= {} if generation.planned else {"planned": False}
    return {"id": generation.id, **row} if generation.id else row


def _prompts(options: Namespace) -> Prompts:
    if options.input is None:
        if options.title is None and not options.ingredient:
            raise RecipeplanError("give at least one --ingredient, or --input FILE")
        return [Procedure.from_text(options.title or "", options.ingredient or [])], [None], []
    if options.title or options.ingredient:
        raise RecipeplanError("give either --input, or --title and --ingredient, not both")
    schema = open_schema(options.schema)
    recipes, plans, places = [], [], []
    for row in read_records(options.input, ["ingredients"], options.columns, options.skip_bad):
        try:
            with at(row):
                (recipe := procedure(row)).check_prompt(needs_title=False)
            plans.append(plan_of(row, schema) if options.plan is None else None)
            recipes.append(recipe)
            places.append(row["place"])
        except RecipeplanError as error:
            _skip(options, error)
    if not recipes:
        raise RecipeplanError(f"{options.input}: every record was skipped")
    if untitled := sum(not recipe.title for recipe in recipes):
        log.warning("%s: %d of the records have no title, and get one", options.input, untitled)
    return recipes, plans, places


def _skip(options: Namespace, error: RecipeplanError) -> None:
    if not options.skip_bad:
        raise error
    log.warning("%s; skipped", error)


def _examples(options: Namespace) -> list[Procedure] | None:
    if options.examples == _COOKBOOK and not Path(_COOKBOOK).exists():
        return [procedure(row) for row in wikibooks.read() if not row["damaged"]]
    if options.examples is None:
        return None
    return list(map(procedure, read_records(options.examples, skip_bad=options.skip_bad)))
