"""Duplicates, the split by title, and Liu et al.'s view of the split."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

from recipeplan.errors import RecipeplanError
from recipeplan.words import singular_words, without_brackets, words

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # each of validation and test
COPIED_SHARE = 0.6
MIN_WORDS, MAX_INSTRUCTIONS = 3, 15

_VARIANT_NUMBER = re.compile(r"\s+([IVX]+|#?\d+)$")


def title_key(title: str) -> str:
    """What "Pancakes", "Pancake II" and "Pancakes (Vegan)" have in common."""
    stem = _VARIANT_NUMBER.sub("", without_brackets(title))
    return " ".join(singular_words(stem) or singular_words(title))


def stable_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big")


class DuplicateFinder:
    """Compares each recipe's instructions with those of the recipes kept before it."""

    def __init__(self) -> None:
        self._texts: set[int] = set()
        self._first_use: dict[int, int] = {}  # sentence -> the recipe that first had it

    def check(self, instructions: Sequence[str]) -> str | None:
        """``"exact"``, ``"near"``, or None for a new recipe, which is then remembered."""
        sentences = [words(sentence) for sentence in instructions]
        text = stable_hash(" ".join(word for sentence in sentences for word in sentence))
        if text in self._texts:
            return "exact"
        lengths = {stable_hash(" ".join(sentence)): len(sentence) for sentence in sentences}
        shared: Counter[int] = Counter()
        for sentence, length in lengths.items():
            if sentence in self._first_use:
                shared[self._first_use[sentence]] += length
        if shared and max(shared.values()) >= COPIED_SHARE * sum(lengths.values()):
            return "near"
        self._texts.add(text)
        for sentence in lengths:
            self._first_use.setdefault(sentence, text)
        return None


def split_by_title(titles: Sequence[str]) -> list[str]:
    """A split for each title, such that variants of one title share theirs."""
    keys = [title_key(title) for title in titles]
    groups = sorted(set(keys), key=stable_hash)
    if len(groups) < len(SPLITS):
        raise RecipeplanError(
            f"a corpus needs at least {len(SPLITS)} different titles to be split; "
            f"this one has {len(groups)} after cleaning"
        )
    held_out = max(1, round(HELD_OUT_SHARE * len(groups)))
    part = dict.fromkeys(groups[:held_out], "test")
    part |= dict.fromkeys(groups[held_out : 2 * held_out], "validation")
    return [part.get(key, "train") for key in keys]


def liu_instructions(instructions: Sequence[str]) -> list[str]:
    """Section 4 of Liu et al.: no instruction under 3 words, and at most 15 of them."""
    return [step for step in instructions if len(step.split()) >= MIN_WORDS][:MAX_INSTRUCTIONS]
