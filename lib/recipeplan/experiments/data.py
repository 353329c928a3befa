"""The corpus, its filtered view, its silver labels and its samples."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict
from tqdm import tqdm

from recipeplan.corpora import allrecipes, similar, wikibooks
from recipeplan.corpora.corpus import SPLITS, build_corpus, liu_view
from recipeplan.corpora.reading import is_hub_id, pinned, read_records
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure, Requirement, ingredients, tagger
from recipeplan.recipes.ingredients import Lexicon, common_names
from recipeplan.recipes.records import LIU_FILTER
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.files import (
    append_rows,
    checksum,
    digest,
    existing_corpus,
    read_rows,
    resume_rows,
    write_json,
    write_rows,
)
from recipeplan.runtime.parallel import map_batches, map_items
from recipeplan.settings import LABELS, PROFILES
from recipeplan.store.jobs import SCRATCH, Job
from recipeplan.store.results import Results

READER = 4  # raise it when a user's file would read differently
MAX_PROMPT_CHARACTERS = 2000  # longer titles and lists may not fit the generator
CHECKED_RECIPES = 10_000  # the head of a held-out split, which is searched for near-copies
HELD_OUT = ("validation", "test")
STAGE_LABELS = LABELS / "stage_labels.jsonl"
REQUIREMENT_LABELS = LABELS / "requirement_labels.jsonl"
_RECIPES_AT_ONCE = 256
_UNLABELLED_INSTRUCTIONS = 300


def corpus_job(run: Run) -> Job:
    settings = run.settings
    reading = {name: value for name in ("columns", "skip_bad") if (value := vars(settings)[name])}
    data = settings.data
    if is_hub_id(data):
        data = pinned(data, run.store.root / "hub")

    def rows() -> Iterator[dict[str, Any]]:
        if settings.corpus_sha256:
            return allrecipes.read(allrecipes_source(run))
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
    return _migrated(run, first) if is_own else first


def allrecipes_source(run: Run) -> Path:
    s = run.settings
    return existing_corpus(s.data) if s.data else allrecipes.fetch(s.corpus_sha256)


def _migrated(run: Run, first: Job) -> Job:
    """The one migration of a run store.

    A corpus that an earlier release's reader stored keeps its key, and so keeps all that was
    trained on it, if it still reads the same.
    """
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


def corpus(run: Run) -> DatasetDict:
    return DatasetDict.load_from_disk(run.folder(corpus_job(run)) / "splits")


def corpus_digest(run: Run) -> str:
    """Of the cleaned splits. Results can be checked or extended only with the same text."""
    found = hashlib.sha256()
    for split in corpus(run).values():
        for batch in split.iter(1000):
            found.update(json.dumps(batch).encode())
    return found.hexdigest()


def with_corpus(results: Results, data: str = "", runs: str | Path = "") -> Run:
    """A run that has the corpus of some results. It is fetched, unless ``data`` names it."""
    run, made_from = Run.behind(results, data, runs), results.about["corpus"]
    if (not data and run.corpus_name != made_from["name"]) or (
        corpus_digest(run) != made_from["sha256"]
    ):
        raise RecipeplanError(
            f"{results.folder} was made from {made_from['name']}, and "
            f"{data or run.corpus_name} does not read the same. Name that corpus as the data"
        )
    return run


def recipes_by_id(run: Run, split: Dataset, ids: Iterable[str]) -> list[Procedure]:
    places = {id_: place for place, id_ in enumerate(split.data["id"].to_pylist())}
    return [run.schema.parsed(Procedure.from_text(**split[places[id_]])) for id_ in ids]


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
            found = similar.near_copies(texts, training, run.settings.near_copy_bleu)
            rows = (
                {"id": head["id"][own], "source": training[source]["id"], "bleu": round(bleu, 1)}
                for own, source, bleu in found
            )
            write_rows(folder / f"{split}.jsonl", rows)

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


def sample(run: Run, split: str, count: int = 0) -> list[Procedure]:
    """The recipes that are decoded: the head of a split that is stored in random order."""
    path = run.folder(filtered_job(run)) / f"{split}.arrow"
    usual = run.settings.test_recipes if split == "test" else run.settings.validation_recipes
    head = _head(path, count or usual, left_out(run, split))
    return list(map(run.schema.parsed, head))


@lru_cache(maxsize=8)
def _head(path: Path, count: int, skipped: frozenset[str]) -> tuple[Procedure, ...]:
    """The path holds the job's key, so the same path has the same recipes."""
    rows = (
        row
        for row in Dataset.from_file(str(path))
        if len(row["title"]) + sum(map(len, row["ingredients"])) <= MAX_PROMPT_CHARACTERS
        and row["id"] not in skipped
    )
    return tuple(Procedure.from_text(**row) for row in islice(rows, count))


def sample_identity(run: Run, count: int) -> dict[str, Any]:
    """The part of a key that stands for a sample's first ``count`` recipes."""
    rule = {"near_copies": near_copies_job(run).key} if run.settings.deduplicate else {}
    return {"recipes": count, **rule, **units_identity(run)}


def units_identity(run: Run) -> dict[str, Any]:
    """The part of a key that stands for how requirement lines are read."""
    return {"units": sorted(run.schema.units)} if run.schema.units else {}


def unfiltered(run: Run, split: str, ids: Iterable[str]) -> list[Procedure]:
    """Those recipes with all their instructions, as Geluykens et al. read them."""
    return recipes_by_id(run, corpus(run)[split], ids)


def prompts_digest(recipes: Sequence[Procedure]) -> str:
    """The part of a key that stands for recipes from outside the corpus."""
    return digest(repr([(recipe.title, recipe.ingredients) for recipe in recipes]))


def ingredients_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        parse = partial(Requirement.parse, units=run.schema.units)
        recipes = map_items(
            lambda lines: list(map(parse, lines)), corpus(run)["train"]["ingredients"]
        )
        write_json(folder / "names.json", common_names(recipes))

    return Job("ingredients", ingredients.VERSION, units_identity(run), build, [corpus_job(run)])


def lexicon(run: Run) -> Lexicon:
    if run.results:
        return Lexicon(run.results.json("ingredients"))
    return Lexicon(run.json(ingredients_job(run), "names.json"))


def tagger_identity(run: Run) -> dict[str, Any]:
    rule = tagger.VERSION if run.settings.tagger_rule == "paper" else run.settings.tagger_rule
    return {"schema": run.schema.checksum, "tagger": rule, "spacy": tagger.MODEL_VERSION}


def labels_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        for split in SPLITS:
            write_plans(liu_split(run, split), run.tagger, folder / f"{split}.jsonl")

    return Job("labels", 1, tagger_identity(run), build, [corpus_job(run)])


def write_plans(recipes: Dataset, rules: tagger.Tagger, path: Path) -> None:
    """Tags on all cores, going on from the rows that the file holds."""

    def tagged(start: int) -> list[dict[str, Any]]:
        batch = recipes[start : start + _RECIPES_AT_ONCE]
        plans = zip(batch["id"], rules.plans(batch["instructions"]), strict=True)
        return [{"id": id_, "plan": rules.schema.ids(plan)} for id_, plan in plans]

    starts = range(len(resume_rows(path)), len(recipes), _RECIPES_AT_ONCE)
    batches = map_batches(tagged, starts)
    for rows in tqdm(batches, f"Tagging {path.stem}", len(starts), unit="batch", disable=None):
        append_rows(path, rows)


def silver_plans(run: Run, split: str) -> dict[str, list[int]]:
    return {row["id"]: row["plan"] for row in run.rows(labels_job(run), f"{split}.jsonl")}


def labelled_split(run: Run, split: str) -> Dataset:
    """Liu et al.'s view of a split, with each recipe's silver ``plan``."""
    recipes, plans = liu_split(run, split), silver_plans(run, split)
    column = [plans[id_] for id_ in recipes["id"]]
    return recipes.add_column("plan", column, new_fingerprint=labels_job(run).key + split)


def has_gold_labels(run: Run) -> bool:
    """The model-labelled instructions have the seven stages of cooking."""
    return run.schema.names == cooking_schema().names


def stage_labels_file(run: Run) -> Path:
    """The study's corpus has its own. Any other is checked on the Wikibooks Cookbook's."""
    study, s = PROFILES["study"], run.settings
    is_study = s.corpus_sha256 == study.corpus_sha256 and s.deduplicate and not s.max_recipes
    return Results().label_files("gold_stages.jsonl")[0] if is_study else STAGE_LABELS


def gold_instructions(run: Run) -> list[dict[str, Any]]:
    """Test instructions with model-labelled ``stages``.

    With other stages, some of the run's own test instructions, which only raters can label.
    """
    if not has_gold_labels(run):
        own = (
            {"id": row["id"], "step": step, "stages": [], "text": text}
            for row in liu_split(run, "test")
            for step, text in enumerate(row["instructions"])
        )
        return list(islice(own, _UNLABELLED_INSTRUCTIONS))
    file = stage_labels_file(run)
    recipes = liu_split(_on_wikibooks(run) if file == STAGE_LABELS else run, "test")
    steps = {row["id"]: row["instructions"] for row in recipes}
    return [{**row, "text": steps[row["id"]][row["step"]]} for row in read_rows(file)]


def gold_requirements(run: Run) -> list[dict[str, Any]]:
    """Held-out Wikibooks ingredient lines with model-labelled ``objects`` and ``optional``."""
    splits = corpus(_on_wikibooks(run))
    lines = {row["id"]: row["ingredients"] for split in SPLITS[1:] for row in splits[split]}
    return [{**row, "text": lines[row["id"]][row["line"]]} for row in read_rows(REQUIREMENT_LABELS)]


def _on_wikibooks(run: Run) -> Run:
    return Run(PROFILES["small"], run.store)
