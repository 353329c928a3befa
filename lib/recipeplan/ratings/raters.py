"""Telling whether two names are one rater."""

import logging
import re
import unicodedata
from collections.abc import Collection, Mapping
from itertools import combinations

from recipeplan.errors import RecipeplanError
from recipeplan.ratings.rater_files import Answers

COPIED = 12  # so many answers in common, all alike, are taken for a copy
SUSPECT = 0.9  # the share of like answers that gets a warning

log = logging.getLogger(__name__)


def known_name(name: str, raters: Collection[str]) -> str:
    """The rater's name as it was first written, whatever its letter case and spacing now."""
    if name in raters:
        return name
    return next((rater for rater in raters if _folded(rater) == _folded(name)), name)


def check_distinct(answers: Mapping[str, Answers], new: Mapping[str, str]) -> None:
    """Refuse a ``new`` rater, given with their file, who seems to be another. Warn of the rest."""
    for first, second in combinations(answers, 2):
        same = [
            answer == answers[second][item][question]
            for item, given in answers[first].items()
            for question, answer in given.items()
            if question in answers[second].get(item, ())
        ]
        is_respelt = _is_respelt(first, second) or _is_respelt(second, first)
        if not (is_respelt or (same and sum(same) >= SUSPECT * len(same))):
            continue
        doubt = f"{second!r} and {first!r} may be one rater: " + (
            "the names differ only in case, accents or letters lost in saving"
            if is_respelt
            else f"{sum(same)} of their {len(same)} answers in common are the same"
        )
        file = new.get(second) or new.get(first)
        if file and (is_respelt or (all(same) and len(same) >= COPIED)):
            raise RecipeplanError(
                f"{file}: {doubt}. Leave one out or give both one name; "
                "if they are two people, pass --distinct"
            )
        log.warning("%s. If so, take one out with `recipeplan rate remove NAME`", doubt)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _is_respelt(name: str, original: str) -> bool:
    """As "?ukasz" is of "Łukasz", and "Zoe" and "ZoÃ«" are of "Zoë", in another encoding."""
    if name == original.encode().decode("cp1252", "replace"):
        return True
    pattern = "".join(
        re.escape(letter)
        if letter.isascii()
        else f"[?\ufffd{letter}{re.escape(unicodedata.normalize('NFD', letter)[0])}]"
        for letter in _folded(original)
    )
    return bool(re.fullmatch(pattern, _folded(name)))
