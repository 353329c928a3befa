"""Pairing predictions with their references."""

import logging
from typing import Any

from recipeplan.errors import RecipeplanError

Record = dict[str, Any]

log = logging.getLogger(__name__)


def pair_records(
    references: list[Record], predictions: list[Record], skip_bad: bool = False
) -> list[tuple[Record, Record]]:
    """By ``id`` if both files have ids, else by order. A skipped record keeps its place."""
    if not (any(r["id"] for r in references) and any(p["id"] for p in predictions)):
        counts = references[-1]["number"], predictions[-1]["number"]
        if counts[0] != counts[1] and not skip_bad:
            raise RecipeplanError(
                f"there are {len(references)} references and {len(predictions)} predictions; "
                "give both files an id field, or the same number of rows"
            )
        if counts[0] != counts[1]:
            log.warning("The references end at record %d, and the predictions at %d", *counts)
        numbered = {prediction["number"]: prediction for prediction in predictions}
        return [(r, numbered[r["number"]]) for r in references if r["number"] in numbered]
    known, predicted = _by_id(references), _by_id(predictions)
    for id_, prediction in predicted.items():
        if id_ not in known:
            problem = f"{prediction['place']}: no reference has the id {id_!r}"
            if not skip_bad:
                raise RecipeplanError(problem)
            log.warning("%s; skipped", problem)
    if unpaired := len(known.keys() - predicted.keys()):
        log.warning(
            "%d of %d references have no prediction and are not scored", unpaired, len(known)
        )
    return [(reference, predicted[id_]) for id_, reference in known.items() if id_ in predicted]


def _by_id(records: list[Record]) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for record in records:
        if not record["id"]:
            raise RecipeplanError(f"{record['place']}: no id, though other rows have one")
        if found.setdefault(record["id"], record) is not record:
            raise RecipeplanError(f"{record['place']}: the id {record['id']!r} is used twice")
    return found
