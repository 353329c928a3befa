"""Importing raters' answers, and the scores, tests and agreement that they give."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock

from recipeplan.errors import RecipeplanError
from recipeplan.metrics.statistics import (
    Difference,
    Score,
    SignTest,
    mean_difference,
    mean_score,
    sign_test,
)
from recipeplan.ratings.study import KEY_SUFFIX, PAIRS, Ratings, read_study
from recipeplan.runtime.files import as_text, existing_file, open_bytes, write_json, write_text

_STUDY = re.compile(r"study-\w+")

log = logging.getLogger(__name__)


def stored_ratings(folder: Path) -> dict[str, Ratings]:
    """By study."""
    paths = sorted(folder.glob("study-*.json"))
    return {path.stem: read_study(path) for path in paths if _STUDY.fullmatch(path.stem)}


def import_files(
    files: Sequence[str | Path], keys: Sequence[Path], folder: Path, replace: bool = False
) -> list[Ratings]:
    """Add the files' answers to those in ``folder``. If any row is wrong, nothing is stored.

    ``keys`` may hold other files. With ``replace``, a file's answers overrule those of a file with
    fewer, and those that are stored, which are kept in a copy.
    """
    rows = [row for file in sorted(files, key=_precedence) for row in read_rows(file)]
    if not rows:
        raise RecipeplanError(f"{files[0]}: there is no row under the header")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        stored, studies = stored_ratings(folder), dict[str, Ratings]()
        replaced: Counter[tuple[str, str]] = Counter()
        for place, row in rows:
            if (study := row["study"]) not in studies:
                studies[study] = stored.get(study) or _find_key(study, keys, place)
            rater, item = _known_name(row["rater"], studies[study]), row["item"]
            for question, value in row_answers(row, studies[study], place).items():
                kept = studies[study]["answers"].setdefault(rater, {}).setdefault(item, {})
                if kept.get(question, value) != value:
                    if not replace:
                        raise RecipeplanError(
                            f"{place}: {rater} has {question} {value} for {item}, but earlier had "
                            f"{kept[question]}; give two people two names, or pass --replace"
                        )
                    replaced[study, rater] += 1
                kept[question] = value
        for (study, rater), times in replaced.items():
            log.warning("Replaced %d of %s's answers", times, rater)
            if (before := stored_ratings(folder).get(study)) and rater in before["answers"]:
                log.warning("Those that were stored are in %s", _set_aside(before, rater, folder))
        for study, ratings in studies.items():
            write_json(folder / f"{study}.json", ratings)
    return list(studies.values())


def _precedence(file: str | Path) -> tuple[int, float]:
    """The fuller of two files counts for more, and else the newer."""
    filled = sum(bool(cell) for _, row in read_rows(file) for cell in row.values())
    return filled, existing_file(file).stat().st_mtime


def _known_name(name: str, ratings: Ratings) -> str:
    """The rater's name as it was first written, whatever its letter case and spacing now."""

    def folded(text: str) -> list[str]:
        return unicodedata.normalize("NFKC", text).casefold().split()

    if name in ratings["answers"]:
        return name
    return next((rater for rater in ratings["answers"] if folded(rater) == folded(name)), name)


def _find_key(study: str, keys: Sequence[Path], place: str) -> Ratings:
    problems = [f"no key was found for {study!r}; name its {KEY_SUFFIX} file with --key"]
    for path in keys if _STUDY.fullmatch(study) else ():
        try:
            if (key := read_study(path))["study"] == study:
                return key | {"answers": {}}
        except (RecipeplanError, OSError) as problem:
            problems.append(str(problem))
    raise RecipeplanError(f"{place}: {'. '.join(problems)}")


def _set_aside(ratings: Ratings, rater: str, folder: Path) -> Path:
    """Copies a rater's answers to a new file like the page's, in which no cell is a formula."""
    names = (folder / "removed" / f"{ratings['study']}-{number}.csv" for number in count(1))
    path = next(name for name in names if not name.exists())
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow([*_NAMING, *questions(ratings)])
    for item, given in ratings["answers"][rater].items():
        cells = [ratings["study"], rater, item, *(given.get(q, "") for q in questions(ratings))]
        writer.writerow(re.sub(r"^(?=[=+\-@'])", "'", str(cell)) for cell in cells)
    path.parent.mkdir(exist_ok=True)
    write_text(path, "\ufeff" + stream.getvalue())
    return path


def remove_rater(name: str, folder: Path, study: str | None = None) -> list[tuple[Ratings, Path]]:
    """Each study that the rater has left, and the file that their answers were moved to."""
    if not (ids := [id_ for id_ in stored_ratings(folder) if study in (None, id_)]):
        raise RecipeplanError(f"{folder} has no ratings" + (f" of {study!r}" if study else ""))
    with FileLock(folder / ".lock"):
        studies, removed = stored_ratings(folder), []
        for ratings in map(studies.__getitem__, ids):
            if (rater := _known_name(name, ratings)) in ratings["answers"]:
                removed.append((ratings, _set_aside(ratings, rater, folder)))
                del ratings["answers"][rater]
                write_json(folder / f"{ratings['study']}.json", ratings)
    if not removed:
        raters = ", ".join(sorted({repr(one) for id_ in ids for one in studies[id_]["answers"]}))
        raise RecipeplanError(f"{folder} has no rater {name!r}; it has {raters or 'none'}")
    return removed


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
            ids = {name: row[name].lower() for name in ("study", "item")}
            yield f"{file}, row {number}", row | ids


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


@dataclass(frozen=True)
class Judged:
    """One aspect of a comparison. An item's raters are averaged first, and items are resampled."""

    scores: dict[str, Score]  # by system
    test: SignTest  # the first system against the second, over items
    difference: Difference | None  # likewise
    agreement: float | None  # Krippendorff's alpha


def compare(ratings: Ratings) -> dict[str, Judged]:
    fluency: dict[tuple[str, str], list[float]] = defaultdict(list)  # by item and system
    quality: dict[tuple[str, str], list[float]] = defaultdict(list)
    for answered in ratings["answers"].values():
        for item, answers in answered.items():
            for side in "ab":
                unit = item, ratings["items"][item][side]
                if f"fluency_{side}" in answers:
                    fluency[unit].append(answers[f"fluency_{side}"])
                if "quality" in answers:
                    quality[unit].append(float(answers["quality"] in (side, "both")))
    return {"fluency": _judged(fluency, ratings), "quality": _judged(quality, ratings)}


def _judged(units: dict[tuple[str, str], list[float]], ratings: Ratings) -> Judged:
    first, second = means = [
        {item: fmean(values) for (item, name), values in units.items() if name == system}
        for system in ratings["systems"]
    ]
    both = [[side[item] for item in first if item in second] for side in means]
    return Judged(
        {s: mean_score(list(m.values())) for s, m in zip(ratings["systems"], means, strict=True)},
        sign_test(*both),
        mean_difference(*both),
        agreement(units.values(), lambda a, b: (a - b) ** 2),
    )


def complete_items(ratings: Ratings, raters: int) -> int:
    """How many items had every question answered by at least so many raters."""
    asked = questions(ratings).keys()
    given = (pair for answered in ratings["answers"].values() for pair in answered.items())
    times = Counter(item for item, answers in given if answers.keys() >= asked)
    return sum(number >= raters for number in times.values())


def stage_labels(ratings: Ratings) -> dict[tuple[str, int], list[str]]:
    """Every rater's label, by recipe and step."""
    labels = defaultdict(list)
    for answered in ratings["answers"].values():
        for item, answers in answered.items():
            place = ratings["items"][item]
            labels[place["recipe"], place["step"]].append(answers["stage"])
    return dict(labels)


def majority(labels: Sequence[str]) -> str | None:
    """None if the raters tie."""
    (best, count), *others = Counter(labels).most_common()
    return None if others and others[0][1] == count else best


def agreement(
    units: Iterable[Sequence[Any]], distance: Callable[[Any, Any], float] = lambda a, b: a != b
) -> float | None:
    """Krippendorff's alpha. None without two raters on some unit, or if all answers are alike."""

    def disagreement(counts: Counter[Any]) -> float:
        pairs = sum(m * n * distance(a, b) for a, m in counts.items() for b, n in counts.items())
        return pairs / (counts.total() - 1)

    shared = [Counter(unit) for unit in units if len(unit) > 1]
    expected = disagreement(sum(shared, Counter())) if shared else 0
    return 1 - sum(map(disagreement, shared)) / expected if expected else None
