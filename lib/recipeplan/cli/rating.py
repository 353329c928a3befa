"""What ``recipeplan rate`` reads and prints."""

import logging
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from recipeplan.cli.options import add_schema, count, subcommand
from recipeplan.errors import RecipeplanError, check_positive, warn_of_idle
from recipeplan.ratings import study as studies
from recipeplan.ratings.study import BY_MODEL, DEFAULT_ITEMS, ITEMS_SUFFIX, KEY_SUFFIX, PAIRS
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.files import existing_file
from recipeplan.settings import KEYS, RATINGS

_FOLDER = {"metavar": "FOLDER", "help": "where ratings are kept (default: ratings/)"}

log = logging.getLogger(__name__)


def export(options: Namespace) -> None:
    check_positive(items=options.items)
    if bool(options.stages) == bool(options.a or options.b) or bool(options.a) != bool(options.b):
        raise RecipeplanError("give either --a and --b, or --stages")
    files, sample = (options.a, options.b, options.references), (options.items, options.seed)
    if options.stages:
        warn_of_idle(options.typed, dict.fromkeys(["references", "ignore_titles"], "with --stages"))
        study = studies.study_of_steps(options.stages, open_schema(options.schema), *sample)
    else:
        warn_of_idle(options.typed, {"schema": "without --stages"})
        study = studies.study_of_systems(*files, *sample, check_titles=not options.ignore_titles)
    if Path(options.out).suffix == ITEMS_SUFFIX:
        study.key["study"] += BY_MODEL
    page, key = studies.destinations(study, options.out, options.key)
    study.write(page, key)
    if (count := len(study.key["items"])) < options.items:
        log.warning("There are only %d items to rate", count)
    print(f"Send {page} to the raters, and keep {key} from them.")


def import_(options: Namespace) -> None:
    from recipeplan.ratings.analysis import import_files

    keys, into = list(map(existing_file, options.key)), Path(options.into or RATINGS)
    for key in keys:  # one that is named must be a key, while one nearby may be anything
        studies.read_study(key)
    folders = {KEYS, Path(), *(Path(file).parent for file in options.files)}
    keys = keys or sorted(path for folder in folders for path in folder.glob(f"*{KEY_SUFFIX}"))
    for ratings in import_files(options.files, keys, into, options.replace):
        _print_result(ratings, into)


def remove(options: Namespace) -> None:
    from recipeplan.ratings.analysis import remove_rater

    folder = Path(options.into or RATINGS)
    for ratings, copy in remove_rater(options.rater, folder, options.study):
        print(f"Moved the answers of {options.rater} to {copy}. Importing it brings them back.")
        _print_result(ratings, folder)


def _print_result(ratings: dict[str, Any], folder: Path) -> None:
    from recipeplan.ratings import analysis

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


def add_rate(subcommands: Any) -> None:
    summary = "Run a blind human evaluation."
    actions = subcommands.add_parser("rate", help=summary, description=summary).add_subparsers(
        required=True, metavar="ACTION"
    )
    add = subcommand(actions, export, "Write a rating page that needs no server, and its key.")
    add("--a", metavar="FILE", help="one system's recipes")
    add("--b", metavar="FILE", help="the other's, paired by id or order, and checked by title")
    add("--references", metavar="FILE", help="titles and ingredients, if those files lack them")
    add("--ignore-titles", action="store_true", help="the systems wrote titles of their own")
    add("--stages", metavar="FILE", help="recipes whose steps to label, in place of --a and --b")
    add("--out", required=True, metavar="PAGE.html", help="or ITEMS.jsonl, for a model judge")
    add("--key", metavar="FILE", help="where to write the key (default: PAGE.key.json)")
    add("--items", **count(DEFAULT_ITEMS, "pairs or steps to rate"))
    add("--seed", type=int, default=0, help="for the sample and the sides (default: %(default)s)")
    add_schema(add)

    add = subcommand(actions, import_, "Check and store raters' files, and print the result.")
    add("files", nargs="+", metavar="FILE", help="CSV files from a rating page")
    add(
        "--key",
        action="append",
        default=[],
        metavar="FILE",
        help="a study's key (default: keys nearby, and the book's)",
    )
    add("--into", **_FOLDER)
    add("--replace", action="store_true", help="let an answer replace an earlier one")

    add = subcommand(actions, remove, "Take a rater's answers out of the stored ratings.")
    add("rater", metavar="NAME", help="the rater, as import prints the name")
    add("--study", metavar="ID", help="only from this study (default: from all)")
    add("--from", "--into", dest="into", **_FOLDER)
