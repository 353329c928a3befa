"""The steps in a chat model's reply, which is Markdown."""

import re
from collections.abc import Iterator
from contextlib import suppress

from markdown_it import MarkdownIt

from recipeplan.corpora.lines import BadRecord, unmarked

_BLOCKS = MarkdownIt("zero").enable(["list", "heading", "lheading", "hr", "blockquote"])
_INLINE = MarkdownIt("zero").enable(["emphasis", "backticks", "escape"])
_THOUGHTS = re.compile(r"(?s:\A.*</think>|<think>.*)|(?m:^```.*)")
_OTHER_PART = re.compile(
    r"(?i)(?:[\w'’]+ ){0,2}(?:ingredients?|equipment|notes?|tips?|variations?|nutrition\w*"
    r"|suggestions?|you(?: will|['’]ll)? need)\b[^.]{0,30}"
)
_STEPS_PART = re.compile(r"(?i)\b(?:instructions|directions|method|steps?|preparation|how to)\b")
_NUMBERED = re.compile(r"(?i)step ?\d+\b|\(?\d+[.)]")


def steps_of_reply(text: str) -> list[str]:
    """Its list of steps if it has one, and else its lines. Neither has numbers or emphasis.

    Thoughts, headings, remarks around the list, and ingredients and notes are left out.
    """
    lines = list(_kinds_of_line(_THOUGHTS.sub("", text)))
    for wanted in ("numbered", "bullet", "numbered, after another part", "prose"):
        if places := [place for place, (kind, _) in enumerate(lines) if kind == wanted]:
            span = lines[places[0] : places[-1] + 1]
            steps = [line for kind, line in span if kind == wanted or "another" not in kind]
            with suppress(BadRecord):  # twice, since a model may number a numbered step
                steps = unmarked(unmarked(steps, "instructions", {}), "instructions", {})
            return steps
    return []


def without_emphasis(text: str) -> str:
    """The star of "9*13" stays."""
    (parsed,) = _INLINE.parseInline(re.sub(r"(?<=\d)\*(?=\d)", r"\\*", text))
    return "".join(token.content for token in parsed.children or ())


def _kinds_of_line(text: str) -> Iterator[tuple[str, str]]:
    """Each line that is no heading, and its kind. An item of a list is one line."""
    part, kind, number = "", "prose", ""
    tokens = _BLOCKS.parse(text)
    for token, before in zip(tokens[1:], tokens, strict=False):
        if token.type == "list_item_open" and token.level == 1:
            kind = "numbered" if token.info else "bullet"
            number = token.info and f"{token.info}{token.markup} "
        elif token.type.endswith("list_close") and token.level == 0:
            kind, part = "prose", part and ", after another part"
        elif token.type == "inline":
            content = token.content if kind == "prose" else token.content.replace("\n", " ")
            for written in content.splitlines():
                line = without_emphasis(written.strip())
                is_bold = re.fullmatch(r"\*\*[^*]+(?<![.!])\*\*", written.strip())
                is_heading = before.type == "heading_open" or is_bold or line.endswith(":")
                if is_heading and _OTHER_PART.fullmatch(line):
                    part = ", in another part"
                elif is_heading and kind == "prose":
                    part = "" if _STEPS_PART.search(line) else part
                elif kind == "prose" and _NUMBERED.match(line):
                    yield f"numbered{part}", line
                elif kind == "prose" and part != ", in another part":
                    yield kind, line
                else:
                    yield kind + part, number + line
                number = ""
