"""Results with their corpus's text put back, and the export of those as files."""

import filecmp
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import labelled_split, liu_split, recipes_by_id, with_corpus
from recipeplan.experiments.outputs import copied, output_row
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import Row, write_json, write_rows
from recipeplan.settings import INGREDIENTS
from recipeplan.store.results import PLAN_AWARE, REFERENCES, TABLES, Results


class Restored:
    """A results folder holds no person's steps, so this takes them from its corpus."""

    def __init__(self, results: Results, data: str = "", runs: str | Path = "") -> None:
        """The corpus is fetched, unless ``data`` names it. ``runs`` keeps what is read of it."""
        self.results, self.plans = results, results.predicted_plans("test")
        self.run = with_corpus(results, data, runs)

    @cached_property
    def recipes(self) -> list[Procedure]:
        """Those of Table 4, in its order. Every other row of decoders has the first of them."""
        return self.from_split("test", [row["id"] for row in self.results.scores(PLAN_AWARE)[0]])

    @property
    def names(self) -> list[str]:
        """Of every stored row of decoders, once for each seed."""
        rows = (seeds for table in TABLES for seeds in self.results.table(table).values())
        names = dict.fromkeys(name for seeds in rows for name in seeds)
        return [name for name in names if self.results.has(f"scores/{name}")]

    def from_split(self, split: str, ids: Sequence[str]) -> list[Procedure]:
        return recipes_by_id(self.run, liu_split(self.run, split), ids)

    def outputs(self, name: str) -> list[Row]:
        """``id``, ``instructions`` and ``truncated``, also for the rows that people wrote."""
        if name in self.results.table()[REFERENCES]:
            return [output_row(recipe.id, recipe.instructions) for recipe in self.recipes]
        rows = self.results.rows(f"outputs/{name}")
        return copied(self.run, rows) if "position" in rows[0] else rows


def export(restored: Restored, folder: Path, with_training: bool = False) -> list[Path]:
    """Gives the files. It writes all of them or none, and replaces no other text."""
    if folder.exists() and not folder.is_dir():
        raise RecipeplanError(f"{folder}: not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    files = {f"{split}.jsonl": _held_out(restored, split) for split in ("test", "validation")}
    files |= {"train.jsonl": _training(restored)} if with_training else {}
    names = (name for name in restored.names if restored.results.has(f"outputs/{name}"))
    files |= {f"outputs/{name}.jsonl": _written(restored, name) for name in names}
    with TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
        drafts = {folder / name: Path(scratch, Path(name).name) for name in [*files, INGREDIENTS]}
        for name, rows in tqdm(files.items(), "Exporting", unit="file", disable=None):
            write_rows(drafts[folder / name], rows, compact=False)
        write_json(drafts[folder / INGREDIENTS], restored.results.json("ingredients"))
        for path, draft in drafts.items():
            if path.exists() and not filecmp.cmp(path, draft, shallow=False):
                raise RecipeplanError(f"{path} holds something else; move it, or name a new folder")
        for path, draft in drafts.items():
            path.parent.mkdir(exist_ok=True)
            draft.replace(path)
    return list(drafts)


def _row(restored: Restored, recipe: Procedure, plan: Sequence[int]) -> Row:
    return {
        "id": recipe.id,
        "title": recipe.title,
        "ingredients": recipe.ingredients,
        "plan": restored.run.schema.named(plan),
        "instructions": recipe.instructions,
    }


def _held_out(restored: Restored, split: str) -> Iterator[Row]:
    plans = restored.results.predicted_plans(split)
    for recipe in restored.recipes if split == "test" else restored.from_split(split, list(plans)):
        yield _row(restored, recipe, plans[recipe.id])


def _training(restored: Restored) -> Iterator[Row]:
    """With the tagger's plans, which take minutes the first time."""
    for row in labelled_split(restored.run, "train"):
        yield row | {"plan": restored.run.schema.named(row["plan"])}


def _written(restored: Restored, name: str) -> Iterator[Row]:
    """With the plan that its table measures it against."""
    scores = restored.results.rows(f"scores/{name}")
    for recipe, output, own in zip(restored.recipes, restored.outputs(name), scores, strict=False):
        yield _row(restored, recipe, own["plan"]) | output
