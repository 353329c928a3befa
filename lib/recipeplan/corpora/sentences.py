"""Cutting steps into sentences, the unit that Recipe1M+ calls an instruction."""

import re
from collections.abc import Iterable
from functools import cache

from recipeplan.recipes.schema import cooking_schema
from recipeplan.recipes.words import words

_END = re.compile(r"""[.!?]+["'”’)]*(?:\s+|(?<=[a-z]{3}\.)(?=[A-Z][a-z]))""")
_NEVER_LAST = re.compile(r"\b(e\.g|i\.e|approx|vs|no|st|dr|mrs?|ca)\.$", re.IGNORECASE)
_MEASURE = re.compile(r"\b(tbsp?|tbs|tsp|oz|lbs?|pkg|qt|pt)\.$", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"\b(mins?|hrs?|secs?|in|etc|deg|ea|[cfgt])\.$", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"(?:^|: )\d{1,2}\.$")
_LEADING_NUMBER = re.compile(r"^\d{1,2}\.(?:\s+|$)")
_OPENERS = "a after as at before do for if in it meanwhile next now on once the then this when with"


def cut_steps(steps: Iterable[str]) -> list[str]:
    """One sentence for each step."""
    return [sentence for step in steps for sentence in split_sentences(step)]


def split_sentences(text: str) -> list[str]:
    """Sentences in order, without the numbers of a list that runs through them."""
    sentences, start = [], 0
    for end in _END.finditer(text):
        sentence = text[start : end.end()].strip()
        if _is_whole(sentence, text[end.end() :]):
            sentences.append(sentence)
            start = end.end()
    sentences.append(text[start:].strip())
    return list(filter(None, (_LEADING_NUMBER.sub("", sentence) for sentence in sentences)))


def _is_whole(sentence: str, rest: str) -> bool:
    """Abbreviations, a list's numbers and full stops inside brackets do not end a sentence."""
    if sentence.count("(") > sentence.count(")") and ")" in rest:
        return False
    if _NEVER_LAST.search(sentence) or _LIST_NUMBER.search(sentence):
        return False
    if _MEASURE.search(sentence):  # a capital is not enough: "2 Tbsp. Parmesan"
        return rest[:1].isupper() and words(rest[:30])[0] in _opening_words()
    return rest[:1].isupper() or not _OTHER_UNIT.search(sentence)


@cache
def _opening_words() -> set[str]:
    schema = cooking_schema()
    verbs = (verb.split()[0] for verb in (*schema.verbs, *schema.light_verbs))
    return {*verbs, *_OPENERS.split()}
