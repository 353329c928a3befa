"""The faults that Liu et al. mark by eye in their Table 6, and two more, found by rules."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Procedure
from recipeplan.recipes.domain import Appliance
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.recipes.words import fold, stems

REPEATED, TITLE_NEEDS, UNUSED, INVENTED = "Repeated step", "Title needs", "Unused", "Invented"
_FILLER = frozenset({"the", "a", "an", "and", "again", "then", "it"})


class Fault(NamedTuple):
    kind: str
    step: int | None  # counted from 0; None for the recipe as a whole
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else self.kind


def fault_kinds(schema: Schema) -> list[str]:
    """Those that a schema has rules for."""
    needs = [TITLE_NEEDS] if schema.fault_rules.title_needs else []
    return [*slip_kinds(schema), *needs, UNUSED, INVENTED]


def slip_kinds(schema: Schema) -> list[str]:
    """The faults in the order of the steps: an appliance left idle, and a step said twice."""
    repeated = [] if schema.domain.repeats else [REPEATED]
    return [*map(_never_used, schema.domain.appliances), *repeated]


def find_faults(
    recipe: Procedure, steps: Sequence[str], lexicon: Lexicon, schema: Schema | None = None
) -> list[Fault]:
    schema = schema or cooking_schema()
    recipe, text = schema.parsed(recipe), " ".join(steps)
    unused = lexicon.unnamed(recipe.requirements, text)
    return [
        *_idle_appliances(list(map(fold, steps)), schema),
        *(Fault(REPEATED, step) for step in repeated_steps(steps) if not schema.domain.repeats),
        *_missing_for_title(recipe, fold(text), schema),
        *([Fault(UNUSED, None, ", ".join(unused))] if unused else []),
        *_inventions(recipe, steps, lexicon, schema),
    ]


def _never_used(appliance: Appliance) -> str:
    return f"{appliance.name[0].upper()}{appliance.name[1:]} never used"


def _idle_appliances(said: Sequence[str], schema: Schema) -> Iterator[Fault]:
    for appliance in schema.domain.appliances:
        named = schema.fault_rules.named.get(appliance.name, "")
        for step, text in enumerate(said):
            is_readied = re.search(appliance.readied, text) and re.search(named, text)
            if is_readied and not any(re.search(appliance.used, later) for later in said[step:]):
                yield Fault(_never_used(appliance), step)
                break


def repeated_steps(steps: Sequence[str]) -> list[int]:
    gists = [[word for word in stems(text) if word not in _FILLER] for text in steps]
    return [step for step, gist in enumerate(gists) if gist in gists[:step]]


def _missing_for_title(recipe: Procedure, text: str, schema: Schema) -> Iterator[Fault]:
    bought = fold(" ".join(recipe.ingredients))  # roasted peppers from a jar need no roasting
    for need in schema.fault_rules.title_needs:
        asked = re.search(need.title, fold(recipe.title))
        if asked and asked[0] not in bought and not re.search(need.steps, text):
            yield Fault(TITLE_NEEDS, None, need.name)


def _inventions(
    recipe: Procedure, steps: Sequence[str], lexicon: Lexicon, schema: Schema
) -> Iterator[Fault]:
    finder, title = lexicon.finder(recipe.requirements), stems(recipe.title)
    by_title = (
        name for cue, name in schema.fault_rules.implied.items() if {*stems(cue)} <= {*title}
    )
    implied = {
        *title,
        *(w for name in (*by_title, *schema.domain.at_hand) for w in stems(name)[-1:]),
    }
    seen = set(finder.own)
    for step, text in enumerate(steps):
        names = dict.fromkeys(finder.mentions(text.partition(" ")[2]))  # the first word is a verb
        if new := [
            finder.written(name) for name in names if name not in seen and name[-1] not in implied
        ]:
            yield Fault(INVENTED, step, ", ".join(new))
        seen.update(names)
