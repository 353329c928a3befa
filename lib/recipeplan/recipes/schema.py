"""The stage schema: the stages' names, in label order, and their exclusive verb sets."""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, ValidationError

from recipeplan.errors import RecipeplanError
from recipeplan.locations import DATA
from recipeplan.recipes.words import fold
from recipeplan.runtime.text_files import as_text, open_bytes

FORMAT = 1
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


def open_schema(path: str | Path | None) -> Schema:
    """A user's, or without one, the stages of cooking."""
    return load_schema(Path(path).expanduser()) if path else cooking_schema()


_Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
_Verb = Annotated[
    str, Field(pattern=r"^\s*\w[\w'\s-]*$"), AfterValidator(lambda v: " ".join(fold(v).split()))
]


class _Stage(BaseModel, extra="forbid", defer_build=True):
    name: _Name
    definition: str = ""
    colour: Annotated[str, Field(pattern="^#[0-9A-Fa-f]{6}$")] = ""
    verbs: list[_Verb] = []


class _File(BaseModel, extra="forbid", defer_build=True):
    format: int = FORMAT
    fallback: _Name
    light_verbs: list[_Verb] | None = None
    stages: Annotated[list[_Stage], Field(min_length=2)]


def load_schema(path: Path) -> Schema:
    with as_text(open_bytes(path), path) as text:
        try:
            data = tomllib.loads(text.read())
            if isinstance(data.get("format"), int) and data["format"] > FORMAT:
                raise ValueError(f"it has schema format {data['format']}; upgrade recipeplan")
            return _schema(_File(**data))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise RecipeplanError(f"{path}: a schema must be valid TOML: {error}") from error
        except ValidationError as error:
            first = error.errors()[0]
            place = " ".join(str(at + 1 if isinstance(at, int) else at) for at in first["loc"])
            given = f" ({first['input']!r})" if isinstance(first["input"], str) else ""
            raise RecipeplanError(f"{path}: {place}{given}: {first['msg']}") from None
        except ValueError as error:
            raise RecipeplanError(f"{path}: {error}") from None


def _schema(file: _File) -> Schema:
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
    light = file.light_verbs
    return Schema(
        names,
        file.fallback,
        verbs,
        cooking_schema().light_verbs - verbs.keys() if light is None else frozenset(light),
        {stage.name: stage.definition for stage in file.stages},
        {s.name: s.colour or spare for s, spare in zip(file.stages, cycle(_COLOURS))},
    )
