"""The beam searches of the translators: for a whole target, and for a title alone."""

import re
from collections.abc import Iterator, Sequence

from recipeplan.decoding.beam import BeamSearch, Hypothesis, Ranking
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.neurologic import NeuroLogic
from recipeplan.recipes import Procedure
from recipeplan.recipes.phrases import recipe_phrases
from recipeplan.recipes.words import stems
from recipeplan.translation.layout import TranslationLayout

TITLE_BEAMS, TITLE_TOKENS = 5, 16
_NAME_PIECE = re.compile(r" ?[\w'&\ufffd-]+")  # U+FFFD stands for part of a character


class TaskSearch(BeamSearch):
    """Ends once a beam's worth of hypotheses has ended, as in fairseq, which the paper used."""

    def __init__(
        self, beams: int, lengths: range, end: int, constraints: Constraints | None
    ) -> None:
        super().__init__(beams, lengths.stop, {end}, constraints)
        self._least = lengths.start

    def _continuations(self, ranking: Ranking) -> Iterator[Hypothesis]:
        every = super()._continuations(ranking)
        return (h for h in every if len(h.tokens) > self._least or not self._stops(h.tokens))

    def is_settled(self) -> bool:
        return True


class TitleSearch(NeuroLogic):
    """Ends at the title's separator, after a plain name in which no word comes twice.

    It prefers a title that names an ingredient: a briefly trained model often ignores them all.
    """

    def __init__(self, layout: TranslationLayout, recipe: Procedure, avoid: Sequence[str]) -> None:
        clauses, banned, allowed = recipe_phrases(recipe, avoid, require=True)
        names = sorted(name for clause in clauses for name in clause if name not in banned)
        rules = Constraints(layout.spelling, [names], banned, allowed)
        spellings = [layout.encode(name.title()) for name in names]
        super().__init__(TITLE_BEAMS, TITLE_TOKENS, {layout.title_end}, rules, [spellings])
        self._layout = layout

    @property
    def has_bans(self) -> bool:
        return True

    def allows(self, hypothesis: Hypothesis, token: int) -> bool:
        spelling = self._layout.spelling
        if token == self._layout.title_end:
            is_fit = bool(stems(spelling(hypothesis.tokens)))
        else:
            piece, said = spelling([token]), stems(spelling([*hypothesis.tokens, token]))
            is_fit = bool(_NAME_PIECE.fullmatch(piece)) and len(said) == len(set(said))
        return is_fit and super().allows(hypothesis, token)
