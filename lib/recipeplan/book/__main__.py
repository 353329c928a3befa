"""The entry point behind ``make book``, ``make reproduce`` and ``make record``."""

import argparse
import logging
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from recipeplan.corpora.hub import is_hub_id
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.run import Run, default_profile
from recipeplan.locations import KEYS, ROOT
from recipeplan.ratings.study import KEY_SUFFIX
from recipeplan.runtime.console import run_command
from recipeplan.runtime.devices import release_memory
from recipeplan.runtime.files import locked
from recipeplan.runtime.text_files import existing_file
from recipeplan.settings import PROFILES


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m recipeplan.book", description=__doc__)
    parser.add_argument("action", choices=["build", "reproduce", "record"])
    parser.add_argument("--profile", default="", help="smoke, small, paper or published")
    parser.add_argument("--data", default="", help="a corpus file")
    parser.add_argument("--schema", default="", help="a file of stages and verbs")
    parser.add_argument("--launch", default="", help="such as 'torchrun --nproc-per-node 8'")
    parser.add_argument("--set", default="", help='overrides, such as "alpha=0.3"')
    parser.add_argument("--runs", default="", help="the run store (default: runs/)")
    parser.add_argument("--build", default="", help="where the book is built (default: build/)")
    parser.add_argument(
        "--force", default="", help="1 goes on though the run is very long or large"
    )
    options = parser.parse_args(arguments)
    return run_command(lambda: _act(options), logging.INFO)


def _act(options: argparse.Namespace) -> None:
    from recipeplan.book.building import build_book
    from recipeplan.book.worker import launch
    from recipeplan.experiments.preflight import preflight
    from recipeplan.experiments.recording import record, reproduce
    from recipeplan.experiments.studies import studies

    data = options.data
    if data and not is_hub_id(data):
        data = str(existing_file(data).resolve())
    parameters = {
        "profile": options.profile or default_profile(data),
        "data": data,
        "overrides": _overrides(options),
        "recorded": options.action != "reproduce",
        "runs": str(Path(options.runs).resolve()) if options.runs else "",
    }
    run = Run.open(**parameters)
    if options.action == "record":
        if run.settings != PROFILES["small"]:
            raise RecipeplanError(
                "make record would replace the recorded run, so it takes only the small profile as "
                "it stands: no PROFILE, DATA, SCHEMA or SET. Use make reproduce for another run"
            )
        record(run)
        return
    if options.action == "reproduce":
        preflight(run, options.force not in ("", "0"))
        release_memory()
        if options.launch:
            launch(options.launch, parameters | {"runs": str(run.store.root)})
        reproduce(run)
    build = Path(options.build or ROOT / "build").resolve()
    with locked(build / "html"):
        html = build_book(ROOT, build, parameters)
        for name, study in studies(run).items():  # a key is named by its study, so none is lost
            key = build / KEYS.name / f"{study.id}{KEY_SUFFIX}"
            study.write(html / "rate" / f"{name}.html", key)
    print(f"The book is at {html / 'index.html'}")


def _overrides(options: argparse.Namespace) -> str:
    if not options.schema:
        return str(options.set)
    return f"{options.set} schema={shlex.quote(str(existing_file(options.schema).resolve()))}"


if __name__ == "__main__":
    sys.exit(main())
