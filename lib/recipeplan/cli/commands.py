"""What ``recipeplan convert`` and ``recipeplan runs`` read and print."""

from argparse import Namespace
from pathlib import Path

from recipeplan.cli.printing import print_json
from recipeplan.corpora.reading import WHOLE_RECIPE, read_records
from recipeplan.errors import RecipeplanError
from recipeplan.locations import RUNS
from recipeplan.store.inventory import inventory

_CONVERTED = ("id", *WHOLE_RECIPE, "partition", "plan")


def convert(options: Namespace) -> None:
    for row in read_records(options.file, WHOLE_RECIPE, options.columns, options.skip_bad):
        print_json({name: row[name] for name in _CONVERTED if row[name] or name in WHOLE_RECIPE})


def runs(options: Namespace) -> None:
    root = Path(options.folder or RUNS)
    if options.folder and not root.is_dir():
        raise RecipeplanError(f"{root}: no such folder")
    stored = list(inventory(root))
    for one in stored:
        if options.json:
            print_json(one._asdict())
        else:
            minutes = "" if one.seconds is None else f"{one.seconds / 60:.1f} min"
            print(
                f"{one.stage:<20} {one.key} {one.bytes / 1e6:10.2f} MB {minutes:>12}  {one.state}"
            )
    if not options.json:
        print(f"{len(stored)} jobs, {sum(one.bytes for one in stored) / 1e6:,.1f} MB, in {root}")
