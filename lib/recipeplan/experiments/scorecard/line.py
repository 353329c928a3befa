"""One line of the scorecard."""

from typing import NamedTuple

HELD, FAILED, UNTESTED = VERDICTS = ("Held", "Failed", "Not tested")
Finding = tuple[str, bool | None]  # our result, and whether it bears the claim out, if it can say


class Line(NamedTuple):
    item: str
    chapter: str
    claim: str  # with the test that decides it
    printed: str | None
    ours: str
    holds: bool | None

    @property
    def verdict(self) -> str:
        return UNTESTED if self.holds is None else HELD if self.holds else FAILED
