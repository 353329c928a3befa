"""The inputs of the examples that the papers print."""

import tomllib

from recipeplan.locations import DATA
from recipeplan.recipes import Procedure


def paper_examples(paper: str) -> list[Procedure]:
    found = tomllib.loads((DATA / "examples.toml").read_text(encoding="utf-8"))[paper]
    return [Procedure.from_text(**fields, id=name) for name, fields in found.items()]
