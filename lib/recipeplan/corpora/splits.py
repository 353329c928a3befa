"""Duplicates, the split by title, and Liu et al.'s view of the split."""

import hashlib
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recipeplan.errors import RecipeplanError
from recipeplan.recipes.words import singular, without_brackets, words

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # each of validation and test
COPIED_SHARE = 0.6

_VARIANT_NUMBER = re.compile(r"\s+([IVX]+|#?\d+)$")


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
