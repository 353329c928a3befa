"""The rule-based stage tagger, its spaCy pipeline, and the variant in the authors' code."""

import asyncio
import re
import tempfile
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from recipeplan.errors import RecipeplanError, first_line
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.recipes.words import fold, singular, without_brackets
from recipeplan.runtime.files import cache_folder, locked

MODEL, MODEL_VERSION = "en_core_web_sm", "3.8.0"
_PACKAGE = f"spacy-model-{MODEL}"
_SHA256 = bytes.fromhex("27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121")


@cache
def english() -> Any:
    """The tokenizer, the part-of-speech tagger and the lemmatizer."""
    import spacy

    return spacy.load(fetch(), exclude=["parser", "senter", "ner"])


def fetch() -> Path:
    folder = cache_folder() / f"{MODEL}-{MODEL_VERSION}"
    if folder.exists():
        return folder
    with locked(folder), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.exists():  # else another process fetched it meanwhile
            try:
                with ThreadPoolExecutor(1) as thread:  # a notebook already runs an event loop
                    thread.submit(asyncio.run, _download(Path(scratch))).result()
            except Exception as error:  # rattler's exceptions share no base class
                raise RecipeplanError(
                    f"could not download spaCy's {MODEL} from conda-forge: {first_line(error)}. "
                    f"Check the network, or copy the pipeline's folder to {folder}"
                ) from error
            Path(scratch, "site-packages", MODEL, folder.name).rename(folder)
    return folder


async def _download(folder: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    spec = f"{_PACKAGE} =={MODEL_VERSION}"
    found = await rattler.Gateway().query(["conda-forge"], ["noarch"], [spec], recursive=False)
    urls = [record.url for records in found for record in records if record.sha256 == _SHA256]
    if not urls:
        raise LookupError(f"the channel has no {spec} with the expected checksum")
    await download_and_extract(rattler.Client(), urls[0], folder, _SHA256)


# spaCy's tagger was trained on text with few imperatives and reads "place chicken" as two nouns. So
# a word's place in the sentence decides, and its tag only settles doubts.
class Word(NamedTuple):
    text: str
    lemma: str
    tag: str  # Penn Treebank


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_STOPS = _set(". ! ? ; : — – -- …")
_JOINS = _set(", and or then but &")
_SUBORDINATORS = _set(
    "when whenever if once while whilst after before as until till unless "
    "because since although though where whether depending"
)
_OPENERS = _SUBORDINATORS | _set(
    "in into on onto over with without for to at from by during "
    "under upon about halfway towards toward inside"
)
_FILLERS = _set(
    "then now next first second last also again just meanwhile please very always "
    "afterwards afterward later and or but so , well hand optional re - \" '"
)
# How a thing is done, as in "blind bake" and "flash-fry".
MANNERS = _set("air blind double flash oven pan par pre quick re rough slow twice")
_LINKING = _set("turn turns become becomes get gets go goes look looks")
_NEED_A_VERB = _set("when whenever once as until after if while")
_MODALS = _set("can may could should must will 'll might")
_FINITE = _MODALS | _set("is are was were has have does would")
_BE = _set("is are was were be been")
_RELATIVES = _set("that which")
_NEGATIONS = _set("not n't never dont")
_STARTS_OBJECT = ("DT", "PRP", "PRP$", "CD", "RP")
_VERB_TAGS = ("VBZ", "VBP", "VBD", "MD")
_BEFORE_NOUNS = ("DT", "IN", "PRP$", "POS", "CD", "HYPH")


def imperatives(sentence: Sequence[Word], verbs: Container[str]) -> Iterator[int]:
    """The positions of the main-clause verbs that are among ``verbs``, in order."""
    starts_clause, in_opener, commanding, in_statement = True, False, False, False
    unmarked: list[int] = []  # verbs after an opener that no comma closed
    for position, word in enumerate(sentence):
        if word.text in _STOPS:
            yield from unmarked
            starts_clause, in_opener, commanding, in_statement = True, False, False, False
            unmarked = []
        elif word.text in _JOINS and not starts_clause:
            # In "when they soften and brown, add", "and" stays inside the opener.
            starts_clause = not in_opener or word.text in (",", "then")
        elif not starts_clause:
            if in_opener and word.text in verbs and _follows_opener(sentence, position):
                unmarked.append(position)
        elif _is_filler(sentence, position):
            continue
        else:
            starts_clause = False
            if word.text in verbs and _is_command(sentence, position, commanding or in_statement):
                if not in_statement or sentence[position - 1].text in _FILLERS - {"and", "or", ","}:
                    yield from (early for early in unmarked if _took_object(sentence, early))
                    yield position
                    in_opener, commanding, unmarked = False, True, []
            elif word.text in _OPENERS or word.tag in ("VBG", "VBN"):
                in_opener = not commanding and not in_statement
            elif not in_opener and not commanding:
                in_statement = word.text == "do" or any(  # "the next day, heat" has no statement
                    later.tag in _VERB_TAGS for later in clause_after(sentence, position)
                )
    yield from unmarked


def passive_verb(sentence: Sequence[Word]) -> int | None:
    """The participle in "can be served" or "is best served", outside a subordinate clause."""
    subordinate = False
    for position, word in enumerate(sentence):
        if word.text in _SUBORDINATORS | _RELATIVES or word.text == ",":
            subordinate = word.text != ","
        elif not subordinate and word.tag in ("VBN", "VBD"):
            before = [w.text for w in sentence[:position] if not w.tag.startswith("RB")]
            advised = before[-1:] == ["be"] and before[-2:-1] != ["will"]
            if advised or word.lemma in ("serve", "eat", "enjoy"):
                return position
    return None


def reported_verbs(sentence: Sequence[Word]) -> Iterator[int]:
    """The main-clause verbs of "cells were washed and fixed", "we washed" and "washed twice"."""
    subordinate = is_report = False
    for position, word in enumerate(sentence):
        before = [w.text for w in sentence[:position] if not _is_adverb(w)]
        if word.text in _STOPS or word.text == ",":
            subordinate = False
        elif word.text in _SUBORDINATORS | _RELATIVES:
            # "After washing cells were fixed" lacks its comma, but opens no clause either.
            subordinate = position > 0 or word.text not in ("after", "before")
        elif not subordinate and (word.tag in ("VBN", "VBD") or word.text.endswith("ed")):
            last = before[-1] if before else ""
            is_denied = before[-2:-1] == ["will"] or _NEGATIONS & set(before[-2:])
            is_bare = not last and not any(later.text in _FINITE for later in sentence)
            if last in _BE and not is_denied:
                is_report = True
                yield position
            elif is_bare or last in ("we", "i") or (is_report and last in ("and", ",")):
                yield position


def _is_adverb(word: Word) -> bool:
    return word.text == "then" or (word.tag.startswith("RB") and word.text not in _NEGATIONS)


def clause_after(sentence: Sequence[Word], position: int) -> Sequence[Word]:
    """The words that follow a verb in its own clause."""
    for end in range(position + 1, len(sentence)):
        if sentence[end].text in _STOPS or sentence[end].text in _SUBORDINATORS | {",", "then"}:
            return sentence[position + 1 : end]
    return sentence[position + 1 :]


def is_base_form(sentence: Sequence[Word], position: int) -> bool:
    """Whether a word can be the verb of "let it cool" or "use a fork to mash"."""
    word, before = sentence[position], sentence[position - 1]
    after = sentence[position + 1] if position + 1 < len(sentence) else Word(".", ".", ".")
    if before.text in ("the", "a", "your") or (word.text != word.lemma and word.tag != "VB"):
        return False
    if before.text == "to" or before.tag == "PRP" or word.tag in ("VB", "VBP"):
        return True
    return before.tag.startswith("NN") and after.tag in ("IN", "RB", "RP", ".", ",", "CC")


def _is_filler(sentence: Sequence[Word], position: int) -> bool:
    """Adverbs, and the "you can" of a polite command."""
    word = sentence[position]
    is_adverb = word.text.endswith("ly") and not word.text.endswith("pply")
    if is_adverb or word.text in _FILLERS or word.text in ("you", "we"):
        return True
    if position == 0 and word.text in MANNERS:
        return True
    return word.text in _MODALS and (position == 0 or sentence[position - 1].text in ("you", "we"))


def _is_command(sentence: Sequence[Word], position: int, after_main_clause: bool) -> bool:
    """Tells "Butter the pan" from "Butter will burn" and from ", butter, and salt"."""
    clause = clause_after(sentence, position)
    for index, word in enumerate(clause[:3]):  # "Cook time may vary", but not "Open the can"
        if word.text in _FINITE:
            return word.text == "can" and not any(w.tag == "VB" for w in clause[index + 1 :][:2])
        if not word.tag.startswith("NN"):
            break
    word = sentence[position]
    opens_sentence = all(_is_filler(sentence, earlier) for earlier in range(position))
    if opens_sentence or word.tag.startswith("VB"):
        return True
    if not clause or clause[0].text in ("and", "or"):  # an item, if a noun is listed before it
        has_object = any(later.tag in ("DT", "PRP") for later in clause[2:3])  # "clean and dry it"
        return has_object or not (after_main_clause or sentence[position - 2].tag.startswith("NN"))
    return not after_main_clause or clause[0].tag in (*_STARTS_OBJECT, "IN", "RB")


def _follows_opener(sentence: Sequence[Word], position: int) -> bool:
    """Whether a word can be the "mix" of "in a large bowl mix the flour"."""
    before = sentence[position - 1]
    if before.tag in _BEFORE_NOUNS or before.text in _FINITE | _NEGATIONS | {"to", "and", "or"}:
        return False
    if before.text in _LINKING or _is_subordinate_verb(sentence, position):
        return False
    clause = clause_after(sentence, position)
    if not clause:
        return sentence[position].tag == "VB"
    if clause[0].text in _FINITE or clause[0].text in ("and", "or"):
        return False
    if sentence[position].tag.startswith("VB") or clause[0].tag in _STARTS_OBJECT:
        return True
    return before.tag.startswith(("NN", "VB")) and before.tag != "VBG"


def _is_subordinate_verb(sentence: Sequence[Word], position: int) -> bool:
    """Whether a word is the "soften" of "once the onions soften": it follows a bare subject."""
    start = position - 1
    while start >= 0 and sentence[start].tag.startswith(("NN", "JJ", "DT", "PRP", "CC")):
        start -= 1
    subject = sentence[start + 1 : position]
    is_plural = bool(subject) and (subject[-1].tag == "NNS" or subject[-1].text in ("they", "you"))
    is_time = any(word.tag == "CD" or word.lemma in ("minute", "hour", "day") for word in subject)
    return start >= 0 and sentence[start].text in _NEED_A_VERB and is_plural and not is_time


def _took_object(sentence: Sequence[Word], position: int) -> bool:
    """Whether an opener without its comma had already given way to a command."""
    subject = sentence[position - 1].tag in ("PRP", "NNS")
    return not subject and sentence[position + 1].tag in ("DT", "PRP$", "RB", "RP")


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
        if verb not in self.schema.verbs and verb not in self._light:  # "bring a and b to a boil"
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
