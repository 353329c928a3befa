"""The rule of Liu et al.'s released tagger, on our verb sets."""

from collections.abc import Iterable, Iterator

from recipeplan.recipes.words import fold
from recipeplan.tagging.english import english
from recipeplan.tagging.tagger import Tag, Tagger

_WINNER = "cooking"


class ReleasedTagger(Tagger):
    def tags(self, instructions: Iterable[str]) -> Iterator[Tag]:
        """With "I " put before an instruction, any cooking verb wins, else the last known verb."""
        stages = self.schema.verbs
        for document in english().pipe(f"I {fold(text)}" for text in instructions):
            verbs = (token.lemma_ for token in document if token.pos_ == "VERB")
            found = [Tag(stages[verb], verb) for verb in verbs if verb in stages]
            winners = [tag for tag in found if tag.stage == _WINNER]
            yield (winners or found or [Tag(self.schema.fallback, "")])[-1]
