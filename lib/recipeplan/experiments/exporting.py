"""A run's splits and Table 4's outputs, as files for someone else's system."""

import filecmp
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from recipeplan.errors import RecipeplanError
from recipeplan.experiments import liu
from recipeplan.experiments.data import HELD_OUT, ingredients_job
from recipeplan.experiments.labels import labelled_split
from recipeplan.experiments.outputs import System, outputs, outputs_job, plans, scores_job
from recipeplan.experiments.recording import check_corpus
from recipeplan.experiments.results import named_systems
from recipeplan.experiments.run import Run
from recipeplan.locations import INGREDIENTS
from recipeplan.metrics.metric import Row
from recipeplan.recipes.words import words
from recipeplan.runtime.files import write_rows
from recipeplan.settings import RELEASED_ALPHA
from recipeplan.store.records import Record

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
