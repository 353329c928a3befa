"""The record type of both papers, after section 3 of Geluykens et al. It is not tied to food."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recipeplan.errors import RecipeplanError
from recipeplan.recipes.requirements import parse_requirement


@dataclass(frozen=True)
class Requirement:
    """Something that a method needs, such as an ingredient."""

    text: str  # the line as it was written
    object: str
    quantity: str = ""
    optional: bool = False

    @classmethod
    def parse(cls, text: str, units: Sequence[str] = ()) -> "Requirement":
        """``units`` are a schema's own, such as the "M" of "0.5 M EDTA"."""
        return cls(text, *parse_requirement(text, units))


@dataclass(frozen=True)
class Method:
    """One way to a product: what it needs, and its tasks in order."""

    requirements: tuple[Requirement, ...]
    tasks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Procedure:
    """A product and the methods that make it. A recipe is a procedure with one method."""

    title: str
    methods: tuple[Method, ...]
    id: str = ""

    @classmethod
    def from_text(
        cls, title: str, ingredients: Iterable[str], instructions: Iterable[str] = (), id: str = ""
    ) -> "Procedure":
        """A procedure with one method. Blank lines are left out."""
        requirements = tuple(map(Requirement.parse, _lines("ingredients", ingredients)))
        method = Method(requirements, _lines("instructions", instructions))
        return cls(" ".join(title.split()), (method,), id)

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """The first method's requirements."""
        return self.methods[0].requirements

    @property
    def ingredients(self) -> list[str]:
        """The first method's requirements, as written."""
        return [requirement.text for requirement in self.requirements]

    @property
    def instructions(self) -> list[str]:
        """The first method's tasks."""
        return list(self.methods[0].tasks)

    def check_prompt(self, needs_title: bool = True) -> None:
        """Refuse a procedure that gives a model too little to write its tasks from."""
        if needs_title and not self.title:
            raise RecipeplanError("a recipe needs a title")
        if not self.ingredients:
            raise RecipeplanError(
                f"{self.title[:60] or 'the recipe'!r} has no ingredients; give at least one"
            )


def _lines(name: str, lines: Iterable[str]) -> tuple[str, ...]:
    if isinstance(lines, str):
        raise RecipeplanError(f"{name} must be a list of lines, not one string")
    return tuple(text for line in lines if (text := " ".join(line.split())))
