"""What Geluykens et al. show with one example each, as a yes or no for any recipe."""

import re
from collections.abc import Sequence

from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Procedure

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
