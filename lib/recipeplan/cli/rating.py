"""What ``recipeplan rate`` reads and prints."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from recipeplan.cli.options import add_schema, count, subcommand
from recipeplan.corpora.pairing import pair_records
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.locations import KEYS, RATINGS
from recipeplan.ratings.study import (
    DEFAULT_ITEMS,
    KEY_SUFFIX,
    PAIRS,
    Study,
    pair_study,
    read_versioned,
    stage_study,
)
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.text_files import existing_file

log = logging.getLogger(__name__)


def export(options: Namespace) -> None:
    check_positive(items=options.items)
    if bool(options.stages) == bool(options.a or options.b) or bool(options.a) != bool(options.b):
        raise RecipeplanError("give either --a and --b, or --stages")
    study = _stage_study(options) if options.stages else _pair_study(options)
    page = Path(options.out)
    key = Path(options.key or page.with_suffix(KEY_SUFFIX))
    if key.exists() and read_versioned(key, "a key")["study"] != study.id:
        raise RecipeplanError(
            f"{key} is another study's key, which its ratings need; choose another --out"
        )
    study.write(page, key)
    if (count := len(study.key["items"])) < options.items:
        log.warning("There are only %d items to rate", count)
    print(f"Send {page} to the raters, and keep {key} from them.")


def _pair_study(options: Namespace) -> Study:
    if Path(options.a).resolve() == Path(options.b).resolve():
        raise RecipeplanError("--a and --b are the same file")
    first, second = (list(read_records(file, ["instructions"])) for file in (options.a, options.b))
    pairs = pair_records(first, second)
    described = [a if a["ingredients"] else b for a, b in pairs]
    if options.references:
        references = list(read_records(options.references, ["title", "ingredients"]))
        found = {row["place"]: reference for reference, row in pair_records(references, first)}
        described = [found[a["place"]] for a, _ in pairs]
    for row, (a, b) in zip(described, pairs, strict=True):
        if not (row["title"] and row["ingredients"]):
            raise RecipeplanError(f"{row['place']}: no title or no ingredients; give --references")
        if not a["id"] and a["title"] and b["title"] and a["title"] != b["title"]:
            raise RecipeplanError(f"{b['place']}: {b['title']!r} is paired with {a['title']!r}")
    recipes = [Procedure.from_text(r["title"], r["ingredients"], id=r["id"]) for r in described]
    systems = {
        name: [pair[side]["instructions"] for pair in pairs]
        for side, name in enumerate([options.a, options.b])
    }
    return pair_study(recipes, systems, options.items, options.seed)


def _stage_study(options: Namespace) -> Study:
    steps = [
        (row["id"] or f"#{number}", step, text)
        for number, row in enumerate(read_records(options.stages, ["instructions"]), 1)
        for step, text in enumerate(row["instructions"])
    ]
    if not steps:
        raise RecipeplanError(f"{options.stages}: no instructions found")
    return stage_study(steps, open_schema(options.schema), options.items, options.seed)


def import_(options: Namespace) -> None:
    from recipeplan.ratings import analysis
    from recipeplan.ratings.importing import import_files

    folders = {KEYS, Path(), *(Path(file).parent for file in options.files)}
    nearby = [path for folder in folders for path in folder.glob(f"*{KEY_SUFFIX}")]
    keys, into = list(map(existing_file, options.key)) or nearby, Path(options.into or RATINGS)
    for ratings in import_files(options.files, keys, into, options.replace):
        counts = ", ".join(f"{rater} {len(items)}" for rater, items in ratings["answers"].items())
        print(f"{into / ratings['study']}.json: items rated: {counts or 'none'}")
        if ratings["mode"] != PAIRS:
            print(
                f"agreement: {_alpha(analysis.agreement(analysis.stage_labels(ratings).values()))}"
            )
            continue
        for aspect, judged in analysis.compare(ratings).items():
            test = judged.test
            print(
                f"{aspect}: {test.higher} items to {test.lower}, p = {test.p_value:.3f}; "
                f"agreement: {_alpha(judged.agreement)}"
            )
            for system, score in judged.scores.items():
                print(f"  {score.value:.2f} ({score.low:.2f} to {score.high:.2f})  {system}")


def _alpha(value: float | None) -> str:
    return "not defined" if value is None else f"Krippendorff's alpha {value:.2f}"


def add_rate(subcommands: Any) -> None:
    summary = "Run a blind human evaluation."
    actions = subcommands.add_parser("rate", help=summary, description=summary).add_subparsers(
        required=True, metavar="ACTION"
    )
    add = subcommand(actions, export, "Write a rating page that needs no server, and its key.")
    add("--a", metavar="FILE", help="one system's recipes")
    add("--b", metavar="FILE", help="the other's, paired by id, else by order")
    add("--references", metavar="FILE", help="titles and ingredients, if those files lack them")
    add(
        "--stages", metavar="FILE", help="recipes whose steps are labelled, in place of --a and --b"
    )
    add("--out", required=True, metavar="PAGE.html", help="where to write the page")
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
    add("--into", metavar="FOLDER", help="where ratings are kept (default: ratings/)")
    add("--replace", action="store_true", help="let an answer replace one imported before")
