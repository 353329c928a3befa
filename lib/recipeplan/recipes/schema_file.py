"""The fields of a schema's TOML file."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, ValidationError

from recipeplan.recipes.words import fold

FORMAT = 1

_Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
_Verb = Annotated[
    str, Field(pattern=r"^\s*\w[\w'\s-]*$"), AfterValidator(lambda v: " ".join(fold(v).split()))
]


class _Stage(BaseModel, extra="forbid"):
    name: _Name
    definition: str = ""
    colour: Annotated[str, Field(pattern="^#[0-9A-Fa-f]{6}$")] = ""
    verbs: list[_Verb] = []


class SchemaFile(BaseModel, extra="forbid"):
    format: int = FORMAT
    fallback: _Name
    light_verbs: list[_Verb] | None = None
    stages: Annotated[list[_Stage], Field(min_length=2)]


def read_fields(data: dict[str, Any]) -> SchemaFile:
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise ValueError(f"it has schema format {data['format']}; upgrade recipeplan")
    try:
        return SchemaFile(**data)
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(str(at + 1 if isinstance(at, int) else at) for at in first["loc"])
        given = f" ({first['input']!r})" if isinstance(first["input"], str) else ""
        raise ValueError(f"{place}{given}: {first['msg']}") from None
