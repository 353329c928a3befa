"""The stage schema: the stages' names, in label order, and their exclusive verb sets."""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from recipeplan.errors import RecipeplanError
from recipeplan.locations import DATA
from recipeplan.words import fold

FORMAT = 1
COOKING = DATA / "cooking.toml"


@dataclass(frozen=True, eq=False)
class Schema:
    names: tuple[str, ...]
    fallback: str  # the stage of an instruction with no listed verb
    verbs: Mapping[str, str]  # verb or phrase -> stage
    light_verbs: frozenset[str]
    definitions: Mapping[str, str]
    colours: Mapping[str, str]

    @property
    def checksum(self) -> str:
        """Covers what decides a label, so that a new colour trains nothing again."""
        rules = [self.names, self.fallback, sorted(self.verbs.items()), sorted(self.light_verbs)]
        return hashlib.sha256(json.dumps(rules).encode()).hexdigest()

    def ids(self, plan: Iterable[str]) -> list[int]:
        """The label ids of stage names, in any letter case."""
        ids = []
        for stage in plan:
            name = str(stage).strip().lower()
            if name not in self.names:
                raise RecipeplanError(
                    f"unknown stage {stage!r}; the stages are {', '.join(self.names)}"
                )
            ids.append(self.names.index(name))
        return ids

    def named(self, ids: Iterable[int]) -> list[str]:
        return [self.names[index] for index in ids]


@cache
def cooking_schema() -> Schema:
    return load_schema(COOKING)


def load_schema(path: Path) -> Schema:
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    if data["format"] > FORMAT:
        raise RecipeplanError(f"{path} has schema format {data['format']}; upgrade recipeplan")
    verbs: dict[str, str] = {}
    for stage in data["stages"]:
        for verb in map(fold, stage["verbs"]):
            if verbs.setdefault(verb, stage["name"]) != stage["name"]:
                raise RecipeplanError(
                    f"{path}: the verb {verb!r} is in both {verbs[verb]} and {stage['name']}"
                )
    return Schema(
        names=tuple(stage["name"] for stage in data["stages"]),
        fallback=data["fallback"],
        verbs=verbs,
        light_verbs=frozenset(data["light_verbs"]),
        definitions={stage["name"]: stage["definition"] for stage in data["stages"]},
        colours={stage["name"]: stage["colour"] for stage in data["stages"]},
    )
