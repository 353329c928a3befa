"""Reading the raters' files, and keeping their answers with the key of their study."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from recipeplan.errors import RecipeplanError
from recipeplan.ratings.study import KEY_SUFFIX, PAIRS, read_versioned
from recipeplan.runtime.files import write_json
from recipeplan.runtime.text_files import as_text, open_bytes

Ratings = dict[str, Any]  # a key, with `answers`: rater -> item -> question -> answer

QUALITIES = ("a", "b", "both", "neither")
_NAMING = ("study", "rater", "item")


def stored_ratings(folder: Path, study: str) -> Ratings | None:
    path = folder / f"{study}.json"
    return read_versioned(path, "a file of imported ratings") if path.exists() else None


def import_files(
    files: Sequence[str | Path], keys: Iterable[Path], folder: Path, replace: bool = False
) -> list[Ratings]:
    """Add the files' answers to those in ``folder``. If any row is wrong, nothing is stored."""
    known = {key["study"]: key for key in (read_versioned(path, "a key") for path in keys)}
    rows = [row for file in files for row in _rows(file)]
    if not rows:
        raise RecipeplanError(f"{files[0]}: there is no row under the header")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        studies: dict[str, Ratings] = {}
        seen: dict[tuple[str, ...], str] = {}
        for place, row in rows:
            study, rater, item = identity = tuple(row[name] for name in _NAMING)
            if study not in studies:
                studies[study] = _open_study(study, known, folder, place)
            ratings = studies[study]
            if item not in ratings["items"]:
                raise RecipeplanError(f"{place}: {item!r} is not an item of {study}")
            if not (answers := _answers(row, ratings, place)):
                continue
            if identity in seen:
                raise RecipeplanError(
                    f"{place}: {rater} has rated {item} already, in {seen[identity]}"
                )
            seen[identity] = place
            kept = ratings["answers"].setdefault(rater, {}).setdefault(item, {})
            if not replace and any(kept.get(q, answer) != answer for q, answer in answers.items()):
                raise RecipeplanError(
                    f"{place}: an earlier import has another answer by {rater} for {item}; "
                    "pass --replace to take this one"
                )
            kept.update(answers)
        for study, ratings in studies.items():
            write_json(folder / f"{study}.json", ratings)
    return list(studies.values())


def _open_study(study: str, known: dict[str, Ratings], folder: Path, place: str) -> Ratings:
    stored = stored_ratings(folder, study) if re.fullmatch(r"study-\w+", study) else None
    if not stored and study not in known:
        raise RecipeplanError(
            f"{place}: no key was found for {study!r}; name its {KEY_SUFFIX} file with --key"
        )
    return stored or {**known[study], "answers": {}}


def _answers(row: dict[str, str], key: Ratings, place: str) -> dict[str, Any]:
    """Those that the row holds: a rater may have stopped halfway through an item."""
    scale = {str(score): score for score in range(1, 6)}
    allowed: dict[str, dict[str, Any]]
    if key["mode"] == PAIRS:
        allowed = {"fluency_a": scale, "fluency_b": scale, "quality": {q: q for q in QUALITIES}}
    else:
        allowed = {"stage": {stage.lower(): stage for stage in key["stages"]}}
    answers = {}
    for question, choices in allowed.items():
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


def _rows(file: str | Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row under the header with its place, counted as a spreadsheet counts."""
    with as_text(open_bytes(file), file) as stream:
        text = stream.read()
    for delimiter in "" if "\0" in text else ",;\t":
        try:
            table = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise RecipeplanError(f"{file}: not valid CSV: {error}") from error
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
