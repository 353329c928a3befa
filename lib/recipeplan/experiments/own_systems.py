"""A user's own system: the files to build it from, and its row beside those of Table 4."""

import filecmp
import inspect
import json
import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from recipeplan.corpora.lines import cut_steps
from recipeplan.corpora.reading import pair_records, raw_records, read_records
from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.experiments import liu
from recipeplan.experiments.data import HELD_OUT, ingredients_job, labelled_split, sample
from recipeplan.experiments.outputs import System, outputs, outputs_job, plans, scores, scores_job
from recipeplan.experiments.pipeline import check_corpus
from recipeplan.experiments.results import named_systems
from recipeplan.experiments.run import Run
from recipeplan.metrics.scoring import Row, Runs
from recipeplan.recipes.words import words
from recipeplan.runtime.files import digest, write_rows
from recipeplan.settings import INGREDIENTS, RELEASED_ALPHA, ROOT
from recipeplan.store.records import Record

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Rule

log = logging.getLogger(__name__)


def export_run(run: Run, folder: Path) -> list[str]:
    """Gives the files' names. It writes all of them or none, and replaces no other text."""
    if folder.exists() and not folder.is_dir():
        raise RecipeplanError(f"{folder}: not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    files = exported_files(run)
    with TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
        drafts = {folder / name: Path(scratch, Path(name).name) for name in [*files, INGREDIENTS]}
        for name, rows in files.items():
            write_rows(drafts[folder / name], rows)
        shutil.copyfile(
            run.folder(ingredients_job(run)) / "names.json", drafts[folder / INGREDIENTS]
        )
        for path, draft in drafts.items():
            if path.exists() and not filecmp.cmp(path, draft, shallow=False):
                raise RecipeplanError(f"{path} holds something else; move it, or name a new folder")
            path.parent.mkdir(exist_ok=True)
        for path, draft in drafts.items():
            draft.replace(path)
    return [*files, INGREDIENTS]


def exported_files(run: Run) -> dict[str, Iterator[Row]]:
    """Each file's rows, which are not read until they are asked for."""
    files = {"train.jsonl": _training(run)}
    files |= {f"{split}.jsonl": _written(run, System(None, split)) for split in HELD_OUT}
    if run.store.record:
        return files | _recorded(run, run.store.record)
    rows = _table_4(run)
    stored = {
        name: system
        for name, system in rows.items()
        if not system.decoding or run.store.find(outputs_job(run, system))
    }
    if missing := [name for name in rows if name not in stored]:
        log.warning(
            "Not stored here, so left out: %s. A checkout has the recorded run, and "
            "`make reproduce` makes any other",
            ", ".join(missing),
        )
    return files | {f"outputs/{name}.jsonl": _written(run, one) for name, one in stored.items()}


def _recorded(run: Run, record: Record) -> dict[str, Iterator[Row]]:
    """Each row that the record holds, under its name there."""
    check_corpus(run, record)
    systems = named_systems(run)
    jobs = {name: scores_job(run, system) for name, system in systems.items()}
    if missing := [name for name, job in jobs.items() if not run.store.find(job)]:
        log.warning("Not recorded, so left out: %s", ", ".join(missing))
    kept = (name for name in systems if name not in missing)
    return {f"outputs/{name}.jsonl": _written(run, systems[name]) for name in kept}


def _table_4(run: Run) -> dict[str, System]:
    if run.settings.alpha is None and not run.store.find(liu.alpha_job(run)):
        run = run.changed(alpha=RELEASED_ALPHA)  # choosing one would decode the whole sweep
    found = {}
    for zero_shot, model in [(True, "zero-shot"), (False, "fine-tuned")]:
        for row, seeds in liu.table_4_systems(run, zero_shot).items():
            for number, system in enumerate(seeds):
                parts = [model, *words(row)] if system.decoding else words(row)
                if number and system.decoding:
                    parts.append(f"seed-{system.decoding.seed}")
                if not system.is_reference:
                    found["-".join(parts)] = system
    return dict(sorted(found.items()))


def _training(run: Run) -> Iterator[Row]:
    for row in labelled_split(run, "train"):
        recipe = {name: row[name] for name in ("id", "title", "ingredients")}
        yield recipe | {"plan": run.schema.named(row["plan"]), "instructions": row["instructions"]}


def _written(run: Run, system: System) -> Iterator[Row]:
    """With the plan that Table 4 measures it against."""
    given = plans(run, system)
    for recipe, output in zip(system.sample(run), outputs(run, system), strict=True):
        row = {"id": recipe.id, "title": recipe.title, "ingredients": recipe.ingredients}
        row |= {"plan": run.schema.named(given[recipe.id]), "instructions": output["instructions"]}
        yield row if system.is_reference else row | {"truncated": output["truncated"]}


YOURS = "Yours"  # no row of ours starts with it, and no key of ours holds it
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".gz")
_SETTINGS = {"plan-aware": ["alpha", "candidates"], "top-k": ["top_k"], "greedy": [], "strict": []}


def own_systems(run: Run, folder: str | Path) -> dict[str, System]:
    """A system for each predictions file in the folder, by its row's name. None without a folder.

    Each covers the test sample, or its first ``System.recipes``. `outputs`, `scores` and
    `cases.sample_versions` take it like any other. A relative folder starts at the checkout.
    """
    files = _predictions_files(ROOT / Path(folder).expanduser()) if folder else []
    stems = Counter(map(_stem, files))
    return {
        f"{YOURS}: {_stem(file) if stems[_stem(file)] == 1 else file.name}": _system(run, file)
        for file in files
    }


def own_decoder(
    run: Run, decoder: "str | Rule", recipes: int, zero_shot: bool = False, **changes: Any
) -> tuple[str, System]:
    """A rule, or a method with other settings, on the first recipes; and its row's name.

    ``changes`` are to settings such as ``alpha``. A rule is stored under its name and its source.
    """
    from recipeplan.decoding.methods import DECODERS

    check_positive(recipes=recipes)
    if not (callable(decoder) or decoder in list(DECODERS)):
        raise RecipeplanError(f"{decoder!r} is neither a rule nor one of {', '.join(DECODERS)}")
    method, rule = (decoder, None) if isinstance(decoder, str) else ("greedy", decoder)
    changes = {name: value for name, value in changes.items() if value is not None}
    known = ["no_repeat", *(["candidates"] if rule else _SETTINGS.get(method, ["beams"]))]
    if idle := [name for name in changes if name not in known]:
        raise RecipeplanError(f"this decoder takes {', '.join(known)}, but not {idle[0]}")
    changed = replace(run, settings=run.settings.changed(changes))
    options = {
        "width": changed.settings.candidates if rule else None,
        "alpha": liu.chosen_alpha(changed) if method == "plan-aware" else None,
        "seed": run.settings.seed if method == "top-k" else None,
    }
    system = liu.method_system(changed, method, zero_shot, **options)
    system = replace(system, recipes=min(recipes, len(system.sample(run))))
    words = [getattr(rule, "__name__", "a rule") if rule else method]
    words += [f"{name}={value}" for name, value in changes.items()]
    if rule:
        system = replace(
            system, name=YOURS, fingerprint=digest(words[0] + _source(rule)), rule=rule
        )
    return f"{YOURS}: {', '.join(words)}", system


def scores_beside(run: Run, rows: dict[str, list[System]]) -> tuple[int, dict[str, Runs]]:
    """The number of recipes that every row has, and each row's statistics for those."""
    size = min(len(seeds[0].sample(run)) for seeds in rows.values())
    return size, {name: [scores(run, one)[:size] for one in seeds] for name, seeds in rows.items()}


def _source(rule: "Rule") -> str:
    """With the values that it was made with, such as the weight of ``make_rule(0.5)``."""
    try:
        source = inspect.getsource(rule)
    except (OSError, TypeError) as error:
        raise RecipeplanError("a rule must be a function from a cell or a file") from error
    variables = inspect.getclosurevars(rule)
    values = {**variables.globals, **variables.nonlocals, "defaults": rule.__defaults__}
    return source + repr(
        {k: v for k, v in values.items() if isinstance(v, int | float | str | tuple)}
    )


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _predictions_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        problem = (
            "not a folder; name the one that holds it" if folder.exists() else "no such folder"
        )
        raise RecipeplanError(f"{folder}: {problem}")
    visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    files = [path for path in visible if path.suffix.lower() in _SUFFIXES and not path.is_dir()]
    kinds = f"a predictions file ends in {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"
    if not files:
        raise RecipeplanError(f"{folder} holds no predictions: {kinds}")
    if others := [path.name for path in visible if path not in files]:
        log.warning("%s: left out %s, since %s", folder, ", ".join(others), kinds)
    return files


def _system(run: Run, file: Path) -> System:
    predictions = _paired(run, file)
    for one in predictions.values():
        if not one["as_written"]:  # as `recipeplan score` takes them
            one["instructions"] = cut_steps(one["instructions"])
    if empty := sum(not record["instructions"] for record in predictions.values()):
        log.warning("%s: %d of %d predictions are empty", file, empty, len(predictions))
    elif all(len(record["instructions"]) == 1 for record in predictions.values()):
        log.warning("%s: each prediction is one step; plan match needs a list of steps", file)
    cut_off = list(map(_is_cut_off, (record for _, record in raw_records(file, {}))))
    rows = [
        {"id": id_, "instructions": one["instructions"], "truncated": cut_off[one["number"] - 1]}
        for id_, one in predictions.items()
    ]
    text = json.dumps([row["instructions"] for row in rows])
    return System(None, recipes=len(rows), name=YOURS, fingerprint=digest(text), given=rows)


def _paired(run: Run, file: Path) -> dict[str, Row]:
    """By their recipes' ids. A gap is refused, or a system could skip what it finds hard."""
    references = [
        {"id": recipe.id, "title": recipe.title, "ingredients": recipe.ingredients}
        | {"number": number, "place": f"test recipe {number}"}
        for number, recipe in enumerate(sample(run, "test"), 1)
    ]
    predictions = list(read_records(file, ["instructions"], replies=True))
    try:
        pairs = pair_records(references, predictions, nouns=("test recipe", "prediction"))
    except RecipeplanError as error:
        cause = str(error).replace("pass --ignore-titles", "leave them out of the file")
        raise RecipeplanError(cause if str(file) in cause else f"{file}: {cause}") from None
    found = {reference["id"]: prediction for reference, prediction in pairs}
    for reference in islice(references, len(found)):
        if reference["id"] not in found:
            raise RecipeplanError(
                f"{file}: no prediction for {reference['place']}, {reference['title']!r}, though "
                "later ones have theirs. Give a recipe that failed an empty list of instructions"
            )
    return found


def _is_cut_off(record: Row | str) -> bool | None:
    """None if the file does not say."""
    said = str(record.get("truncated")).strip().lower() if isinstance(record, dict) else ""
    return {"true": True, "1": True, "false": False, "0": False}.get(said)
