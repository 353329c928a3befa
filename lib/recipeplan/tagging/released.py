"""The rule of Liu et al.'s released tagger, on our verb sets, to measure what the rule changes."""

from collections.abc import Iterable

from recipeplan.stages import Schema
from recipeplan.tagging.english import english
from recipeplan.words import fold

_WINNER = "cooking"


def released_stages(instructions: Iterable[str], schema: Schema) -> list[str]:
    """With "I " put before an instruction, any cooking verb wins, and else the last known verb."""
    stages = []
    for document in english().pipe(f"I {fold(text)}" for text in instructions):
        verbs = (token.lemma_ for token in document if token.pos_ == "VERB")
        found = [schema.fallback, *(schema.verbs[verb] for verb in verbs if verb in schema.verbs)]
        stages.append(_WINNER if _WINNER in found else found[-1])
    return stages
