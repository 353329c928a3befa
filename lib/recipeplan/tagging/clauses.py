"""Finding the main-clause verbs of an English instruction.

spaCy's tagger was trained on text with few imperatives and reads "place chicken" as two nouns. So
a word's place in the sentence decides, and its tag only settles doubts.
"""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple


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
