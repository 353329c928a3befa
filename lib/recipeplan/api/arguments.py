"""Checks on what a caller passes."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from json import JSONDecodeError
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from recipeplan.errors import RecipeplanError, first_line
from recipeplan.recipes.schema import Schema

Plans = Sequence[Sequence[str] | None]  # one for each recipe; None or empty where it has none

log = logging.getLogger(__name__)


def plan_ids(plans: Plans | None, count: int, schema: Schema) -> list[list[int]]:
    """Label ids; empty where no plan is given."""
    plans = [None] * count if plans is None else plans
    if len(plans) != count:
        raise RecipeplanError(f"there are {len(plans)} plans for {count} recipes")
    return [schema.ids(not_one_string("a plan", plan or ())) for plan in plans]


def not_one_string(name: str, items: Iterable[str]) -> Iterable[str]:
    if isinstance(items, str):
        raise RecipeplanError(f"{name} must be a list of strings, not one string")
    return items


@contextmanager
def naming_damage(*sources: object) -> Iterator[None]:
    """For loading from these, of which any folder may hold a file that is damaged."""
    from safetensors import SafetensorError

    try:
        yield
    except (JSONDecodeError, KeyError, SafetensorError, BadZipFile) as error:
        folders = [
            str(one) for one in sources if isinstance(one, str | Path) and Path(one).is_dir()
        ]
        if not folders:
            raise
        message = f"a file in {' or '.join(folders)} is damaged: {first_line(error)}"
        raise RecipeplanError(message) from error


def warn_of_idle(options: Any, idle: Mapping[str, str]) -> None:
    """``idle`` says why an option has no effect. Those left at their defaults are passed over."""
    for field in fields(options):
        if field.name in idle and getattr(options, field.name) != field.default:
            log.warning("%s has no effect %s", field.name, idle[field.name])
