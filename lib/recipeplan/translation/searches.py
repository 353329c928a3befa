"""The beam searches of the translators: for a whole target, and for a title alone."""

from functools import lru_cache

from recipeplan.decoding.beam import BeamSearch, Hypothesis
from recipeplan.decoding.constraints import Constraints
from recipeplan.translation.layout import TranslationLayout
from recipeplan.words import singular_words

TITLE_BEAMS, _TITLE_TOKENS = 5, 16


class TaskSearch(BeamSearch):
    """Ends once a beam's worth of hypotheses has ended, as in fairseq, which the paper used.

    If ``no_repeat`` is set, no run of so many tokens may come twice.
    """

    def __init__(
        self,
        beams: int,
        limit: int,
        layout: TranslationLayout,
        constraints: Constraints | None,
        no_repeat: int,
    ) -> None:
        super().__init__(beams, limit, {layout.end}, constraints)
        self._no_repeat = no_repeat

    def is_done(self) -> bool:
        return True

    def allows(self, hypothesis: Hypothesis, token: int) -> bool:
        repeats = self._no_repeat and token in repeating(hypothesis.tokens, self._no_repeat)
        return not repeats and super().allows(hypothesis, token)


class TitleSearch(BeamSearch):
    """Ends at the title's separator, after some text in which no word comes twice."""

    def __init__(self, layout: TranslationLayout, constraints: Constraints | None) -> None:
        super().__init__(TITLE_BEAMS, _TITLE_TOKENS, {layout.title_end}, constraints)
        self._layout = layout

    def allows(self, hypothesis: Hypothesis, token: int) -> bool:
        if token == self._layout.title_end:
            said = singular_words(self._layout.spelling(hypothesis.tokens))
            is_fit = 0 < len(said) == len(set(said))
        else:
            is_fit = bool(self._layout.spelling([token]).strip())
        return is_fit and super().allows(hypothesis, token)


@lru_cache(maxsize=4)
def repeating(tokens: tuple[int, ...], size: int) -> set[int]:
    """The next tokens that would end a run of ``size`` for the second time."""
    last = tokens[len(tokens) - size + 1 :]
    ends = range(size - 1, len(tokens))
    return {tokens[end] for end in ends if tokens[end - size + 1 : end] == last}
