"""Pairing the recipes of two files, such as predictions and their references."""

import logging
import re
from collections import defaultdict
from typing import Any

from recipeplan.errors import RecipeplanError

Record = dict[str, Any]

log = logging.getLogger(__name__)


def pair_records(
    references: list[Record],
    predictions: list[Record],
    skip_bad: bool = False,
    *,
    check_titles: bool = True,
    nouns: tuple[str, str] = ("reference", "prediction"),
) -> list[tuple[Record, Record]]:
    """By ``id`` if both files have ids, else by order, in which a skipped record keeps its place.

    If that would pair different dishes, the files are paired by title, or refused. Titles that a
    model wrote need ``check_titles=False``. Messages call the two files' records by ``nouns``.
    """
    has_ids = [any(record["id"] for record in file) for file in (references, predictions)]
    field = "id" if all(has_ids) else "number"
    known = _by(field, references)
    partners = [known.get(value) for value in _by(field, predictions)]
    named = _named(references, predictions) if check_titles else [None] * len(predictions)
    ends = references[-1]["number"], predictions[-1]["number"]
    is_uneven = field == "number" and ends[0] != ends[1]
    by_title = (is_uneven and all(named)) or any(
        partner and found and partner["number"] not in found
        for partner, found in zip(partners, named, strict=True)
    )
    if is_uneven and not by_title:
        if not skip_bad:
            raise RecipeplanError(
                f"there are {len(references)} {nouns[0]}s and {len(predictions)} {nouns[1]}s; "
                "give both files an id field, or the same number of rows"
            )
        log.warning(
            "The %ss end at record %d, and the %ss at %d", nouns[0], ends[0], nouns[1], ends[1]
        )

    pairs: dict[int, tuple[Record, Record]] = {}
    for prediction, partner, found in zip(predictions, partners, named, strict=True):
        try:
            if by_title:
                partner = _only(found, prediction, nouns[0])
            elif not partner and field == "number":
                continue  # the reader has named the reference that it skipped
            elif not partner:
                raise RecipeplanError(f"no {nouns[0]} has the id {prediction['id']!r}")
            elif found == {} and partner["title"]:
                raise RecipeplanError(
                    f"{prediction['title']!r} would be paired with {partner['title']!r} "
                    f"({partner['place']}); if the titles are meant to differ, pass --ignore-titles"
                )
            if taken := pairs.get(partner["number"]):
                raise RecipeplanError(f"{partner['title']!r} is also at {taken[1]['place']}")
            pairs[partner["number"]] = partner, prediction
        except RecipeplanError as problem:
            if not skip_bad:
                raise RecipeplanError(f"{prediction['place']}: {problem}") from None
            log.warning("%s: %s; skipped", prediction["place"], problem)

    if not pairs:
        raise RecipeplanError(f"none of the {nouns[1]}s can be paired with the {nouns[0]}s")
    if by_title:
        basis = "ids" if field == "id" else "rows"
        log.warning(
            "The %s of the %ss and %ss do not line up, so they are paired by title", basis, *nouns
        )
    elif any(has_ids) and field == "number" and not all(named):
        log.warning("Only the %ss have ids, so the files are paired by order", nouns[has_ids[1]])
    if unpaired := len(references) - len(pairs):
        log.warning("%d of %d %ss have no %s and are left out", unpaired, len(references), *nouns)
    return [pairs[number] for number in sorted(pairs)]


def _by(field: str, records: list[Record]) -> dict[Any, Record]:
    found: dict[Any, Record] = {}
    for record in records:
        value = re.sub(r"^(\d+)\.0$", r"\1", str(record[field]))  # as a data frame saves the id 1
        if not value:
            raise RecipeplanError(f"{record['place']}: no {field}, though other rows have one")
        if found.setdefault(value, record) is not record:
            raise RecipeplanError(f"{record['place']}: the {field} {record[field]!r} is used twice")
    return found


def _named(references: list[Record], predictions: list[Record]) -> list[dict[int, Record] | None]:
    """The references that each prediction may be, by their numbers. None if nothing tells.

    Ingredients tell apart the dishes that share a title, or that have none.
    """
    index: dict[tuple[str, str], dict[int, Record]] = defaultdict(dict)
    for reference in references:
        title, ingredients = _dish(reference)
        for key in {(title, ingredients), (title, ""), ("", ingredients)} - {("", "")}:
            index[key][reference["number"]] = reference
    has_titles = any(title for title, _ in index)
    return [
        index.get((title, ingredients)) or index.get((title, ""), {})
        if title and has_titles
        else index.get(("", ingredients))
        for title, ingredients in map(_dish, predictions)
    ]


def _dish(record: Record) -> tuple[str, str]:
    """Its title and its ingredients, whatever their case, spacing and punctuation."""
    title, ingredients = (
        re.sub(r"[\s!-/:-@\[-`{-~‐-‧]+", "", text.casefold())
        for text in (record["title"], "".join(record["ingredients"]))
    )
    return title, ingredients


def _only(found: dict[int, Record] | None, prediction: Record, noun: str) -> Record:
    """The one reference that a prediction's title names."""
    if found and len(found) == 1:
        return next(iter(found.values()))
    title = prediction["title"]
    if found:
        problem = f"{len(found)} {noun}s could be {title or 'this recipe'!r}"
    else:
        problem = f"no {noun} has the title {title!r}" if title else "this recipe has no title"
    raise RecipeplanError(f"the files do not line up, and {problem}; give both the same ids")
