"""Keeping the raters' answers with the key of their study."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from recipeplan.errors import RecipeplanError
from recipeplan.ratings.rater_files import read_rows, row_answers, write_answers
from recipeplan.ratings.raters import check_distinct, known_name
from recipeplan.ratings.study import KEY_SUFFIX, read_versioned
from recipeplan.runtime.files import write_json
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
    files: Sequence[str | Path],
    keys: Iterable[Path],
    folder: Path,
    replace: bool = False,
    distinct: bool = False,
) -> list[Ratings]:
    """Add the files' answers to those in ``folder``. If any row is wrong, nothing is stored.

    ``keys`` may hold other files. ``distinct`` says that raters who seem to be one are not.
    """
    rows = [(existing_file(file), *row) for file in files for row in read_rows(file)]
    if not rows:
        raise RecipeplanError(f"{files[0]}: there is no row under the header")
    keys = list(keys)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        studies: dict[str, tuple[Ratings, list[_Answer]]] = {}
        for file, place, row in rows:
            if (study := row["study"]) not in studies:
                studies[study] = stored_ratings(folder, study) or _find_key(study, keys, place), []
            ratings, given = studies[study]
            for question, value in row_answers(row, ratings, place).items():
                rater = known_name(row["rater"], ratings["answers"])
                ratings["answers"].setdefault(rater, {})
                given.append(_Answer(rater, row["item"], question, value, file, place))
        for ratings, given in studies.values():
            new = {one.rater: str(one.file) for one in given if not ratings["answers"][one.rater]}
            _add(_settled(given, replace), ratings, replace)
            if not distinct:
                check_distinct(ratings["answers"], new)
        for study, (ratings, _) in studies.items():
            write_json(folder / f"{study}.json", ratings)
    return [ratings for ratings, _ in studies.values()]


def _find_key(study: str, keys: list[Path], place: str) -> Ratings:
    problems = [f"no key was found for {study!r}; name its {KEY_SUFFIX} file with --key"]
    for path in keys if _STUDY.fullmatch(study) else ():
        try:
            if (key := read_versioned(path, "a key"))["study"] == study:
                return {**key, "answers": {}}
        except (RecipeplanError, OSError) as problem:
            problems.append(str(problem))
    raise RecipeplanError(f"{place}: {'. '.join(problems)}")


def _settled(given: list[_Answer], replace: bool) -> Iterable[_Answer]:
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
    return settled.values()


def _add(given: Iterable[_Answer], ratings: Ratings, replace: bool) -> None:
    for one in given:
        kept = ratings["answers"][one.rater].setdefault(one.item, {})
        if kept.get(one.question, one.value) != one.value and not replace:
            raise RecipeplanError(
                f"{one.place}: an earlier import has another answer by {one.rater} for {one.item}; "
                "pass --replace to take this one"
            )
        kept[one.question] = one.value


def remove_rater(name: str, folder: Path, study: str | None = None) -> list[tuple[Ratings, Path]]:
    """Each study that the rater has left, and the file that their answers were moved to."""
    paths = sorted(folder.glob("study-*.json"))
    if not (ids := [p.stem for p in paths if _STUDY.fullmatch(p.stem) and study in (None, p.stem)]):
        raise RecipeplanError(f"{folder} has no ratings" + (f" of {study!r}" if study else ""))
    with FileLock(folder / ".lock"):
        studies = {id_: ratings for id_ in ids if (ratings := stored_ratings(folder, id_))}
        removed = []
        for id_, ratings in studies.items():
            if (rater := known_name(name, ratings["answers"])) in ratings["answers"]:
                copies = (folder / "removed" / f"{id_}-{number}.csv" for number in count(1))
                copy = next(path for path in copies if not path.exists())
                copy.parent.mkdir(exist_ok=True)
                write_answers(copy, ratings, rater, ratings["answers"].pop(rater))
                write_json(folder / f"{id_}.json", ratings)
                removed.append((ratings, copy))
    if not removed:
        raters = sorted({repr(rater) for one in studies.values() for rater in one["answers"]})
        raise RecipeplanError(
            f"{folder} has no rater {name!r}; it has {', '.join(raters) or 'none'}"
        )
    return removed
