"""What strict decoding allows in a step, and what it rewards. It never calls the tagger."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.phrases import PhraseTable
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.plans import ngrams
from recipeplan.recipes import Procedure
from recipeplan.recipes.domain import Appliance, Domain
from recipeplan.recipes.names import Name
from recipeplan.recipes.phrases import ingredient_phrases
from recipeplan.recipes.words import stems, words
from recipeplan.settings import Strict

VERSION = 3  # raise it when a rule changes: stored outputs follow
_SHARE = 2.0  # times an even share, since many steps bring in nothing
_LEAST_AGREEMENT = 0.01  # some models never stop right after a sentence
_SAME_START = 6  # words; a step may not copy more of an earlier step's start
_NOT_PROSE = re.compile(r"^[\W\d]|[*#:?\"\[\]{}<>|_`\\]|!.|\.\D|\D\.\d|\ufffd.|[,;]\s*[,;.!]")
_UNFINISHED = re.compile(
    r"(?:\b(?:an?|the|and|or|of|with|to|into|for|until|approx|tbsp|tsp|oz|lb|e)|[,;(\ufffd-])[.!]?$",
    re.IGNORECASE,
)
# The marks in "E. coli" and in "1:1000", whole or begun. "350 F." ends a sentence.
_IN_A_TERM = re.compile(r"(?<![°\d])(?<![°\d] )(?<!degrees )\b[A-Z]\.(?= [a-z]|$)|(?<=\d):(?=\d|$)")


class RecipeRules(Guide):
    def __init__(
        self,
        recipe: Procedure,
        steps: int,
        domain: Domain,
        lexicon: Lexicon,
        tokens_of: Callable[[str], Sequence[int]],
        weights: Strict,
    ) -> None:
        self._finder = lexicon.finder(recipe.requirements)
        self._title = set(stems(recipe.title))
        self._phrases = ingredient_phrases(recipe)
        self._table = PhraseTable(map(tokens_of, phrases) for phrases in self._phrases)
        self._steps, self._domain, self._weights = steps, domain, weights
        self._unused = set(range(len(self._phrases)))
        self._added: set[int] = set()
        self._idle: frozenset[Appliance] = frozenset()
        self._earlier: list[tuple[str, ...]] = []
        self._earlier_phrases: set[tuple[Hashable, ...]] = set()
        self._named_by_stage: dict[int, set[int]] = defaultdict(set)
        self._named_by_verb: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self._index_unused()

    def score(self, steps: list[str], stages: list[int]) -> list[float]:
        pairs = zip(steps, stages, strict=True)
        return [
            self._reward(*pair) if self._permits(pair[0], False) else -math.inf for pair in pairs
        ]

    def score_whole(self, step: str, stage: int, stop_probability: float = 0.0) -> float:
        if not self._permits(step, True):
            return -math.inf
        return self._reward(step, stage) + self._ending(stop_probability)

    def _permits(self, text: str, whole: bool) -> bool:
        """Whether a draft may go on; if ``whole``, whether it may end here."""
        said, earlier = stems(text), [] if self._domain.repeats else self._earlier
        text = _IN_A_TERM.sub("x", text)
        if not said or _NOT_PROSE.search(text) or _loops(said):
            return False
        if len(said) > _SAME_START and any(step[: len(said)] == said for step in earlier):
            return False
        if not whole and not re.search(r"\D[.!]$", text):
            return True
        is_finished = text.count("(") == text.count(")") and not _UNFINISHED.search(text)
        is_finished &= text.endswith((".", "!"))
        return is_finished and said not in earlier and not self._finder.lists_twice(text)

    def _reward(self, text: str, stage: int) -> float:
        mentions = self._finder.mentions(text.partition(" ")[2])  # the first word is a verb
        named = {i for name in mentions for i in self._ingredients(name)}
        invented = {n for n in mentions if n not in self._finder.own and n[-1] not in self._title}
        new = {min(found) for name in mentions if (found := self._ingredients(name) & self._unused)}
        steps_left = self._steps - len(self._earlier)
        share = math.ceil(_SHARE * len(self._unused) / steps_left)
        said, w = stems(text), self._weights
        repeats = self._earlier_phrases.intersection(ngrams(said, 4))
        return (
            w.new_ingredient * min(share, len(new | self._begun(text, named)))
            + w.invented_ingredient * len(invented)
            + w.named_twice * (len(mentions) - len(set(mentions)))
            + w.same_stage_again * len(named & self._named_by_stage[stage])
            + w.same_verb_again * len(named & self._named_by_verb[said[:1]])
            + w.added_again * len(self._adds(text) & self._added)
            + w.nothing_to_add * (not self._unused and words(text)[0] in self._domain.adding)
            + w.repeated_phrase * len(repeats)
            + w.served_early
            * (steps_left > 1 and not set(words(text)[1:]).isdisjoint(self._domain.closing))
            + (self._appliance_reward(text) if steps_left <= 2 else 0)
        )

    def _ending(self, stop_probability: float) -> float:
        """The model should want to stop after the last step, and to go on after any other."""
        is_last = len(self._earlier) + 1 == self._steps
        agreement = stop_probability if is_last else 1 - stop_probability
        return self._weights.stopping * math.log(max(agreement, _LEAST_AGREEMENT))

    def wanted(self, tokens: Sequence[int]) -> list[int]:
        """Every token that starts or continues the name of an unused ingredient."""
        used = ~sum(1 << index for index in self._unused)
        return self._table.after(tokens, used) if self._weights.new_ingredient else []

    def accept(self, text: str, stage: int) -> None:
        named = {i for name in self._finder.mentions(text) for i in self._ingredients(name)}
        self._unused -= named
        self._added |= self._adds(text)
        self._idle = self._domain.idle_after(self._idle, text)
        self._named_by_stage[stage] |= named
        self._earlier.append(stems(text))
        self._named_by_verb[self._earlier[-1][:1]] |= named
        self._earlier_phrases.update(ngrams(self._earlier[-1], 4))
        self._index_unused()

    def _adds(self, text: str) -> set[int]:
        names = (name for item in self._domain.added(text) for name in self._finder.mentions(item))
        return {min(found) for name in names if (found := self._ingredients(name))} - self._unused

    def _appliance_reward(self, text: str) -> float:
        idle = self._domain.idle_after(self._idle, text)
        used, readied = len(self._idle - idle), len(idle - self._idle)
        return self._weights.oven_used * used + self._weights.oven_too_late * readied

    def _ingredients(self, name: Name) -> set[int]:
        return {index for index, names in enumerate(self._finder.names) if name in names}

    def _begun(self, text: str, named: set[int]) -> set[int]:
        """An unused ingredient whose name the text has started. It loses the reward if it stops."""
        last = words(text)[1:][-4:] if text[-1:].isalnum() else []
        for start in range(len(last)):
            if found := self._starts.get(" ".join(last[start:])):
                return set() if found & named else {min(found)}
        return set()

    def _index_unused(self) -> None:
        self._starts: dict[str, set[int]] = defaultdict(set)
        for index in self._unused:
            for phrase in self._phrases[index]:
                for length in range(3, len(phrase)):
                    self._starts[phrase[:length]].add(index)


def _loops(said: tuple[str, ...]) -> bool:
    return any(count > 1 for count in ngrams(said, 4).values())
