"""The stage schema: the stages' names, in label order, and their exclusive verb sets."""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.errors import RecipeplanError
from recipeplan.recipes.records import (
    LIU_FILTER,
    Domain,
    Method,
    Procedure,
    Requirement,
    StepFilter,
)
from recipeplan.runtime.files import as_text, open_bytes, user_path
from recipeplan.settings import DATA

if TYPE_CHECKING:
    from recipeplan.recipes.schema_file import SchemaFile

COOKING = DATA / "cooking.toml"

# Okabe and Ito's, which are colour-blind-safe, for stages that name none.
_COLOURS = ("#999999", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#0072B2", "#CC79A7", "#F0E442")


@dataclass(frozen=True, eq=False)
class Schema:
    names: tuple[str, ...]
    fallback: str  # the stage of an instruction with no listed verb
    verbs: Mapping[str, str]  # verb or phrase -> stage
    light_verbs: frozenset[str]
    definitions: Mapping[str, str]
    colours: Mapping[str, str]
    domain: Domain = field(default_factory=Domain)
    step_filter: StepFilter = LIU_FILTER
    units: tuple[str, ...] = ()  # of amounts in requirement lines, besides the kitchen's
    passive: bool = False  # whether "the cells were washed" is a step, and no remark

    @property
    def checksum(self) -> str:
        """Covers what decides a label, so that a new colour trains nothing again."""
        rules = [self.names, self.fallback, sorted(self.verbs.items()), sorted(self.light_verbs)]
        rules += ["passive"] if self.passive else []
        return hashlib.sha256(json.dumps(rules).encode()).hexdigest()

    def parsed(self, procedure: Procedure) -> Procedure:
        """The procedure with its requirement lines read in this schema's units."""
        if not self.units:
            return procedure
        methods = (
            Method(tuple(Requirement.parse(r.text, self.units) for r in m.requirements), m.tasks)
            for m in procedure.methods
        )
        return replace(procedure, methods=tuple(methods))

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


def open_schema(path: str | Path | None) -> Schema:
    """A user's, or without one, the stages of cooking."""
    return load_schema(user_path(path)) if path else cooking_schema()


def load_schema(path: Path) -> Schema:
    from recipeplan.recipes.schema_file import read_fields  # `recipeplan check` needs no pydantic

    with as_text(open_bytes(path), path) as text:
        try:
            return _schema(read_fields(tomllib.loads(text.read())))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise RecipeplanError(f"{path}: a schema must be valid TOML: {error}") from error
        except ValueError as error:
            raise RecipeplanError(f"{path}: {error}") from None


def _schema(file: "SchemaFile") -> Schema:
    names, verbs = tuple(stage.name for stage in file.stages), dict[str, str]()
    for index, (name, stage) in enumerate(zip(names, file.stages, strict=True)):
        if not name or "," in name or name in names[:index]:
            raise ValueError(
                f"stage {index + 1} needs a name of its own with no comma, not {name!r}"
            )
        for verb in stage.verbs:
            if verbs.setdefault(verb, name) != name:
                raise ValueError(f"the verb {verb!r} is in both {verbs[verb]} and {name}")
    if file.fallback not in names:
        raise ValueError("a schema needs a fallback that names one of its stages")
    light, own = file.light_verbs, file.domain
    return Schema(
        names,
        file.fallback,
        verbs,
        cooking_schema().light_verbs - verbs.keys() if light is None else frozenset(light),
        {stage.name: stage.definition for stage in file.stages},
        {s.name: s.colour or spare for s, spare in zip(file.stages, cycle(_COLOURS))},
        own.read(),
        StepFilter(own.min_words, own.max_steps),
        own.units,
        own.passive,
    )
