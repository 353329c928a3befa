"""Pairing predictions with their references."""

import logging
from typing import Any

from recipeplan.errors import RecipeplanError

Record = dict[str, Any]

log = logging.getLogger(__name__)


def pair_records(
    references: list[Record], predictions: list[Record]
) -> list[tuple[Record, Record]]:
    """By ``id`` if both files have ids, and otherwise by order."""
    if not (any(r["id"] for r in references) and any(p["id"] for p in predictions)):
        if len(references) != len(predictions):
            raise RecipeplanError(
                f"there are {len(references)} references and {len(predictions)} predictions; "
                "give both files an id field, or the same number of rows"
            )
        return list(zip(references, predictions, strict=True))
    known, predicted = _by_id(references), _by_id(predictions)
    for id_, prediction in predicted.items():
        if id_ not in known:
            raise RecipeplanError(f"{prediction['place']}: no reference has the id {id_!r}")
    if unpaired := len(known) - len(predicted):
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
