"""``recipeplan generate``, and the file that it fills and can go on with."""

import json
import logging
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from recipeplan import shipped
from recipeplan.api.generation import (
    Choice,
    Generation,
    Options,
    choose,
    idle_options,
    procedure,
    write,
)
from recipeplan.cli.options import at, names, plan_of, print_json
from recipeplan.corpora import wikibooks
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError, warn_of_idle
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.devices import AUTO
from recipeplan.runtime.files import append_rows, cache_folder, checksum, digest, user_path

FORMAT = 2  # 2 has the type that was used, and the checksum of the study's weights
_OPENING = b'{"run": {"format": '  # of every line, which marks even half of one as ours

log = logging.getLogger(__name__)


def source_of(recipe: Procedure, plan: Sequence[str] | None) -> str:
    return digest(json.dumps([recipe.id, recipe.title, recipe.ingredients, plan]))


def _is_cut_short(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    start = line.rstrip(b"\0")[: len(_OPENING)]  # a power cut can leave zeros
    return not line.endswith(b"\n") and _OPENING.startswith(start)


class SavedRecipes:
    def __init__(self, name: str, settings: dict[str, Any], inputs: Sequence[str | None]) -> None:
        self._name, self._path, self._settings = name, user_path(name), settings
        self.is_from_earlier_release = False
        if name.endswith("/") or (self._path.exists() and not self._path.is_file()):
            raise RecipeplanError(f"--out {name!r} is not a file; name one")
        for path in (user_path(file) for file in inputs if file and self._path.exists()):
            if path.exists() and path.samefile(self._path):
                raise RecipeplanError(f"--out {name} is one of the inputs; choose another name")

    @contextmanager
    def open(self) -> Iterator[Self]:
        """One run at a time may have it. A killed run lets go at once."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.open("ab").close()
        lock = FileLock(cache_folder() / "locks" / digest(str(self._path.resolve())))
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            raise RecipeplanError(f"another run is writing {self._name}") from None
        with held:
            yield self

    def resume(self, sources: Sequence[str]) -> list[int]:
        """The positions that the file lacks. Half a last line goes, once the rest is found ours."""
        wanted, line = Counter(sources), b"\n"
        with self._path.open("rb+") as stream:
            for number, line in enumerate(stream, 1):
                if _is_cut_short(line):
                    stream.truncate(stream.tell() - len(line))
                elif line.strip():
                    self._count(line, f"{self._name}, line {number}", wanted)
            if not (line.endswith(b"\n") or _is_cut_short(line)):
                stream.write(b"\n")
        left = []
        for position in reversed(range(len(sources))):  # of equal recipes, the first are done
            if wanted[sources[position]]:
                wanted[sources[position]] -= 1
                left.append(position)
        return left[::-1]

    def append(self, row: dict[str, Any], source: str) -> None:
        run = {"format": FORMAT, "input": source, "settings": self._settings}
        append_rows(self._path, [{"run": run, **row}])

    def _count(self, line: bytes, place: str, wanted: Counter[str]) -> None:
        problem = "it was not written by generate --out, or is damaged"
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            run = json.loads(line)["run"]
            problem = self._mismatch(run, wanted)
            wanted[run["input"]] -= 1
        if problem:
            raise RecipeplanError(f"{place}: {problem}; choose another --out")

    def _mismatch(self, run: dict[str, Any], wanted: Counter[str]) -> str:
        if run["format"] > FORMAT:
            return f"it has format {run['format']}, which needs a newer recipeplan"
        then, now = dict(run["settings"]), self._settings
        if run["format"] == 1:
            self.is_from_earlier_release = True
            unknown = ["weights", "strict", *(["dtype"] if then.get("dtype") == AUTO else [])]
            then |= {name: now.get(name) for name in unknown}
        if changes := [
            f"--{name.replace('_', '-')} was {then.get(name, 'not given')}"
            for name in now | then
            if then.get(name) != now.get(name)
        ]:
            return f"it was written with other settings ({', '.join(changes)})"
        return "" if wanted[run["input"]] else "it was written from other input"


_COOKBOOK = "cookbook"  # the Wikibooks Cookbook, as examples
_FIELDS = ("title", "ingredients", "plan", "instructions")
_FILES = ("model", "schema", "planner", "classifier")  # which are known by their content
_SETTINGS = ("plan", "alpha", "beams", "plan_in_prompt", "max_new_tokens", "no_repeat", "seed")

Prompts = tuple[list[Procedure], list[list[str] | None], list[str]]  # with plans and places


def generate(flags: Namespace) -> None:
    recipes, plans, places = _prompts(flags)
    named = {
        field.name: getattr(flags, field.name) for field in fields(Options) if field.name in flags
    }
    avoid = [word for text in flags.avoid for word in names(text) or [text]]
    options = replace(Options(**named), avoid=avoid, examples=_examples(flags))
    choice = choose(options, plans)
    idle = idle_options(options, choice, plans) | _idle_flags(flags)
    total, printer = len(recipes), _Printer(flags.schema)
    # A single recipe is printed as it is written, if its title and plan are known beforehand.
    has_heading = recipes[0].title and (
        plans[0] or (choice.method == "greedy" and not flags.method)
    )
    if total == 1 and has_heading and not (flags.json or flags.out):
        plan = [stage.lower() for stage in plans[0] or ()]
        options = replace(options, on_step=partial(printer.step, recipes[0].title, plan))

    def written(left: list[int]) -> Iterator[tuple[int, Generation]]:
        """The recipes at these positions, with the warnings and the progress around them."""
        skipped = []

        def on_error(index: int, error: RecipeplanError) -> None:
            _skip(flags, RecipeplanError(f"{places[left[index]]}: {error}"))
            skipped.append(index)

        own = [recipes[n] for n in left], [plans[n] for n in left]
        results = write(*own, options, choice, on_error if places else None) if left else ()
        if len(skipped) == total:
            raise RecipeplanError(f"{flags.input}: every record was skipped")
        warn_of_idle(flags.typed, idle)
        with _progress(flags, total - len(left), total - len(skipped)) as bar:
            for index, generation in results:
                yield left[index], generation
                bar.update()
                _warn_of_faults(generation)
        if skipped:
            log.warning(
                "%s: %d of %d recipes could not be written", flags.input, len(skipped), total
            )

    if flags.out is None:
        for _, generation in written(list(range(total))):
            if flags.json:
                print_json(_row(generation))
            else:
                printer.finish(generation)
            sys.stdout.flush()
        return
    sources, settings = (
        list(map(source_of, recipes, plans)),
        _settings(flags, options, choice, idle),
    )
    inputs = [flags.input, flags.examples, flags.schema]
    with SavedRecipes(flags.out, settings, inputs).open() as saved:
        if len(left := saved.resume(sources)) < total:
            log.warning("%s has %d of the %d recipes already", flags.out, total - len(left), total)
        if left and saved.is_from_earlier_release:
            log.warning(
                "An earlier release began %s, and its weights and decoders may differ from these. "
                "For one system's recipes throughout, name a new --out",
                flags.out,
            )
        for position, generation in written(left):
            saved.append(_row(generation), sources[position])


class _Printer:
    """Prints recipes a step at a time, each step beside the stage that the tagger finds in it."""

    def __init__(self, schema: str | None) -> None:
        self._schema, self._steps, self._is_first = schema, 0, True

    def step(self, title: str, plan: list[str], text: str) -> None:
        if not self._steps:
            self._heading(title, plan)
        self._steps += 1
        from recipeplan.api.functions import tag

        (stage,) = tag([text], schema=self._schema)
        print(f"{self._steps:2}. [{stage}] {text}", flush=True)

    def finish(self, generation: Generation) -> None:
        """Prints what has not been printed yet."""
        if not generation.instructions:
            self._heading(generation.title, generation.plan)
        for text in generation.instructions[self._steps :]:
            self.step(generation.title, generation.plan, text)
        self._steps, self._is_first = 0, False

    def _heading(self, title: str, plan: list[str]) -> None:
        print(title if self._is_first else f"\n{title}")
        if plan:
            print(f"Plan: {', '.join(plan)}")


def _warn_of_faults(generation: Generation) -> None:
    if generation.truncated:
        log.warning("%r was cut off at the length cap", generation.title)
    if generation.unused:
        log.warning("%r does not name: %s", generation.title, ", ".join(generation.unused))


def _progress(flags: Namespace, done: int, total: int) -> Any:
    """Always with --out, and else on a terminal that the recipes are not printed to."""
    from tqdm.contrib.logging import tqdm_logging_redirect

    is_piped = total > 1 and sys.stderr.isatty() and not sys.stdout.isatty()
    return tqdm_logging_redirect(
        desc="Written",
        initial=done,
        total=total,
        unit="recipe",
        mininterval=0,
        miniters=1,
        smoothing=0,
        disable=done == total or not (flags.out or is_piped),
        loggers=[logging.getLogger("recipeplan")],
    )


def _idle_flags(flags: Namespace) -> dict[str, str]:
    found: dict[str, str] = {}
    if flags.input is None:
        found |= dict.fromkeys(["columns", "batch_size"], "without --input")
        if flags.examples in (None, _COOKBOOK):
            found["skip_bad"] = "without --input"
    if flags.out is not None:
        found["json"] = "with --out, which always gets JSON"
    return found


def _settings(
    flags: Namespace, options: Options, choice: Choice, idle: dict[str, str]
) -> dict[str, Any]:
    """All that decides the text, but for the device and the batch, which change only rounding."""
    found = {name: getattr(flags, name) for name in (*_FILES, *_SETTINGS) if name not in idle}
    for name in _FILES:
        if found.get(name) and (path := user_path(found[name])).exists():
            found[name] = checksum(path)[:12]
    if options.examples:
        examples = [(one.title, one.ingredients, one.instructions) for one in options.examples]
        found["examples"] = digest(repr(examples))
    if not choice.decoding.no_repeat and flags.method is None and choice.method == "greedy":
        found["no_repeat"] = 0  # which tells the default from --method greedy
    if (model := str(choice.model)) != flags.model:  # a name that stands for weights of ours
        found["weights"] = checksum(Path(model))[:12]
    found["dtype"] = shipped.dtype_name(model, options.placement)
    found |= {"method": choice.method, "avoid": sorted(options.avoid) or None}
    return {
        name: value for name, value in found.items() if value is not None and value is not False
    }


def _row(generation: Generation) -> dict[str, Any]:
    row = {name: getattr(generation, name) for name in _FIELDS}
    return {"id": generation.id, **row} if generation.id else row


def _prompts(flags: Namespace) -> Prompts:
    plan = None if flags.plan is None else names(flags.plan)
    if plan == []:
        raise RecipeplanError("a plan needs at least one stage")
    if flags.input is None:
        if flags.title is None and not flags.ingredient:
            raise RecipeplanError("give at least one --ingredient, or --input FILE")
        return [Procedure.from_text(flags.title or "", flags.ingredient or [])], [plan], []
    if flags.title or flags.ingredient:
        raise RecipeplanError("give either --input, or --title and --ingredient, not both")
    schema = open_schema(flags.schema)
    recipes, plans, places = [], [], []
    for row in read_records(flags.input, ["ingredients"], flags.columns, flags.skip_bad):
        try:
            with at(row):
                (recipe := procedure(row)).check_prompt(needs_title=False)
            plans.append(plan or plan_of(row, schema))
            recipes.append(recipe)
            places.append(row["place"])
        except RecipeplanError as error:
            _skip(flags, error)
    if not recipes:
        raise RecipeplanError(f"{flags.input}: every record was skipped")
    if untitled := sum(not recipe.title for recipe in recipes):
        log.warning("%s: %d of the records have no title, and get one", flags.input, untitled)
    return recipes, plans, places


def _skip(flags: Namespace, error: RecipeplanError) -> None:
    if not flags.skip_bad:
        raise error
    log.warning("%s; skipped", error)


def _examples(flags: Namespace) -> list[Procedure] | None:
    if flags.examples == _COOKBOOK and not Path(_COOKBOOK).exists():
        return [procedure(row) for row in wikibooks.read() if not row["damaged"]]
    if flags.examples is None:
        return None
    return list(map(procedure, read_records(flags.examples, skip_bad=flags.skip_bad)))
