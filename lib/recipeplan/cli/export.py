"""What ``recipeplan export`` reads and prints."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from recipeplan.cli.options import add_schema, subcommand
from recipeplan.errors import RecipeplanError


def export(options: Namespace) -> None:
    from recipeplan.experiments.exporting import export_run
    from recipeplan.experiments.run import Run, default_profile
    from recipeplan.experiments.training import data_card

    if not options.folder:
        raise RecipeplanError("name the folder to write to")
    profile = options.profile or default_profile(options.data)
    run = Run.open(profile, options.data, options.set, runs=options.runs, schema=options.schema)
    folder = Path(options.folder).expanduser()
    for name in export_run(run, folder):
        print(folder / name)
    print(f"The recipes are from: {data_card(run)['trained_on']}.")


def add_export(subcommands: Any) -> None:
    summary = "Write the splits and Table 4's outputs, to train and compare your own system."
    add = subcommand(subcommands, export, summary)
    add("folder", metavar="DIR", help="where to write them")
    add("--profile", default="", help="as make's PROFILE (default: small)")
    add("--data", default="", metavar="FILE", help="as make's DATA (default: the Cookbook)")
    add("--set", default="", metavar="SETTINGS", help="as make's SET, such as test_recipes=20")
    add("--runs", default="", metavar="FOLDER", help="the run store (default: runs/)")
    add_schema(add)
