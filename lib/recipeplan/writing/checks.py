"""What checked decoding looks for in a step. All that it knows of a domain is in the schema."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.phrases import PhraseTable
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.plans import ngrams
from recipeplan.recipes import Procedure
from recipeplan.recipes.amounts import amounts
from recipeplan.recipes.domain import Appliance, Domain
from recipeplan.recipes.phrases import ingredient_phrases
from recipeplan.recipes.words import stems
from recipeplan.settings import Checked

VERSION = 2  # raise it when a check or the search changes: stored outputs follow
_MARKUP = re.compile(r"^[^\w(]|^\d+[.)] |[*#`]|^[\w ]*[^\W\d]:")  # or a heading, as in "Tip:"
_LOOP, _SAME_START = 5, 7  # words
_INCLINED = 0.2  # a probability of stopping
_ROUNDING = 0.9
_ECHO = 0.7  # the share of their words that two steps have in common
_AGAIN = re.compile(r"\b(?:remaining|rest of|more|back|another|additional|reserved)\b")


class Checks(Guide):
    """A shallow copy is a fork, since `accept` changes no container in place."""

    def __init__(
        self,
        recipe: Procedure,
        planned_steps: int,
        domain: Domain,
        lexicon: Lexicon,
        tokens_of: Callable[[str], Sequence[int]],
        weights: Checked,
    ) -> None:
        self._domain, self._weights, self._planned = domain, weights, planned_steps
        self._finder, phrases = lexicon.finder(recipe.requirements), ingredient_phrases(recipe)
        self._table = PhraseTable(map(tokens_of, own) for own in phrases)
        self._allowed = {*stems(recipe.title), *(stems(name)[-1] for name in domain.at_hand)}
        self._unused, self._added = frozenset(range(len(phrases))), frozenset[int]()
        self._listed = defaultdict[tuple[int, str], float](float)  # by requirement and unit
        for line in recipe.requirements:
            for index, amount in product(self._named(line.object), amounts(line.text)):
                self._listed[index, amount.unit] += amount.value
        self._earlier: tuple[tuple[str, ...], ...] = ()
        self._idle: frozenset[Appliance] = frozenset()
        self._is_closed = False

    def score(self, steps: list[str], stages: list[int]) -> list[float]:
        return list(map(self._reward, steps))

    def score_whole(self, step: str, stage: int, stop_probability: float = 0.0) -> float:
        is_repeat = stems(step) in self._earlier and not self._domain.repeats
        if is_repeat or " " not in step:
            return -math.inf
        return self._reward(step) + self._weights.copied_step * self._is_padding(step)

    def score_end(self, stop_probability: float) -> float:
        """A recipe ends only where the model is inclined to, or once it has been served."""
        chance, w = max(stop_probability, _INCLINED * self._is_closed), self._weights
        left = w.left_idle * len(self._idle) + w.left_unused * len(self._unused)
        left += w.left_planned * max(0, self._planned - len(self._earlier))
        return math.log(chance) + left if chance >= _INCLINED else -math.inf

    def wanted(self, tokens: Sequence[int]) -> list[int]:
        """Every token that starts or continues the name of an unused requirement."""
        return self._table.after(tokens, ~sum(1 << index for index in self._unused))

    def accept(self, text: str, stage: int) -> None:
        self._added |= self._adds(text)
        self._unused -= self._named(text)
        self._earlier += (stems(text),)
        self._idle = self._domain.idle_after(self._idle, text)
        self._is_closed |= self._domain.closes(text)

    def _reward(self, text: str) -> float:
        own, w = stems(text), self._weights
        if not own or _MARKUP.search(text) or max(ngrams(own, _LOOP).values(), default=0) > 1:
            return -math.inf
        is_copy = len(own) >= _SAME_START and any(s[: len(own)] == own for s in self._earlier)
        left = self._planned - len(self._earlier)
        timing = w.closed_early * (left > 2 and self._domain.closes(text)) + w.after_closing * (
            left <= 0 and self._is_closed
        )
        if " " not in text:  # a verb, which names nothing
            return timing
        names = set(self._finder.mentions(text.partition(" ")[2]))
        invented = {name for name in names - self._finder.own if name[-1] not in self._allowed}
        new = [n for n in self._unused if names & self._finder.names[n] and not self._is_closed]
        return (
            w.new_requirement * len(new) * (left > 0)
            + w.invented * len(invented)
            + w.too_much * self._too_much(text)
            + w.added_again * len(self._adds(text) & self._added) * (left > 0)
            + w.copied_step * (is_copy and not self._domain.repeats)
            + timing
        )

    def _is_padding(self, step: str) -> bool:
        """Whether it fills a place in the plan with an earlier step's words, numbers aside."""
        if self._domain.repeats or len(self._earlier) >= self._planned:
            return False
        own, *others = (set(filter(str.isalpha, one)) for one in (stems(step), *self._earlier))
        return any(len(own & other) > _ECHO * len(own | other) for other in others)

    def _too_much(self, text: str) -> int:
        """How many amounts are above what the list has of that requirement, in that unit."""
        return sum(
            0 < self._listed[index, amount.unit] < amount.value * _ROUNDING
            for amount in amounts(text)
            for index in self._named(amount.of)
        )

    def _named(self, text: str) -> frozenset[int]:
        names = set(self._finder.mentions(text))
        return frozenset(index for index, own in enumerate(self._finder.names) if own & names)

    def _adds(self, text: str) -> frozenset[int]:
        """Not what has been worked on since, as in "the cooked rice" or "the egg mixture"."""
        items = [] if _AGAIN.search(text) else self._domain.added(text)
        return self._named(", ".join(i for i in items if not re.search(r"\wed |mixture", i)))
