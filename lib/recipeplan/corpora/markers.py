"""Taking a list's bullets and numbers off its lines, and leaving out what is no item of it."""

import re

from recipeplan.corpora.records import BadRecord, Omissions

_BULLET = re.compile(r"[-*–](?:\s+|$)|[•·▪●◦▢☐]\s*")
_NUMBER = re.compile(
    r"(?i:step)\s*#?(\d{1,3})(?:\s*[.):](?!\d)\s*|\s*[-–—]\s*(?!\s*\d)|\s+|$)"
    r"|\(?(\d{1,3})(?:\.?\)(?:\s+|$|(?=[^\W\d]))|\.(?:\s+|$|(?=[^\W\d]))|(?::| [-–]) (?=[A-Z])|$)"
)
_OUTLINE = re.compile(r"(?i:step )?(\d{1,2}(?:\.\d{1,2})+)([.):]?)(?:\s+|$)")  # as in "1.2. Stir."
_BOLD_NUMBER = re.compile(r"^\*\*((?i:step )?\d+[.):]?)\*\*")
_STEP_LABEL = re.compile(r"(?i:step)\s*#?\d+\s*(?:[:.)](?!\d)|$)")
_MARKED = (
    r"#{1,6} [^\d\s].{0,60}(?<![.!])|[-=]{2,} ?[^\W\d].{0,60}[-=]{2,}"
    r"|(?i:for the)(?: [^\W\d]+){1,3}|\[[^\W\d][^\[\]]{0,60}(?<![.!])\]"
)
_PURPOSE = "for|make the|to (?:make|prepare|cook|bake|assemble|finish|serve)"
_HEADINGS = {
    # "2 cups of either:" is an ingredient, and "Add:" or "Whisk these together:" is a step.
    "ingredients": re.compile(rf"{_MARKED}|[*_]*[^\W\d¼-¾⅐-⅞][^:]{{0,60}}:[*_]*"),
    "instructions": re.compile(
        rf"{_MARKED}|[*_]*(?i:(?:{_PURPOSE})(?: [\w&'’-]+){{0,5}}"
        r"|(?!(?:add|mix|combine|stir|beat|blend|cream|sift|whisk|melt|then|repeat):)[^\W\d]+)"
        r":[*_]*"
    ),
}
_ASIDES = {  # lines that are no item of their list, and what a message calls them
    "ingredients": (
        "equipment and serving notes",
        re.compile(
            r"(?i)\W*(?:(?:special )?equipment|glassware|accompaniments?|serving suggestions?"
            r"|ingredient info|notes?|test-kitchen tip)(?: if desired| needed)? ?:"
        ),
    ),
    "instructions": (
        "credits",
        re.compile(
            r"\W*(?:(?i:photo(?:graph)?s?|photography|styling|(?:this )?recipe)"
            r"(?i: is made available as a)? (?i:by|courtesy|copyright)\b"
            r"|(?i:(?:recipe )?(?:adapted|reprinted|excerpted) (?:from|by|with))\b"
            r"|(?i:copyright)\b|by [A-Z].*\d{4}\)\.?$)|©"
        ),
    ),
}


def has_marker(line: str) -> bool:
    return bool(_BULLET.match(line) or _NUMBER.match(line) or _is_outlined(line))


def unmarked(lines: list[str], field: str, omitted: Omissions) -> list[str]:
    lines = [_BOLD_NUMBER.sub(r"\1", line) if line[:2] == "**" else line for line in lines]
    lines = [item for line in lines for item in _without_bullets(line) if item]
    lines = _without_headings(_without_asides(lines, field, omitted), field, omitted)
    if field == "instructions":
        if len(lines) > 1 and all(map(str.isdecimal, lines)):
            raise BadRecord("the instructions are only numbers; name their column with --columns")
        lines = [step for line in lines for step in _run_on_steps(line)]
        lines = _without_outline(lines)
    marks = [_NUMBER.match(line) for line in lines]
    if field == "ingredients":
        marks = [mark if mark and mark.end() < len(mark.string) else None for mark in marks]
    if not (numbers := [int(mark[1] or mark[2]) for mark in marks if mark]):
        return lines
    # A number that counts nothing is content, as in "1. cup flour" or "Step 2 can wait."
    counts = numbers[0] <= 1 or len(numbers) > 1
    counts &= field == "instructions" or 2 * len(numbers) > len(lines)
    for index, mark in enumerate(marks):
        if mark and (_STEP_LABEL.match(mark.string) or (counts and int(mark[1] or mark[2]) < 100)):
            lines[index] = mark.string[mark.end() :]
    return _without_headings([line for line in lines if line], field, omitted)


def _without_bullets(line: str) -> list[str]:
    """The items of a line such as "- Boil." or "- Boil. - Drain."."""
    if not (mark := _BULLET.match(line)):
        return [line]
    return re.split(rf"(?<=[.!?]) {re.escape(line[0])} (?=[A-Z])", line[mark.end() :])


def _without_headings(lines: list[str], field: str, omitted: Omissions) -> list[str]:
    is_heading = _HEADINGS.get(field, _HEADINGS["instructions"]).fullmatch
    kept = [line for line in lines if not is_heading(line)]
    if 0 < len(kept) < len(lines):
        omitted.setdefault("headings", next(filter(is_heading, lines)))
    return kept or lines


def _without_asides(lines: list[str], field: str, omitted: Omissions) -> list[str]:
    if field not in _ASIDES:
        return lines
    kind, aside = _ASIDES[field]
    if example := next(filter(aside.match, lines), None):
        omitted.setdefault(kind, example)
    return [line for line in lines if not aside.match(line)]


def _is_outlined(line: str) -> bool:
    return bool((mark := _OUTLINE.match(line)) and mark[2])


def _without_outline(lines: list[str]) -> list[str]:
    """With no full stop after it, "1.2" is an amount unless such numbers count up from ".1"."""
    marks = [_OUTLINE.match(line) for line in lines]
    numbers = [tuple(map(int, mark[1].split("."))) for mark in marks if mark]
    counts = len(numbers) > 1 and numbers == sorted(set(numbers))
    counts &= all(last == 1 or (*rest, last - 1) in numbers for *rest, last in numbers)
    pairs = zip(lines, marks, strict=True)
    lines = [line[mark.end() :] if mark and (counts or mark[2]) else line for line, mark in pairs]
    return [line for line in lines if line]


def _run_on_steps(line: str) -> list[str]:
    """The steps of a line such as "1. Boil. 2. Drain."."""
    if _is_outlined(line):
        return re.split(r"(?<=\D[.!?]) (?=\d{1,2}(?:\.\d{1,2})+[.):] )", line)
    steps: list[str] = []
    if mark := _NUMBER.match(line):
        start, second = mark.end(), int(mark[1] or mark[2]) + 1
        while cut := re.search(
            rf"(?<=[.!?]) ?(?<!\d\.)(?=(?i:step )?\(?{second + len(steps)}[.):] )", line[start:]
        ):
            steps.append(line[: start + cut.start()])
            line, start = line[start + cut.end() :], 1
    return [*steps, line]
