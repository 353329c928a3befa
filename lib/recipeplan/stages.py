"""The stage schema: the stages' names, in label order, and their exclusive verb sets."""

import codecs
import hashlib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.locations import DATA
from recipeplan.words import fold

FORMAT = 1
COOKING = DATA / "cooking.toml"

_KEYS = {"format": int, "fallback": str, "light_verbs": list, "stages": list}
_STAGE_KEYS = {"name": str, "definition": str, "colour": str, "verbs": list}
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


def load_schema(path: Path) -> Schema:
    try:
        return _checked(tomllib.loads(_text(path.read_bytes())))
    except OSError as error:
        raise RecipeplanError(f"{path}: cannot read the schema: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RecipeplanError(f"{path}: a schema must be valid TOML: {error}") from error
    except ValueError as error:
        raise RecipeplanError(f"{path}: {error}") from None


def _text(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


def _checked(data: dict[str, Any]) -> Schema:
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise ValueError(f"it has schema format {data['format']}; upgrade recipeplan")
    _check_keys(data, _KEYS, "the schema")
    stages: dict[str, dict[str, Any]] = {}
    verbs: dict[str, str] = {}
    for number, stage in enumerate(data.get("stages", []), 1):
        _check_keys(stage, _STAGE_KEYS, f"stage {number}")
        name = stage.get("name", "").strip().lower()
        if not name or "," in name or name in stages:
            raise ValueError(f"stage {number} needs a name of its own with no comma, not {name!r}")
        stages[name] = {"definition": "", "colour": _COLOURS[len(stages) % len(_COLOURS)], **stage}
        if not re.fullmatch("#[0-9A-Fa-f]{6}", stages[name]["colour"]):
            raise ValueError(f"the colour of {name} must look like #56B4E9")
        for verb in _verbs(stage.get("verbs", []), name):
            if verbs.setdefault(verb, name) != name:
                raise ValueError(f"the verb {verb!r} is in both {verbs[verb]} and {name}")
    fallback = data.get("fallback", "").strip().lower()
    if len(stages) < 2 or fallback not in stages:
        raise ValueError(
            "a schema needs two or more [[stages]], and a fallback that names one of them"
        )
    if "light_verbs" in data:
        light_verbs = frozenset(_verbs(data["light_verbs"], "light_verbs"))
    else:
        light_verbs = cooking_schema().light_verbs - verbs.keys()
    return Schema(
        names=tuple(stages),
        fallback=fallback,
        verbs=verbs,
        light_verbs=light_verbs,
        definitions={name: stage["definition"] for name, stage in stages.items()},
        colours={name: stage["colour"] for name, stage in stages.items()},
    )


def _check_keys(table: Any, kinds: Mapping[str, type], place: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{place} must be a [[stages]] table")
    for key, value in table.items():
        if key not in kinds:
            raise ValueError(f"{place} has the unknown key {key!r}; choose from {', '.join(kinds)}")
        if not isinstance(value, kinds[key]):
            raise ValueError(f"in {place}, {key} must be of type {kinds[key].__name__}")


def _verbs(entries: list[Any], place: str) -> list[str]:
    for entry in entries:
        if not isinstance(entry, str) or not re.fullmatch(r"\s*\w[\w'\s-]*", entry):
            raise ValueError(f"{entry!r}, in {place}, is not a verb or a phrase")
    return [" ".join(fold(entry).split()) for entry in entries]
