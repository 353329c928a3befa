"""The stage schema: the stages' names, in label order, and their exclusive verb sets."""

import hashlib
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any, ClassVar

from recipeplan.errors import RecipeplanError, not_one_string
from recipeplan.recipes.records import LIU_FILTER, Method, Procedure, Requirement, StepFilter
from recipeplan.recipes.words import fold
from recipeplan.runtime.files import as_text, open_bytes, user_path
from recipeplan.settings import DATA

FORMAT = 2  # 2 added the optional [domain]
_RETIRED = ("adding", "closing", "at_hand", "implied")  # keys of it that nothing reads
COOKING = DATA / "cooking.toml"

# Okabe and Ito's, which are colour-blind-safe, for stages that name none.
_COLOURS = ("#999999", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#0072B2", "#CC79A7", "#F0E442")


class _Read:
    """A field's limits and its normal form, for pydantic, which loads only when a file is read."""

    def __init__(self, normal: Callable[[Any], Any] = lambda value: value, **limits: Any) -> None:
        self._normal, self._limits = normal, limits

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core.core_schema import no_info_after_validator_function

        return no_info_after_validator_function(self._normal, handler(source) | self._limits)


def _compiled(pattern: str) -> str:
    try:
        return re.compile(pattern).pattern
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None


_Name = Annotated[str, _Read(strip_whitespace=True, to_lower=True)]
_Words = Annotated[str, _Read(strip_whitespace=True, min_length=1)]
_Verb = Annotated[str, _Read(lambda v: " ".join(fold(v).split()), pattern=r"^\s*\w[\w'\s-]*$")]
_Pattern = Annotated[str, _Read(_compiled, min_length=1)]
_WholeWords = Annotated[str, _Read(lambda v: _compiled(rf"\b(?:{_compiled(v)})\b"), min_length=1)]
_Count = Annotated[int, _Read(gt=0, strict=True)]


class _Table:
    __pydantic_config__: ClassVar = {"extra": "forbid"}


@dataclass(frozen=True)
class Appliance(_Table):
    """Something that one step readies and a later one must use."""

    name: _Words
    readied: _Pattern
    used: _Pattern
    named: _Pattern = ""  # the step that readies it must match this too


@dataclass(frozen=True)
class TitleNeed(_Table):
    """What some step must say if the title asks for it."""

    name: _Words
    title: _WholeWords
    steps: _WholeWords


@dataclass(frozen=True)
class Domain(_Table):
    procedure: _Words = "procedure"  # the prompt's words for one, and for what it needs
    requirements: _Words = "requirements"
    # These mark a finished text's faults. No decoder reads them.
    repeats: bool = True  # whether a step may rightly come twice, as a wash does
    appliances: tuple[Appliance, ...] = ()
    title_needs: tuple[TitleNeed, ...] = ()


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
        for stage in not_one_string("a plan", plan):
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


@dataclass(frozen=True)
class _WholeDomain(Domain):
    min_words: _Count = StepFilter.min_words
    max_steps: _Count = StepFilter.max_steps
    units: tuple[_Words, ...] = ()
    passive: bool = False


@dataclass(frozen=True)
class _Stage(_Table):
    name: _Name
    definition: str = ""
    colour: Annotated[str, _Read(pattern="^#[0-9A-Fa-f]{6}$")] = ""
    verbs: tuple[_Verb, ...] = ()


@dataclass(frozen=True)
class _File(_Table):
    fallback: _Name
    stages: Annotated[list[_Stage], _Read(min_length=2)]
    format: int = FORMAT
    light_verbs: tuple[_Verb, ...] | None = None
    domain: _WholeDomain = field(default_factory=_WholeDomain)


def load_schema(path: Path) -> Schema:
    with as_text(open_bytes(path), path) as text:
        try:
            return _schema(_checked(tomllib.loads(text.read())))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise RecipeplanError(f"{path}: a schema must be valid TOML: {error}") from error
        except ValueError as error:
            raise RecipeplanError(f"{path}: {error}") from None


def _checked(data: dict[str, Any]) -> _File:
    from pydantic import TypeAdapter, ValidationError

    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise ValueError(f"it has schema format {data['format']}; upgrade recipeplan")
    if isinstance(domain := data.get("domain"), dict):
        data = data | {"domain": {key: domain[key] for key in domain if key not in _RETIRED}}
    try:
        return TypeAdapter(_File).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(str(at + 1 if isinstance(at, int) else at) for at in first["loc"])
        given = f" ({first['input']!r})" if isinstance(first["input"], str) else ""
        cause = first["msg"].replace("Unexpected keyword argument", "this key is not permitted")
        raise ValueError(f"{place}{given}: {cause.replace('valid tuple', 'valid list')}") from None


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
    light, own = file.light_verbs, file.domain
    return Schema(
        names,
        file.fallback,
        verbs,
        cooking_schema().light_verbs - verbs.keys() if light is None else frozenset(light),
        {stage.name: stage.definition for stage in file.stages},
        {s.name: s.colour or spare for s, spare in zip(file.stages, cycle(_COLOURS))},
        Domain(own.procedure, own.requirements, own.repeats, own.appliances, own.title_needs),
        StepFilter(own.min_words, own.max_steps),
        own.units,
        own.passive,
    )
