"""The fields of a schema's TOML file."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, ValidationError

from recipeplan.recipes.records import Appliance, Domain, StepFilter, TitleNeed
from recipeplan.recipes.words import fold

FORMAT = 2  # 2 added the optional [domain]
_RETIRED = ("adding", "closing", "at_hand", "implied")  # keys of it that nothing reads

_Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
_Verb = Annotated[
    str, Field(pattern=r"^\s*\w[\w'\s-]*$"), AfterValidator(lambda v: " ".join(fold(v).split()))
]


class _Stage(BaseModel, extra="forbid"):
    name: _Name
    definition: str = ""
    colour: Annotated[str, Field(pattern="^#[0-9A-Fa-f]{6}$")] = ""
    verbs: list[_Verb] = []


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return pattern


_Pattern = Annotated[str, Field(min_length=1), AfterValidator(_compiles)]
_WholeWords = Annotated[_Pattern, AfterValidator(lambda text: _compiles(rf"\b(?:{text})\b"))]
_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Count = Annotated[int, Field(gt=0, strict=True)]


class _Appliance(BaseModel, extra="forbid"):
    name: _Words
    readied: _Pattern
    used: _Pattern
    named: _Pattern = ""


class _TitleNeed(BaseModel, extra="forbid"):
    name: _Words
    title: _WholeWords
    steps: _WholeWords


class _Domain(BaseModel, extra="forbid"):
    procedure: _Words = Domain.procedure
    requirements: _Words = Domain.requirements
    repeats: bool = Domain.repeats
    appliances: list[_Appliance] = []
    min_words: _Count = StepFilter.min_words
    max_steps: _Count = StepFilter.max_steps
    units: tuple[_Words, ...] = ()
    passive: bool = False
    title_needs: list[_TitleNeed] = []

    def read(self) -> Domain:
        appliances = tuple(Appliance(**dict(one)) for one in self.appliances)
        needs = tuple(TitleNeed(**dict(one)) for one in self.title_needs)
        return Domain(self.procedure, self.requirements, self.repeats, appliances, needs)


class SchemaFile(BaseModel, extra="forbid"):
    format: int = FORMAT
    fallback: _Name
    light_verbs: list[_Verb] | None = None
    domain: _Domain = _Domain()
    stages: Annotated[list[_Stage], Field(min_length=2)]


def read_fields(data: dict[str, Any]) -> SchemaFile:
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise ValueError(f"it has schema format {data['format']}; upgrade recipeplan")
    if isinstance(domain := data.get("domain"), dict):
        data = data | {"domain": {key: domain[key] for key in domain if key not in _RETIRED}}
    try:
        return SchemaFile(**data)
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(str(at + 1 if isinstance(at, int) else at) for at in first["loc"])
        given = f" ({first['input']!r})" if isinstance(first["input"], str) else ""
        raise ValueError(f"{place}{given}: {first['msg']}") from None
