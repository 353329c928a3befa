"""A cleaned and split corpus, held in ``datasets``."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict
from datasets.arrow_writer import ArrowWriter

from recipeplan.corpora.sentences import split_sentences
from recipeplan.corpora.splits import (
    SPLITS,
    DuplicateFinder,
    liu_instructions,
    split_by_title,
    stable_hash,
)
from recipeplan.errors import RecipeplanError

Row = dict[str, Any]  # id, title, ingredients, instructions
COLUMNS = ["id", "title", "ingredients", "instructions"]


def build_corpus(
    rows: Iterable[Row], work: Path, max_recipes: int = 0
) -> tuple[DatasetDict, dict[str, int]]:
    """The three splits, and how many recipes were read and removed for each reason.

    Each split is in the order of its ids' hashes, so its first n recipes are a random sample.
    """
    counts = Counter(dict.fromkeys(["read", "incomplete", "damaged", "exact", "near"], 0))
    path = str(work / "cleaned.arrow")
    with ArrowWriter(path=path) as writer:
        for row in _cleaned(rows, counts):
            writer.write(row)
        if not counts["kept"]:
            raise RecipeplanError("the corpus has no recipe with ingredients and instructions")
        writer.finalize()
    table = Dataset.from_file(path)

    order = sorted(range(len(table)), key=[stable_hash(id_) for id_ in table["id"]].__getitem__)
    parts = list(table["partition"])
    if not all(parts):
        parts = split_by_title(list(table["title"]))
    share = min(1.0, max_recipes / len(table)) if max_recipes else 1.0
    corpus = DatasetDict()
    for split in SPLITS:
        members = [index for index in order if parts[index] == split]
        if not members:
            raise RecipeplanError(f"the corpus names partitions, but has no {split} recipe")
        kept = members[: max(1, round(share * len(members)))]
        corpus[split] = table.select(kept).select_columns(COLUMNS)
    return corpus, dict(counts)


def _cleaned(rows: Iterable[Row], counts: Counter[str]) -> Iterator[Row]:
    duplicates, ids = DuplicateFinder(), set()
    for row in rows:
        counts["read"] += 1
        steps = [sentence for step in row["instructions"] for sentence in split_sentences(step)]
        if not (row["title"] and row["ingredients"] and steps):
            outcome = "incomplete"
        elif row.get("damaged"):
            outcome = "damaged"
        else:
            outcome = duplicates.check(steps) or "kept"
        counts[outcome] += 1
        if outcome == "kept":
            id_ = row["id"] or f"#{counts['read']}"
            if id_ in ids:
                raise RecipeplanError(f"{row['place']}: the id {id_!r} is used twice")
            ids.add(id_)
            yield {
                "id": id_,
                "title": row["title"],
                "ingredients": row["ingredients"],
                "instructions": steps,
                "partition": row.get("partition", ""),
            }


def liu_view(split: Dataset) -> Dataset:
    """The split as Liu et al. filter it. A recipe with no instruction left is dropped."""

    def filtered(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        steps = [liu_instructions(instructions) for instructions in batch["instructions"]]
        columns = {**batch, "instructions": steps}
        return {
            name: [value for value, kept in zip(column, steps, strict=True) if kept]
            for name, column in columns.items()
        }

    return split.map(filtered, batched=True, keep_in_memory=True)
