"""``recipeplan generate``, and the file that it fills and can go on with."""

import json
import logging
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tqdm.contrib.logging import tqdm_logging_redirect

from recipeplan import shipped
from recipeplan.api.generation import Choice, Generation, Options, Plans, Writer, choose
from recipeplan.cli.commands import print_json, taken
from recipeplan.corpora import wikibooks
from recipeplan.corpora.reading import as_procedure, read_records
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.runtime.devices import AUTO
from recipeplan.runtime.files import Row, append_rows, cache_folder, checksum, digest, user_path

FORMAT = 2  # 2 has the type that was used, and the checksum of the study's weights
_OPENING = b'{"run": {"format": '  # of every line, which marks even half of one as ours
_COOKBOOK = "cookbook"  # the Wikibooks Cookbook, as examples
_FIELDS = ("title", "ingredients", "plan", "instructions")
_FILES = ("model", "schema", "planner", "classifier")  # which are known by their content
_SETTINGS = ("alpha", "beams", "plan_in_prompt", "max_new_tokens", "no_repeat")

log = logging.getLogger(__name__)


def generate(flags: Namespace) -> None:
    recipes, plans, places = _prompts(flags)
    options = replace(taken(Options, flags), examples=_examples(flags))
    choice, total, printer = choose(options, plans), len(recipes), _Printer(flags.schema)
    # A single recipe is printed as it is written, if its title and plan are known beforehand.
    if total == 1 and recipes[0].title and not (choice.needs_planner or flags.json or flags.out):
        plan = [stage.lower() for stage in plans[0] or ()]
        options = replace(options, on_step=partial(printer.step, recipes[0].title, plan))

    def written(left: Sequence[int]) -> Iterator[tuple[int, Generation]]:
        """The recipes at these positions, with the warnings and the progress around them."""
        skipped = []

        def on_error(index: int, error: RecipeplanError) -> None:
            if not flags.skip_bad:
                raise RecipeplanError(f"{places[left[index]]}: {error}")
            log.warning("%s: %s; skipped", places[left[index]], error)
            skipped.append(index)

        writer = Writer(options, choice, on_error if places else None)
        results = writer.write([recipes[n] for n in left], [plans[n] for n in left])
        if len(skipped) == total:
            raise RecipeplanError(f"{flags.input}: every record was skipped")
        with _progress(flags, total - len(left), total - len(skipped)) as bar:
            for index, one in results:
                yield left[index], one
                bar.update()
                if one.truncated:
                    log.warning("%r was cut off at the length cap", one.title)
                if one.unused:
                    log.warning("%r does not name: %s", one.title, ", ".join(one.unused))
        if skipped:
            log.warning("%s: %d of %d recipes were skipped", flags.input, len(skipped), total)

    if flags.out is None:
        for _, generation in written(range(total)):
            if flags.json:
                print_json(_row(generation))
            else:
                printer.finish(generation)
            sys.stdout.flush()
        return
    pairs = zip(recipes, plans, strict=True)
    sources = [digest(json.dumps([r.id, r.title, r.ingredients, plan])) for r, plan in pairs]
    settings = _settings(flags, options, choice)
    mismatch = partial(_mismatch, settings, _changed_since_format_1(choice, recipes))
    with _held(flags.out, [flags.input, flags.examples, flags.schema]) as path:
        if len(left := _lacking(path, sources, mismatch)) < total:
            log.warning("%s has %d of the %d recipes already", flags.out, total - len(left), total)
        for position, generation in written(left):
            run = {"format": FORMAT, "input": sources[position], "settings": settings}
            append_rows(path, [{"run": run, **_row(generation)}])


def _prompts(flags: Namespace) -> tuple[list[Procedure], Plans, list[str]]:
    """The recipes, their plans, and their places in the input."""
    open_schema(flags.schema).ids(flags.plan or ())  # so that no record is blamed for it
    if flags.input is None:
        if flags.title is None and not flags.ingredient:
            raise RecipeplanError("give at least one --ingredient, or --input FILE")
        return [Procedure.from_text(flags.title or "", flags.ingredient or [])], [flags.plan], []
    if flags.title or flags.ingredient:
        raise RecipeplanError("give either --input, or --title and --ingredient, not both")
    rows = list(read_records(flags.input, ["ingredients"], flags.columns, flags.skip_bad))
    if untitled := sum(not row["title"] for row in rows):
        log.warning("%s: %d of the records have no title, and get one", flags.input, untitled)
    plans = [flags.plan or [stage.lower() for stage in row["plan"]] or None for row in rows]
    return list(map(as_procedure, rows)), plans, [row["place"] for row in rows]


def _examples(flags: Namespace) -> list[Procedure] | None:
    if flags.examples == _COOKBOOK and not Path(_COOKBOOK).exists():
        return [as_procedure(row) for row in wikibooks.read() if not row["damaged"]]
    if flags.examples is None:
        return None
    return list(map(as_procedure, read_records(flags.examples, skip_bad=flags.skip_bad)))


def _row(generation: Generation) -> Row:
    row = {name: getattr(generation, name) for name in _FIELDS}
    return {"id": generation.id, **row} if generation.id else row


class _Printer:
    """Prints recipes a step at a time, each step beside the stage that the tagger finds in it."""

    def __init__(self, schema: str | None) -> None:
        self._tagger, self._steps, self._is_first = Tagger(open_schema(schema)), 0, True

    def step(self, title: str, plan: list[str], text: str) -> None:
        if not self._steps:
            self._heading(title, plan)
        self._steps += 1
        print(f"{self._steps:2}. [{self._tagger.stages([text])[0]}] {text}", flush=True)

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


def _progress(flags: Namespace, done: int, total: int) -> Any:
    """Always with --out, and else on a terminal that the recipes are not printed to."""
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


@contextmanager
def _held(name: str, inputs: Sequence[str | None]) -> Iterator[Path]:
    """The file of --out. One run at a time may have it, and a killed run lets go at once."""
    path = user_path(name)
    if name.endswith("/") or (path.exists() and not path.is_file()):
        raise RecipeplanError(f"--out {name!r} is not a file; name one")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.open("ab").close()
    if any(file.exists() and file.samefile(path) for file in map(user_path, filter(None, inputs))):
        raise RecipeplanError(f"--out {name} is one of the inputs; choose another name")
    try:
        held = FileLock(cache_folder() / "locks" / digest(str(path.resolve()))).acquire(timeout=0)
    except Timeout:
        raise RecipeplanError(f"another run is writing {name}") from None
    with held:
        yield path


def _lacking(path: Path, sources: list[str], mismatch: Callable[[Row], str]) -> list[int]:
    """The positions that the file lacks. Half a last line goes, once the rest is found ours."""
    waiting = defaultdict[Any, list[int]](list)  # of equal recipes, the first are done
    for position, source in enumerate(sources):
        waiting[source].append(position)
    with path.open("rb+") as stream:
        for number, line in enumerate(stream, 1):
            if _is_cut_short(line):
                stream.truncate(stream.tell() - len(line))
            elif line.strip():
                problem = "it was not written by generate --out, or is damaged"
                with suppress(ValueError, TypeError, KeyError, RecursionError):
                    run = json.loads(line)["run"]
                    problem = mismatch(run)
                    if not (problem or waiting[run.get("input")]):
                        problem = "it was written from other input"
                if problem:
                    raise RecipeplanError(f"{path}, line {number}: {problem}; choose another --out")
                waiting[run["input"]].pop(0)
                if not line.endswith(b"\n"):
                    stream.write(b"\n")
    return sorted(chain(*waiting.values()))


def _is_cut_short(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    start = line.rstrip(b"\0")[: len(_OPENING)]  # a power cut can leave zeros
    return not line.endswith(b"\n") and _OPENING.startswith(start)


def _settings(flags: Namespace, options: Options, choice: Choice) -> Row:
    """All that decides the text, but for the device and the batch, which change only rounding."""
    found = {name: getattr(flags, name) for name in (*_FILES, *_SETTINGS)}
    for name in _FILES:
        if found[name] and (path := user_path(found[name])).exists():
            found[name] = checksum(path)[:12]
    if options.examples:
        examples = [(one.title, one.ingredients, one.instructions) for one in options.examples]
        found["examples"] = digest(repr(examples))
    if not choice.decoding.no_repeat and flags.method is None and choice.method == "greedy":
        found["no_repeat"] = 0  # which tells the default from --method greedy
    if (model := str(choice.model)) != flags.model:  # a name that stands for weights of ours
        found["weights"] = checksum(Path(model))[:12]
    found["seed"] = flags.seed if choice.method == "top-k" else None
    found |= {"dtype": shipped.dtype_name(model, options.placement), "method": choice.method}
    found["avoid"] = sorted(options.avoid) or None
    return {name: own for name, own in found.items() if own is not None and own is not False}


def _mismatch(now: Row, changed: str, run: Row) -> str:
    """Why a line of that run may not stand beside those of this one, if it may not."""
    if run["format"] > FORMAT:
        return f"it has format {run['format']}, which needs a newer recipeplan"
    then = dict(run["settings"])
    if run["format"] == 1:
        if then["method"] == "strict" and then.pop("strict", 1) == 1:
            changed = "the strict decoder"
        if changed:
            return (
                f"an earlier release wrote it, and {changed} changed since, "
                "so going on would mix two systems in one file"
            )
        then.pop("plan", None)  # the input's digest covers it
        then |= {"dtype": now["dtype"]} if then.get("dtype") == AUTO else {}
    changes = ", ".join(
        f"--{name.replace('_', '-')} was {then.get(name, 'not given')}"
        for name in now | then
        if then.get(name) != now.get(name)
    )
    return changes and f"it was written with other settings ({changes})"


def _changed_since_format_1(choice: Choice, recipes: list[Procedure]) -> str:
    """A part of this system that the releases which wrote format 1 had in another form."""
    parts = {
        "this model's weights or defaults": choice.kind not in ("chat", "plain"),
        "NeuroLogic": choice.method == "neurologic",
        "the ban on repeats": choice.decoding.no_repeat,
        "the classifier": choice.method == "plan-aware",
        "the planner": choice.needs_planner,
        "the model for titles": not all(recipe.title for recipe in recipes),
    }
    return next(filter(parts.get, parts), "")
