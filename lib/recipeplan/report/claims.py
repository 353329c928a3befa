"""Claims and their comparisons, as the cells of a table."""

from typing import Any

from recipeplan.metrics.verdicts import Claim, Comparison
from recipeplan.report.cells import cell, reported, verdict

CORRECTED = "Intervals and p are corrected for the number of comparisons in a family."


def claim_cells(claim: Claim, words: str = "") -> dict[str, Any]:
    """Its verdict, in other ``words`` if given, and the comparison that decided it."""
    found = {"Verdict": verdict(claim.verdict, words)}
    if not claim.deciding:
        return {**found, "Against": claim.lacks}
    return {**found, "Against": claim.deciding.rival, **_differences(claim.deciding)}


def comparison_cells(one: Comparison) -> dict[str, Any]:
    return {**_differences(one), "Verdict": verdict(one.verdict)}


def _differences(one: Comparison) -> dict[str, Any]:
    found: dict[str, Any] = {"Our difference": cell(one.difference, one.decimals)}
    if one.reported is not None:
        note = "reported" if one.comparable else "reported, by another definition"
        found["The paper's"] = reported(f"{one.reported:+z.{one.decimals}f}", note=note)
    return found
