"""Keeping the raters' answers with the key of their study."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from recipeplan.errors import RecipeplanError
from recipeplan.ratings.rater_files import _NAMING, questions, read_rows, row_answers
from recipeplan.ratings.study import KEY_SUFFIX, read_versioned
from recipeplan.runtime.files import write_json, write_text
from recipeplan.runtime.text_files import existing_file

Ratings = dict[str, Any]  # a key, with `answers`: rater -> item -> question -> answer

_STUDY = re.compile(r"study-\w+")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Answer:
    rater: str
    item: str
    question: str
    value: Any
    file: Path
    place: str


def stored_ratings(folder: Path, study: str) -> Ratings | None:
    path = folder / f"{study}.json"
    if not (_STUDY.fullmatch(study) and path.exists()):
        return None
    return {"answers": {}} | read_versioned(path, "a file of imported ratings")


def import_files(
    files: Sequence[str | Path], keys: Sequence[Path], folder: Path, replace: bool = False
) -> list[Ratings]:
    """Add the files' answers to those in ``folder``. If any row is wrong, nothing is stored.

    ``keys`` may hold other files. Answers that ``replace`` overrules are kept in a copy.
    """
    rows = [(existing_file(file), *row) for file in files for row in read_rows(file)]
    if not rows:
        raise RecipeplanError(f"{files[0]}: there is no row under the header")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        studies: dict[str, tuple[Ratings, list[_Answer]]] = {}
        for file, place, row in rows:
            if (study := row["study"]) not in studies:
                studies[study] = stored_ratings(folder, study) or _find_key(study, keys, place), []
            ratings, given = studies[study]
            for question, value in row_answers(row, ratings, place).items():
                rater = _known_name(row["rater"], ratings)
                ratings["answers"].setdefault(rater, {})
                given.append(_Answer(rater, row["item"], question, value, file, place))
        settled = [(ratings, _settled(given, replace)) for ratings, given in studies.values()]
        for ratings, answers in settled:
            _add(answers, ratings, replace, folder)
        for study, (ratings, _) in studies.items():
            write_json(folder / f"{study}.json", ratings)
    return [ratings for ratings, _ in studies.values()]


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
            if (key := read_versioned(path, "a key"))["study"] == study:
                return {**key, "answers": {}}
        except (RecipeplanError, OSError) as problem:
            problems.append(str(problem))
    raise RecipeplanError(f"{place}: {'. '.join(problems)}")


def _settled(given: list[_Answer], replace: bool) -> list[_Answer]:
    """One answer to each question, from a rater's fullest file, and of two such from the newer."""
    sizes = Counter((one.rater, one.file) for one in given)
    rank = {(rater, file): (size, file.stat().st_mtime) for (rater, file), size in sizes.items()}
    settled: dict[tuple[str, str, str], _Answer] = {}
    for one in sorted(given, key=lambda one: rank[one.rater, one.file]):
        other = settled.get(asked := (one.rater, one.item, one.question), one)
        if other.value != one.value:
            clash = (
                f"{one.place}: {one.rater} has {one.question} {one.value} for {one.item}, "
                f"but {other.value} in {other.place}"
            )
            if other.file == one.file:
                raise RecipeplanError(f"{clash}; delete one of the rows")
            if not replace:
                raise RecipeplanError(
                    f"{clash}; pass --replace to take {one.value}, or give two people two names"
                )
            log.warning("%s; %s is taken", clash, one.value)
        settled[asked] = one
    return list(settled.values())


def _add(given: list[_Answer], ratings: Ratings, replace: bool, folder: Path) -> None:
    changed: Counter[str] = Counter()
    for one in given:
        kept = ratings["answers"][one.rater].setdefault(one.item, {})
        if kept.get(one.question, one.value) == one.value:
            continue
        if not replace:
            raise RecipeplanError(
                f"{one.place}: an earlier import has another answer by {one.rater} for {one.item}; "
                "give two people two names, or pass --replace to take this one"
            )
        changed[one.rater] += 1
    for rater, times in changed.items():
        copy = _set_aside(ratings, rater, folder)
        log.warning("Replaced %d of %s's answers. The earlier ones are in %s", times, rater, copy)
    for one in given:
        ratings["answers"][one.rater][one.item][one.question] = one.value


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
    paths = sorted(folder.glob("study-*.json"))
    if not (ids := [p.stem for p in paths if _STUDY.fullmatch(p.stem) and study in (None, p.stem)]):
        raise RecipeplanError(f"{folder} has no ratings" + (f" of {study!r}" if study else ""))
    with FileLock(folder / ".lock"):
        studies = {id_: ratings for id_ in ids if (ratings := stored_ratings(folder, id_))}
        removed = []
        for id_, ratings in studies.items():
            if (rater := _known_name(name, ratings)) in ratings["answers"]:
                copy = _set_aside(ratings, rater, folder)
                del ratings["answers"][rater]
                write_json(folder / f"{id_}.json", ratings)
                removed.append((ratings, copy))
    if not removed:
        raters = sorted({repr(rater) for one in studies.values() for rater in one["answers"]})
        raise RecipeplanError(
            f"{folder} has no rater {name!r}; it has {', '.join(raters) or 'none'}"
        )
    return removed
