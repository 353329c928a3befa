"""The corpus, its filtered view and its samples. They hold corpus text, and are never recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict

from recipeplan.corpora import allrecipes, near_copies, wikibooks
from recipeplan.corpora.corpus import build_corpus, liu_view
from recipeplan.corpora.hub import is_hub_id, pinned
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.run import Run
from recipeplan.metrics import ingredients
from recipeplan.metrics.ingredients import Lexicon, common_names
from recipeplan.recipes import Procedure, Requirement
from recipeplan.recipes.domain import LIU_FILTER
from recipeplan.runtime.files import checksum, digest, write_json, write_rows
from recipeplan.runtime.parallel import map_items
from recipeplan.runtime.text_files import existing_corpus
from recipeplan.store.jobs import SCRATCH, Job

READER = 4  # raise it when a user's file would read differently
MAX_PROMPT_CHARACTERS = 2000  # longer titles and lists may not fit the generator
CHECKED_RECIPES = 10_000  # the head of a held-out split, which is searched for near-copies
SAMPLE_SETTINGS = ("recipes", "near_copies")  # they choose recipes, and change no output
HELD_OUT = ("validation", "test")


def corpus_job(run: Run) -> Job:
    settings = run.settings
    reading: dict[str, Any] = {"columns": settings.columns, "skip_bad": settings.skip_bad}
    reading = {name: value for name, value in reading.items() if value}
    data = settings.data
    if is_hub_id(data):
        data = pinned(data, run.store.root / "hub")

    def rows() -> Iterator[dict[str, Any]]:
        if pin := settings.corpus_sha256:
            source = existing_corpus(settings.data) if settings.data else allrecipes.fetch(pin)
            return allrecipes.read(source)
        if settings.data:
            return read_records(data, on_all_cores=True, **reading)
        return wikibooks.read()

    def build(folder: Path) -> None:
        splits, counts = build_corpus(
            rows(), folder / SCRATCH, settings.max_recipes, not settings.deduplicate
        )
        splits.save_to_disk(folder / "splits")
        write_json(folder / "counts.json", counts)

    sha256 = settings.corpus_sha256 or wikibooks.SHA256
    is_own = bool(settings.data) and not settings.corpus_sha256
    if settings.data and not is_own:
        allrecipes.check(existing_corpus(settings.data), sha256)
    elif is_hub_id(settings.data):
        sha256 = data
    elif settings.data:
        path = existing_corpus(settings.data).resolve()
        sha256 = _checksum(path, path.stat().st_size, path.stat().st_mtime_ns)
    inputs = {"sha256": sha256, "max_recipes": settings.max_recipes, **reading}
    if run.schema.step_filter != LIU_FILTER:  # here, since all that reads the view descends from it
        inputs |= asdict(run.schema.step_filter)
    first = Job("corpus", 1, inputs | ({} if settings.deduplicate else {"duplicates": True}), build)
    return _as_read_today(run, first) if is_own else first


def _as_read_today(run: Run, first: Job) -> Job:
    """A corpus that an earlier reader stored keeps its key, if it still reads the same."""
    later = (replace(first, settings={**first.settings, "reader": n}) for n in range(2, READER + 1))
    *earlier, today = first, *later

    def reads_the_same(stored: Job) -> bool:
        def compare(folder: Path) -> None:
            old, new = (
                DatasetDict.load_from_disk(run.folder(j) / "splits") for j in (stored, today)
            )
            is_same = old.keys() == new.keys() and all(old[n].data.equals(new[n].data) for n in old)
            write_json(folder / "same.json", is_same)

        return bool(run.json(Job("reread", 1, {}, compare, [stored, today]), "same.json"))

    return next((job for job in earlier if run.store.find(job) and reads_the_same(job)), today)


@lru_cache
def _checksum(path: Path, size: int, modified: int) -> str:
    """Reads a large corpus once, and again whenever it changes."""
    return checksum(path)


def corpus_name(run: Run) -> str:
    if run.settings.corpus_sha256:
        return allrecipes.NAME
    return Path(run.settings.data).name if run.settings.data else wikibooks.NAME


def corpus(run: Run) -> DatasetDict:
    return DatasetDict.load_from_disk(run.folder(corpus_job(run)) / "splits")


def filtered_job(run: Run) -> Job:
    """Liu et al.'s view of each split. It is no job's parent, since the corpus decides it."""

    def build(folder: Path) -> None:
        for name, split in corpus(run).items():
            liu_view(split, folder / f"{name}.arrow", run.schema.step_filter)

    return Job("filtered", 1, {}, build, [corpus_job(run)])


def liu_split(run: Run, split: str) -> Dataset:
    return Dataset.from_file(str(run.folder(filtered_job(run)) / f"{split}.arrow"))


def near_copies_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        training = liu_split(run, "train")
        for split in HELD_OUT:
            head = liu_split(run, split)[:CHECKED_RECIPES]
            texts = list(map(" ".join, head["instructions"]))
            found = near_copies.near_copies(texts, training, run.settings.near_copy_bleu)
            write_rows(
                folder / f"{split}.jsonl",
                (
                    {
                        "id": head["id"][own],
                        "source": training[source]["id"],
                        "bleu": round(bleu, 1),
                    }
                    for own, source, bleu in found
                ),
            )

    inputs = {"bleu": run.settings.near_copy_bleu, "recipes": CHECKED_RECIPES}
    return Job("near_copies", 1, inputs, build, [corpus_job(run)])


def left_out(run: Run, split: str) -> frozenset[str]:
    """The ids of the held-out recipes that are never scored."""
    if not run.settings.deduplicate:
        return frozenset()
    ids = frozenset(row["id"] for row in run.rows(near_copies_job(run), f"{split}.jsonl"))
    if len(ids) == len(liu_split(run, split)):
        raise RecipeplanError(
            f"every {split} recipe is a near-copy of a training recipe. To score them all the "
            "same, pass SET=deduplicate=false"
        )
    return ids


def sample(run: Run, split: str) -> list[Procedure]:
    """The recipes that are decoded: the head of a split that is stored in random order."""
    path = run.folder(filtered_job(run)) / f"{split}.arrow"
    return list(map(run.schema.parsed, _head(path, sample_size(run, split), left_out(run, split))))


@lru_cache(maxsize=8)
def _head(path: Path, count: int, skipped: frozenset[str]) -> tuple[Procedure, ...]:
    """The path holds the job's key, so the same path has the same recipes."""
    recipes = decodable(Dataset.from_file(str(path)))
    return tuple(islice((recipe for recipe in recipes if recipe.id not in skipped), count))


def sample_identity(run: Run, count: int) -> dict[str, Any]:
    """The part of a key that stands for a sample's first ``count`` recipes."""
    rule = {"near_copies": near_copies_job(run).key} if run.settings.deduplicate else {}
    return {"recipes": count, **rule, **units_identity(run)}


def units_identity(run: Run) -> dict[str, Any]:
    """The part of a key that stands for how requirement lines are read."""
    return {"units": sorted(run.schema.units)} if run.schema.units else {}


def unfiltered_sample(run: Run, split: str, count: int) -> list[Procedure]:
    """The sample's first recipes with all their instructions, as Geluykens et al. read them."""
    ids = {recipe.id for recipe in sample(run, split)[:count]}
    rows = (row for row in corpus(run)[split] if row["id"] in ids)
    return [run.schema.parsed(Procedure.from_text(**row)) for row in islice(rows, len(ids))]


def decodable(split: Dataset) -> Iterator[Procedure]:
    """A split's recipes, without those whose prompt may be too long."""
    for row in split:
        if len(row["title"]) + sum(map(len, row["ingredients"])) <= MAX_PROMPT_CHARACTERS:
            yield Procedure.from_text(**row)


def prompts_digest(recipes: Sequence[Procedure]) -> str:
    """The part of a key that stands for recipes from outside the corpus."""
    return digest(repr([(recipe.title, recipe.ingredients) for recipe in recipes]))


def sample_size(run: Run, split: str) -> int:
    return run.settings.test_recipes if split == "test" else run.settings.validation_recipes


def ingredients_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        parse = partial(Requirement.parse, units=run.schema.units)
        recipes = map_items(
            lambda lines: list(map(parse, lines)), corpus(run)["train"]["ingredients"]
        )
        write_json(folder / "names.json", common_names(recipes))

    return Job("ingredients", ingredients.VERSION, units_identity(run), build, [corpus_job(run)])


def lexicon(run: Run) -> Lexicon:
    return Lexicon(run.json(ingredients_job(run), "names.json"))
