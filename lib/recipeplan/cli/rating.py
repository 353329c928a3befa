"""What ``recipeplan rate`` reads and prints."""

import logging
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.ratings import analysis
from recipeplan.ratings import study as studies
from recipeplan.ratings.study import BY_MODEL, ITEMS_SUFFIX, KEY_SUFFIX, PAIRS
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.files import existing_file
from recipeplan.settings import KEYS, RATINGS

log = logging.getLogger(__name__)


def export(flags: Namespace) -> None:
    check_positive(items=flags.items)
    if bool(flags.stages) == bool(flags.a or flags.b) or bool(flags.a) != bool(flags.b):
        raise RecipeplanError("give either --a and --b, or --stages")
    files, sample = (flags.a, flags.b, flags.references), (flags.items, flags.seed)
    if flags.stages:
        study = studies.study_of_steps(flags.stages, open_schema(flags.schema), *sample)
    else:
        study = studies.study_of_systems(*files, *sample, check_titles=not flags.ignore_titles)
    if Path(flags.out).suffix == ITEMS_SUFFIX:
        study.key["study"] += BY_MODEL
    page, key = studies.destinations(study, flags.out, flags.key)
    study.write(page, key)
    if (count := len(study.key["items"])) < flags.items:
        log.warning("There are only %d items to rate", count)
    print(f"Send {page} to the raters, and keep {key} from them.")


def import_(flags: Namespace) -> None:
    keys, into = list(map(existing_file, flags.key)), Path(flags.into or RATINGS)
    for key in keys:  # one that is named must be a key, while one nearby may be anything
        studies.read_study(key)
    folders = {KEYS, Path(), *(Path(file).parent for file in flags.files)}
    keys = keys or sorted(path for folder in folders for path in folder.glob(f"*{KEY_SUFFIX}"))
    for ratings in analysis.import_files(flags.files, keys, into, flags.replace):
        _print_result(ratings, into)


def remove(flags: Namespace) -> None:
    folder = Path(flags.into or RATINGS)
    for ratings, copy in analysis.remove_rater(flags.rater, folder, flags.study):
        print(f"Moved the answers of {flags.rater} to {copy}. Importing it brings them back.")
        _print_result(ratings, folder)


def _print_result(ratings: dict[str, Any], folder: Path) -> None:
    counts = ", ".join(f"{rater} {len(items)}" for rater, items in ratings["answers"].items())
    print(f"{folder / ratings['study']}.json: items rated: {counts or 'none'}")
    if ratings["mode"] != PAIRS:
        print(f"agreement: {_alpha(analysis.agreement(analysis.stage_labels(ratings).values()))}")
        return
    for aspect, judged in analysis.compare(ratings).items():
        if all(math.isnan(score.value) for score in judged.scores.values()):
            print(f"{aspect}: no answers yet")
            continue
        test = judged.test
        print(
            f"{aspect}: {test.higher} item{'s' * (test.higher != 1)} to {test.lower}, "
            f"p = {test.p_value:.3f}; agreement: {_alpha(judged.agreement)}"
        )
        for system, score in judged.scores.items():
            mean = f"{score.value:.2f} ({score.low:.2f} to {score.high:.2f})"
            print(f"  {'no answers yet' if math.isnan(score.value) else mean:<19}  {system}")


def _alpha(value: float | None) -> str:
    return "not defined" if value is None else f"Krippendorff's alpha {value:.2f}"
