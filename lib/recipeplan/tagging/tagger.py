"""Appendix A.3 of Liu et al.: an instruction has the stage of its first main-clause verb."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.recipes.words import fold, singular, without_brackets
from recipeplan.tagging.clauses import (
    MANNERS,
    Word,
    clause_after,
    imperatives,
    is_base_form,
    passive_verb,
    reported_verbs,
)
from recipeplan.tagging.english import english

VERSION = 2  # raise it when a rule changes: the labels, and all that learns from them, follow
_MAX_CHARACTERS = 2000  # the main verb comes long before this
_NUMBERING = re.compile(
    r"""^[\W_]*(?:
        (?:step|no\.)[\W_]*(?:\d+[a-z]?|one|two|three|four|five|six|seven|eight|nine|ten|[ivx]+)
            (?:\ of\ \d+)?(?![a-z\d])
        | [①-⒛❶-➓]
        | \d+(?:[./]\d+)*(?:[a-z](?=[.):])|st|nd|rd|th)?
        | (?:[a-z]|[ivx]+)(?=[.):](?!\w\.))
    )?[\W_]*""",
    re.VERBOSE,
)
_COMPOUND = re.compile(r"\b[a-z]+-[a-z]+\b")
_MISREAD_VERBS = ("VBP", "NN", "NNP", "JJ")  # the tags that spaCy gives an opening imperative
_PHRASE_REACH = 6  # words between a verb and the rest of its phrase


class Tag(NamedTuple):
    stage: str
    verb: str  # the schema entry that decided it; empty for the fallback stage


class Tagger:
    def __init__(self, schema: Schema | None = None) -> None:
        self.schema = schema or cooking_schema()
        self._phrases: dict[str, list[list[str]]] = defaultdict(list)
        for head, *rest in sorted(map(str.split, self.schema.verbs), key=len, reverse=True):
            if rest:
                self._phrases[head].append(rest)
        self._light = {verb.split()[0] for verb in self.schema.light_verbs}
        self._known = {*self.schema.verbs, *self._phrases, *self._light}
        compounds = [verb.replace("-", "[- ]") for verb in self.schema.verbs if "-" in verb]
        self._compound = re.compile(rf"\b({'|'.join(compounds) or '(?!)'})\b")

    def stages(self, instructions: Iterable[str]) -> list[str]:
        return [tag.stage for tag in self.tags(instructions)]

    def plans(self, recipes: Sequence[Sequence[str]]) -> list[list[str]]:
        """The stages of each recipe's instructions."""
        stages = iter(self.stages(step for steps in recipes for step in steps))
        return [[next(stages) for _ in steps] for steps in recipes]

    def tags(self, instructions: Iterable[str]) -> Iterator[Tag]:
        return map(self.tag, self.sentences(instructions))

    def sentences(self, instructions: Iterable[str]) -> Iterator[list[Word]]:
        for document in english().pipe(map(self._normalised, instructions), batch_size=256):
            yield [self._word(token) for token in document]

    def tag(self, sentence: Sequence[Word]) -> Tag:
        verb = self.main_verb(sentence)
        return Tag(self.schema.verbs.get(verb, self.schema.fallback), verb)

    def main_verb(self, sentence: Sequence[Word]) -> str:
        """The first main-clause verb that the schema lists, if any."""
        for position in imperatives(sentence, self._known):
            if verb := self._entry(sentence, position):
                return verb
        if self.schema.passive:
            entries = (self._entry(sentence, position) for position in reported_verbs(sentence))
            return next(filter(None, entries), "")
        participle = passive_verb(sentence)  # "it can be served cold"
        return "" if participle is None else self._entry(sentence, participle)

    def unlisted_verb(self, sentence: Sequence[Word]) -> str:
        """A guess at the verb that a schema would have to list, for this step to have a stage."""
        likely = {word.text for word in sentence if word.tag == "VB"}
        if len(sentence) > 2 and sentence[0].tag in _MISREAD_VERBS and sentence[1].text != ":":
            likely.add(sentence[0].text)
        verbs = [sentence[at].text for at in imperatives(sentence, likely)]
        if verbs and verbs[0] in self._light:  # "allow it to blend"
            verbs[:0] = (b.text for a, b in pairwise(sentence) if a.text == "to" and b.tag == "VB")
        if self.schema.passive:
            verbs += (sentence[at].lemma for at in reported_verbs(sentence))
        listed = {*self.schema.verbs, "be", "do", "have"}
        return next((verb for verb in verbs if verb[0].isalpha() and verb not in listed), "")

    def _entry(self, sentence: Sequence[Word], position: int, subject: Sequence[str] = ()) -> str:
        """``subject`` is what a light verb has put first: the dough, in "let the dough rest"."""
        word = sentence[position]
        verb = word.text if word.text in self._known else word.lemma
        clause = clause_after(sentence, position)
        following = [singular(later.text) for later in clause[:_PHRASE_REACH]]
        if (
            verb not in self.schema.verbs and verb not in self._light
        ):  # "bring a, b and c to a boil"
            following = [singular(later.text) for later in sentence[position + 1 :]]
        else:
            following = _before_place(following)
        ahead = [later.text for later in sentence[position + 1 :]]
        for rest in self._phrases.get(verb, ()):
            if _completes(rest, following, subject, ahead):
                return " ".join([verb, *rest])
        is_light = {verb, " ".join([verb, *following[:1]])} & self.schema.light_verbs
        if not is_light:
            return verb if verb in self.schema.verbs else ""
        for offset, later in enumerate(clause, position + 1):
            governed = (
                is_base_form(sentence, offset) or later.tag == "VBG" or offset == position + 1
            )
            between = [singular(earlier.text) for earlier in sentence[position + 1 : offset]]
            if governed and (entry := self._entry(sentence, offset, between)):
                return entry
        for offset in range(position + len(clause) + 2, len(sentence)):  # "use a, b, or c to grind"
            if verb == "use" and sentence[offset - 1].text == "to":
                return self._entry(sentence, offset)
        return ""

    def _normalised(self, text: str) -> str:
        text = fold(text[:_MAX_CHARACTERS]).replace("’", "'")
        text = _NUMBERING.sub("", " ".join((without_brackets(text) or text).split()))
        # An underscore keeps "stir-fry" in one token.
        text = self._compound.sub(lambda match: re.sub("[- ]", "_", match[0]), text)
        return _COMPOUND.sub(self._as_listed, text)

    def _as_listed(self, compound: re.Match[str]) -> str:
        """The schema's verb for one that it does not list: "par-boil", or "flash-fry"."""
        manner, verb = compound[0].split("-")
        if manner + verb in self._known:
            return manner + verb
        opens = not compound.start()
        return verb if verb in self._known and (opens or manner in MANNERS) else compound[0]

    def _word(self, token: Any) -> Word:
        text = token.text.replace("_", "-")
        lemma = token.lemma_
        # A gerund read as a noun, or a participle that spaCy does not know, such as "pipetted".
        for ending in ("ing", "ed") if self.schema.passive else ("ing",):
            if text.endswith(ending) and lemma not in self._known:
                root = text.removesuffix(ending)
                lemma = next((s for s in (root, root + "e", root[:-1]) if s in self._known), lemma)
        return Word(text, lemma, token.tag_)


def _completes(
    rest: list[str], following: list[str], subject: Sequence[str], ahead: list[str]
) -> bool:
    """Whether the words around a verb complete a phrase. ``ahead`` runs past the verb's clause."""
    if rest[0] == "before":
        return any(ahead[start : start + len(rest)] == rest for start in range(len(ahead)))
    rest = list(map(singular, rest))
    if rest[0] in ("in", "with", "up"):  # particles only right after the verb
        return following[: len(rest)] == rest
    return all(word in following for word in rest) or rest == subject[-len(rest) :]


def _before_place(following: list[str]) -> list[str]:
    """Only "oil", of "heat oil in a dutch oven"."""
    places = (i for i, word in enumerate(following) if i and word in ("in", "on"))
    end = next((i for i in places if following[i + 1 : i + 2] != ["half"]), len(following))
    return following[:end]
