"""A rater's CSV file, as the page wrote it or as a spreadsheet saved it again."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.ratings.study import PAIRS
from recipeplan.runtime.text_files import as_text, open_bytes

QUALITIES = ("a", "b", "both", "neither")
_NAMING = ("study", "rater", "item")
_DELIMITERS = ",;\t"


def questions(key: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each question's answers, by their text in lower case."""
    if key["mode"] != PAIRS:
        return {"stage": {stage.lower(): stage for stage in key["stages"]}}
    scale = {str(score): score for score in range(1, 6)}
    return {"fluency_a": scale, "fluency_b": scale, "quality": {q: q for q in QUALITIES}}


def row_answers(row: dict[str, str], key: dict[str, Any], place: str) -> dict[str, Any]:
    """Those that the row holds: a rater may have stopped halfway through an item."""
    if row["item"] not in key["items"]:
        raise RecipeplanError(f"{place}: {row['item']!r} is not an item of {key['study']}")
    answers = {}
    for question, choices in questions(key).items():
        if question not in row:
            raise RecipeplanError(f"{place}: there is no {question} column")
        if given := re.sub(r"(?<=\d)[.,]0+$", "", row[question].lower()):
            if given not in choices:
                raise RecipeplanError(
                    f"{place}: {question} is {row[question][:40]!r}; "
                    f"it must be one of {', '.join(choices)}"
                )
            answers[question] = choices[given]
    return answers


def read_rows(file: str | Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row under the header with its place, counted as a spreadsheet counts."""
    for table in _tables(file):
        names = [[re.sub(r"[\s-]+", "_", name.strip().lower()) for name in row] for row in table]
        start = next((n for n, row in enumerate(names) if set(_NAMING) <= set(row)), None)
        if start is not None:
            break
    else:
        raise RecipeplanError(
            f"{file}: not a rater's CSV file, with the columns {', '.join(_NAMING)}"
        )
    header = names[start]
    for number, cells in enumerate(table[start + 1 :], start + 2):
        cells += [""] * (len(header) - len(cells))
        row = {
            name: cell.strip().removeprefix("'") for name, cell in zip(header, cells, strict=False)
        }
        if any(row.values()) and names[number - 1] != header:
            if not row["rater"]:
                raise RecipeplanError(f"{file}, row {number}: the rater has no name")
            yield (
                f"{file}, row {number}",
                row | {name: row[name].lower() for name in ("study", "item")},
            )


def _tables(file: str | Path) -> Iterator[list[list[str]]]:
    """The ways to read the file's cells."""
    try:
        with as_text(open_bytes(file), file) as stream:
            text = stream.read()
        for delimiter in "" if "\0" in text else _DELIMITERS:
            table = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
            yield table
            # A spreadsheet that expects another delimiter saves each row as one cell.
            if not any(any(row[1:]) for row in table):
                yield [next(csv.reader(["".join(row).rstrip(";\t")])) for row in table]
    except (csv.Error, EOFError, UnicodeError) as error:
        raise RecipeplanError(f"{file}: not valid CSV: {error}") from error
