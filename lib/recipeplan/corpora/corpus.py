"""A cleaned and split corpus, held in ``datasets``."""

import hashlib
import logging
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset, DatasetDict
from datasets.arrow_writer import ArrowWriter
from tqdm import tqdm

from recipeplan.corpora.lines import cut_steps
from recipeplan.errors import RecipeplanError
from recipeplan.recipes.records import LIU_FILTER, StepFilter
from recipeplan.recipes.words import singular, without_brackets, words
from recipeplan.runtime.files import Row
from recipeplan.runtime.parallel import ITEMS_AT_ONCE, map_items

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # each of validation and test
COPIED_SHARE = 0.6

_VARIANT_NUMBER = re.compile(r"\s+([IVX]+|#?\d+)$")

log = logging.getLogger(__name__)


def title_key(title: str) -> str:
    """What "Pancakes", "Pancake II" and "Pancakes (Vegan)" have in common."""
    stem = _VARIANT_NUMBER.sub("", without_brackets(title))
    return " ".join(map(singular, words(stem) or words(title)))


def stable_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big")


class Fingerprint(NamedTuple):
    """Hashes of some instructions' words."""

    text: int
    sentences: dict[int, int]  # with each one's number of words

    @classmethod
    def of(cls, instructions: Sequence[str]) -> "Fingerprint":
        sentences = [words(sentence) for sentence in instructions]
        text = stable_hash(" ".join(word for sentence in sentences for word in sentence))
        return cls(text, {stable_hash(" ".join(said)): len(said) for said in sentences})


class DuplicateFinder:
    """Compares each recipe's instructions with those of the recipes kept before it.

    It holds flat arrays, since a dictionary of Recipe1M's ten million sentences takes a gigabyte.
    """

    def __init__(self) -> None:
        self._texts, self._sentences = array("Q"), array("Q")
        self._lengths, self._starts = array("I"), array("Q", [0])

    def add(self, fingerprint: Fingerprint) -> None:
        self._texts.append(fingerprint.text)
        self._sentences.extend(fingerprint.sentences)
        self._lengths.extend(fingerprint.sentences.values())
        self._starts.append(len(self._sentences))

    def outcomes(self) -> Iterator[str]:
        """``"exact"``, ``"near"`` or ``"kept"``, for each recipe in order."""
        ordered = np.sort(self._sentences)
        repeated = set(np.unique(ordered[1:][ordered[1:] == ordered[:-1]]).tolist())
        del ordered
        kept: set[int] = set()
        first_use: dict[int, int] = {}  # a repeated sentence -> the text that first had it
        for text, (start, end) in zip(self._texts, pairwise(self._starts), strict=True):
            sentences, lengths = self._sentences[start:end], self._lengths[start:end]
            shared: Counter[int] = Counter()
            for sentence, length in zip(sentences, lengths, strict=True):
                if sentence in first_use:
                    shared[first_use[sentence]] += length
            if text in kept:
                yield "exact"
            elif shared and max(shared.values()) >= COPIED_SHARE * sum(lengths):
                yield "near"
            else:
                kept.add(text)
                for sentence in repeated.intersection(sentences):
                    first_use.setdefault(sentence, text)
                yield "kept"


def split_by_title(titles: Iterable[str]) -> list[str]:
    """A split for each title, such that variants of one title share theirs."""
    keys = np.fromiter((stable_hash(title_key(title)) for title in titles), np.uint64)
    groups, ranks = np.unique(keys, return_inverse=True)
    if len(groups) < len(SPLITS):
        raise RecipeplanError(
            f"a corpus needs at least {len(SPLITS)} different titles to be split; "
            f"this one has {len(groups)} after cleaning"
        )
    held_out = max(1, round(HELD_OUT_SHARE * len(groups)))
    parts = ("test", "validation", "train")
    return [parts[part] for part in np.minimum(ranks // held_out, 2).tolist()]


COLUMNS = ["id", "title", "ingredients", "instructions"]
_PARTITIONS = {"train": "train", "test": "test"}
_PARTITIONS |= dict.fromkeys(["val", "valid", "validation", "dev"], "validation")


def build_corpus(
    rows: Iterable[Row], work: Path, max_recipes: int = 0, keep_duplicates: bool = False
) -> tuple[DatasetDict, dict[str, int]]:
    """The three splits, and how many recipes were read and had each fault.

    Each split is in the order of its ids' hashes, so its first n recipes are a random sample.
    """
    counts = Counter(dict.fromkeys(["read", "incomplete", "damaged", "exact", "near"], 0))
    path = work / "cleaned.arrow"
    outcomes = list(_write_cleaned(rows, path, counts).outcomes())
    counts.update(outcomes)
    table = Dataset.from_file(str(path))
    kept = [keep_duplicates or outcome == "kept" for outcome in outcomes]
    members = _members(table, kept)
    share = min(1.0, max_recipes / sum(kept)) if max_recipes else 1.0
    corpus, table = DatasetDict(), table.select_columns(COLUMNS)
    for split in SPLITS:
        if not len(members[split]):
            raise RecipeplanError(f"the corpus names partitions, but has no {split} recipe")
        corpus[split] = table.select(
            members[split][: max(1, round(share * len(members[split])))], keep_in_memory=True
        )
    return corpus, dict(counts)


def _write_cleaned(rows: Iterable[Row], path: Path, counts: Counter[str]) -> DuplicateFinder:
    duplicates = DuplicateFinder()
    with ArrowWriter(path=str(path)) as writer:
        cleaned = map_items(_cleaned, rows)
        for found in tqdm(cleaned, "Reading", unit=" recipes", disable=None, delay=5):
            counts["read"] += 1
            if isinstance(found, str):
                counts[found] += 1
                continue
            row, fingerprint = found
            writer.write(row | {"id": row["id"] or f"#{counts['read']}"})
            duplicates.add(fingerprint)
        if counts["read"] == counts["incomplete"] + counts["damaged"]:
            raise RecipeplanError("the corpus has no recipe with ingredients and instructions")
        writer.finalize()
    return duplicates


def _cleaned(row: Row) -> tuple[Row, Fingerprint] | str:
    """Or else the reason to drop it."""
    steps = cut_steps(row["instructions"])
    if not (row["title"] and row["ingredients"] and steps):
        return "incomplete"
    if row.get("damaged"):
        return "damaged"
    fields = {name: row.get(name, "") for name in [*COLUMNS, "partition", "place"]}
    return fields | {"instructions": steps}, Fingerprint.of(steps)


def _members(table: Dataset, kept: list[bool]) -> dict[str, np.ndarray]:
    """Each split's rows, of those that are kept. Only hashes are held, and no text."""

    def column(name: str) -> Iterator[str]:
        values = (value for chunk in table.data[name].chunks for value in chunk.to_pylist())
        return compress(values, kept)

    parts = [_PARTITIONS.get(name.lower(), "") for name in column("partition")]
    if not all(parts):
        if any(parts):
            log.warning("Some recipes are not in train, val or test, so all are split by title")
        parts = split_by_title(column("title"))
    hashes = np.fromiter(map(stable_hash, column("id")), np.uint64)
    order = np.argsort(hashes, kind="stable")
    rows, hashes = np.flatnonzero(kept)[order], hashes[order]
    for at in np.flatnonzero(hashes[1:] == hashes[:-1]):
        earlier, later = (table[int(row)] for row in rows[at : at + 2])
        if earlier["id"] == later["id"]:
            raise RecipeplanError(f"{later['place']}: the id {later['id']!r} is used twice")
    numbers = np.fromiter(map(SPLITS.index, parts), np.uint8)[order]
    return {split: rows[numbers == number] for number, split in enumerate(SPLITS)}


def liu_view(split: Dataset, path: Path, step_filter: StepFilter = LIU_FILTER) -> Dataset:
    """The split as Liu et al. filter it, in a file. A recipe with no step left is dropped."""

    def filtered(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        steps = [step_filter.kept(instructions) for instructions in batch["instructions"]]
        columns = {**batch, "instructions": steps}
        return {
            name: [value for value, kept in zip(column, steps, strict=True) if kept]
            for name, column in columns.items()
        }

    with ArrowWriter(features=split.features, path=str(path)) as writer:
        for batch in split.iter(ITEMS_AT_ONCE):
            writer.write_batch(filtered(batch))
        writer.finalize()
    return Dataset.from_file(str(path))
