"""Cutting steps into sentences, the unit that Recipe1M+ calls an instruction."""

import re

_END = re.compile(r"""[.!?]+["'”’)]*(?:\s+|(?<=[a-z]{3}\.)(?=[A-Z][a-z]))""")
_NEVER_LAST = re.compile(r"\b(e\.g|i\.e|approx|vs|no|st|dr|mrs?|ca)\.$", re.IGNORECASE)
_UNIT = re.compile(
    r"\b(tbsp?|tbs|tsp|oz|lbs?|pkg|qt|pt|mins?|hrs?|secs?|in|etc|deg|ea|[cfgt])\.$", re.IGNORECASE
)


def split_sentences(text: str) -> list[str]:
    """Sentences in order. Abbreviations and full stops inside brackets do not end one."""
    sentences, start = [], 0
    for end in _END.finditer(text):
        sentence, rest = text[start : end.end()].strip(), text[end.end() :]
        in_brackets = sentence.count("(") > sentence.count(")") and ")" in rest
        abbreviated = _NEVER_LAST.search(sentence) or (
            _UNIT.search(sentence) and not rest[:1].isupper()
        )
        if not in_brackets and not abbreviated:
            sentences.append(sentence)
            start = end.end()
    return [sentence for sentence in (*sentences, text[start:].strip()) if sentence]
