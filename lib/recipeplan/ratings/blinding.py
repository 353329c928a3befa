"""One layout for every system's steps, so that a rater cannot tell a system by its format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from recipeplan.corpora.replies import without_emphasis
from recipeplan.corpora.sentences import split_sentences

_MARKERS = re.compile(
    r"""^(?:
        [-*+–—>]\s | \#+\s | [•·▪●◦]
        | step\s*\d+\s*(?:[.):–—-](?!\d)|$|\s(?!(?:is|can|may|should|will|and|to)\b))
        | \(?\d{1,2}(?:[.):](?!\d)|\s[–—-]\s(?!\d))
        | (?:instructions|directions|method|steps)\s*(?::|$)
        | \s
    )+""",
    re.IGNORECASE | re.VERBOSE,
)
_STAGE = "(?:general|(?:pre|post)-?processing|mixing|transferring|cooking|final)"
_LABEL = re.compile(  # a list's letter, or the stage that a system was told to write
    rf"(?:^|(?<=[.!?] ))(?:\(?[a-z]\) |[a-z]\. (?=[A-Z])|(?i:{_STAGE}: |[\[(]{_STAGE}[\])]:? ))+"
)
_INNER_NUMBER = re.compile(r"(?:^|\s)(?:step\s*)?\(?(\d{1,2})[.):]\s", re.IGNORECASE)
_LOOSE_SPACE = re.compile(r"(?<=\() | (?=[,.;:!?)](?:\W|$))")
_SCALE = re.compile(r"([°º] ?|\bdegrees? |\b\d{3} ?)([fc])\b")
# In lower case, the full stop of "350°f. add" would pass for an abbreviation's.
_AFTER_SCALE = re.compile(rf"{_SCALE.pattern}\. (?!(?:for|or|until|and|to|oven|about)\b)([a-z])")
_WORD = re.compile(r"[^\W\d_]{2,}")
_INNER_WORD = re.compile(rf"(?<=[\w,] ){_WORD.pattern}")


def alike(systems: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, list[list[str]]]:
    """Each system's recipes as plain sentences, one a step, with the same words in capitals."""
    plain = {
        name: [[sentence for step in steps for sentence in _sentences(step)] for steps in recipes]
        for name, recipes in systems.items()
    }
    names = {word.lower(): word for recipes in plain.values() for word in _names(recipes)}
    return {
        name: [[_finished(sentence, names) for sentence in recipe] for recipe in recipes]
        for name, recipes in plain.items()
    }


def _sentences(step: str) -> Iterator[str]:
    """Without numbers, bullets, Markdown or a tokeniser's spaces."""
    step = _LOOSE_SPACE.sub("", without_emphasis(step.lower() if step.isupper() else step))
    step = _LABEL.sub("", step)
    step = _AFTER_SCALE.sub(lambda found: found[0][:-1] + found[3].upper(), step)
    # A paragraph may count its steps. The reader of files takes off a first "1.".
    numbers = [int(number) for number in _INNER_NUMBER.findall(step)]
    counts_up = len(numbers) > 2 and numbers in (
        list(range(start, start + len(numbers))) for start in (1, 2)
    )
    for part in _INNER_NUMBER.split(step)[::2] if counts_up else [step]:
        for sentence in split_sentences(part):
            if sentence := _MARKERS.sub("", sentence):
                yield sentence


def _names(recipes: list[list[str]]) -> Iterator[str]:
    """The words that a system mostly writes with a capital inside a sentence, as "Parmesan"."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for word in _INNER_WORD.findall("\n".join(map("\n".join, recipes))):
        spellings[word.lower()][word] += 1
    usual = (counts.most_common(1)[0][0] for counts in spellings.values())
    return (word for word in usual if not word.islower())


def _finished(sentence: str, names: dict[str, str]) -> str:
    """Capitals are only added, so that a system that writes none does not stand out."""
    sentence = _WORD.sub(lambda word: names.get(word[0], word[0]), sentence)
    sentence = _SCALE.sub(lambda found: found[1] + found[2].upper(), sentence)
    sentence = re.sub(r"^\W*\w", lambda start: start[0].upper(), sentence)
    return sentence if re.search(r"""[.!?:;,…。]["'”’)]*$""", sentence) else f"{sentence}."
