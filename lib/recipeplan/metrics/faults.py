"""The faults that the two papers mark by eye, found by rules."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recipeplan.recipes import Procedure
from recipeplan.recipes.ingredients import Lexicon
from recipeplan.recipes.schema import Appliance, Schema
from recipeplan.recipes.words import fold, stems

REPEATED, TITLE_NEEDS = "Repeated step", "Title needs"
_FILLER = frozenset({"the", "a", "an", "and", "again", "then", "it"})


class Fault(NamedTuple):
    kind: str
    step: int | None  # counted from 0; None for the recipe as a whole
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else self.kind


def fault_kinds(schema: Schema) -> list[str]:
    """Those that a schema has rules for."""
    repeated = [] if schema.domain.repeats else [REPEATED]
    needs = [TITLE_NEEDS] if schema.domain.title_needs else []
    return [*map(_never_used, schema.domain.appliances), *repeated, *needs]


def find_faults(recipe: Procedure, steps: Sequence[str], schema: Schema) -> list[Fault]:
    """Each rule marks fewer than one in twenty of people's recipes."""
    return [
        *_idle_appliances(list(map(fold, steps)), schema),
        *(Fault(REPEATED, step) for step in repeated_steps(steps) if not schema.domain.repeats),
        *_missing_for_title(recipe, fold(" ".join(steps)), schema),
    ]


def _never_used(appliance: Appliance) -> str:
    return f"{appliance.name[0].upper()}{appliance.name[1:]} never used"


def _idle_appliances(said: Sequence[str], schema: Schema) -> Iterator[Fault]:
    for appliance in schema.domain.appliances:
        for step, text in enumerate(said):
            is_readied = re.search(appliance.readied, text) and re.search(appliance.named, text)
            if is_readied and not any(re.search(appliance.used, later) for later in said[step:]):
                yield Fault(_never_used(appliance), step)
                break


def repeated_steps(steps: Sequence[str]) -> list[int]:
    gists = [[word for word in stems(text) if word not in _FILLER] for text in steps]
    return [step for step, gist in enumerate(gists) if gist in gists[:step]]


def _missing_for_title(recipe: Procedure, text: str, schema: Schema) -> Iterator[Fault]:
    bought = fold(" ".join(recipe.ingredients))  # roasted peppers from a jar need no roasting
    for need in schema.domain.title_needs:
        asked = re.search(need.title, fold(recipe.title))
        if asked and asked[0] not in bought and not re.search(need.steps, text):
            yield Fault(TITLE_NEEDS, None, need.name)


_HEDGE = re.compile(
    r"\b(if (using|used|desired|you (like|wish|want|are using))|optional(ly)?)\b", re.I
)
_CUT = re.compile(r"\b(cut|chop|slice|dice|mince|grate|shred|cube|halve|quarter|julienne)\b", re.I)
_ALREADY_CUT = re.compile(
    r"\b(cut|chopped|sliced|diced|minced|grated|shredded|cubed|halved)\b", re.I
)
_HEAT = re.compile(r"(?:^|, |\band |\bthen )(bake|roast|cook|fry|grill|boil|simmer|steam)\b", re.I)


def outcomes(reference: Procedure, tasks: Sequence[str], lexicon: Lexicon) -> dict[str, list[bool]]:
    """For each claim, one outcome for each requirement, or recipe, that puts it to the test."""
    needs = reference.requirements
    ours, theirs = (_Uses(reference, steps, lexicon) for steps in (tasks, reference.instructions))
    each = range(len(needs))
    whole = [i for i in each if not _ALREADY_CUT.search(needs[i].text)]
    return {
        "optional": [ours.has(i, _HEDGE) for i in each if needs[i].optional and ours.steps[i]],
        "essential": [ours.has(i, _HEDGE) for i in each if not needs[i].optional and ours.steps[i]],
        "granularity": [ours.has(i, _CUT) for i in whole if theirs.has(i, _CUT)],
        "late": [
            not ours.is_cooked(i)
            for i in each
            if theirs.is_cooked(i) and ours.steps[i] and ours.heats
        ],
        "invented": [lexicon.usage(needs, " ".join(tasks)).extra > 0],
    }


class _Uses:
    """Which tasks name each requirement."""

    def __init__(self, recipe: Procedure, tasks: Sequence[str], lexicon: Lexicon) -> None:
        named = [lexicon.named(recipe.requirements, task) for task in tasks]
        self.steps = [
            [step for step, row in enumerate(named) if row[index]]
            for index in range(len(recipe.requirements))
        ]
        self.heats = [step for step, task in enumerate(tasks) if _HEAT.search(task)]
        self._tasks = tasks

    def has(self, index: int, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(self._tasks[step]) for step in self.steps[index])

    def is_cooked(self, index: int) -> bool:
        """Whether it comes in no later than the last task that cooks."""
        return bool(self.steps[index] and self.heats) and self.steps[index][0] <= self.heats[-1]
