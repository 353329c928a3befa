"""Requirement coverage, as Geluykens et al. define it and as their code computes it."""

import re
from collections.abc import Sequence
from statistics import fmean

from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Requirement

_TOKEN = re.compile(r"\w+|[^\w\s]")


def requirement_coverage(
    requirements: Sequence[Requirement], text: str, lexicon: Lexicon, essential: bool = False
) -> float:
    pairs = zip(requirements, lexicon.named(requirements, text), strict=True)
    return _percentage([named for r, named in pairs if not (essential and r.optional)])


def requirement_coverage_released(
    requirements: Sequence[Requirement], text: str, essential: bool = False
) -> float:
    """Any token before a line's bracket counts, and any text after it makes the line optional."""
    said, covered = set(_TOKEN.findall(text.lower())), []
    for requirement in requirements:
        thing, *asides = requirement.text.lower().split("(")
        if len(asides) > 1:
            return 0.0
        if not (essential and asides and asides[0].partition(")")[2].strip()):
            covered.append(not said.isdisjoint(_TOKEN.findall(thing)))
    return _percentage(covered)


def _percentage(covered: Sequence[bool]) -> float:
    return 100 * fmean(covered) if covered else 100.0
