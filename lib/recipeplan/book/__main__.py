"""The entry point behind ``make book``, ``make pdf``, ``make reproduce`` and ``make record``."""

import argparse
import logging
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recipeplan.corpora.reading import is_hub_id
from recipeplan.errors import RecipeplanError, run_command
from recipeplan.experiments.run import Run, default_profile
from recipeplan.ratings.study import KEY_SUFFIX
from recipeplan.runtime.devices import release_memory
from recipeplan.runtime.files import existing_corpus, existing_file, locked
from recipeplan.settings import KEYS, PROFILES, ROOT

_RATING_CHAPTER = "human-evaluation"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m recipeplan.book", description=__doc__)
    parser.add_argument("action", choices=["build", "reproduce", "record", "pdf"])
    parser.add_argument("--profile", default="", help=", ".join(PROFILES))
    parser.add_argument("--data", default="", help="a corpus file")
    parser.add_argument("--schema", default="", help="a file of stages and verbs")
    parser.add_argument("--launch", default="", help="such as 'torchrun --nproc-per-node 8'")
    parser.add_argument("--set", default="", help='overrides, such as "alpha=0.3"')
    parser.add_argument("--runs", default="", help="the run store (default: runs/)")
    parser.add_argument("--build", default="", help="where the book is built (default: build/)")
    parser.add_argument(
        "--force", default="", help="1 goes on though the run is very long or large"
    )
    parser.add_argument("--only", default="", help="one chapter, such as classifier")
    parser.add_argument("--systems", default="", help="a folder of your predictions files")
    options = parser.parse_args(arguments)
    return run_command(lambda: _act(options), logging.INFO)


def _act(options: argparse.Namespace) -> None:
    from recipeplan.book import report
    from recipeplan.experiments import pipeline
    from recipeplan.experiments.own_systems import own_systems

    if options.action == "pdf":
        report.find_chromium()  # before the book is built
    data, only = options.data, _chapter(options.only)
    if data and not is_hub_id(data):
        data = str(existing_corpus(data).resolve())
    parameters = {
        "profile": options.profile or default_profile(data),
        "data": data,
        "overrides": _overrides(options),
        "recorded": options.action != "reproduce",
        "runs": str(Path(options.runs).resolve()) if options.runs else "",
    }
    run = Run.open(**parameters)
    if options.action == "record":
        if run.settings != PROFILES["small"] or only or options.systems:
            raise RecipeplanError(
                "make record would replace the recorded run, so it takes only the small profile as "
                "it stands: no PROFILE, DATA, SCHEMA, SET, ONLY or SYSTEMS. Use make reproduce "
                "for another run"
            )
        pipeline.record(run)
        return
    systems = str(Path(options.systems).expanduser().resolve()) if options.systems else ""
    shown = parameters
    if record := run.store.record:  # the pages that need a corpus keep the small profile's run
        shown = {"runs": parameters["runs"], "record": str(record.folder)}
    pages_run = Run.open(runs=parameters["runs"]) if record else run
    own_systems(pages_run, systems)  # a bad file is refused now, and not hours in
    if options.action == "reproduce":
        _reproduce(run, options, parameters, only)
    build = Path(options.build or ROOT / "build").resolve()
    html = _build(pages_run, build, shown | {"systems": systems}, only)
    print(f"The book is at {html / (f'chapters/{only}.html' if only else 'index.html')}")
    if options.action == "pdf":
        print(f"The report is at {report.build_report(ROOT, build)}")


def _chapter(given: str) -> str:
    """The name of the chapter that ONLY names, with or without its folder and suffix."""
    from recipeplan.book.building import chapters

    names = [Path(page).name for page in chapters(ROOT)]
    name = given.removeprefix("chapters/").removesuffix(".md")
    if given and name not in names:
        raise RecipeplanError(
            f"ONLY takes one chapter, not {given!r}; choose from {', '.join(names)}"
        )
    return name


def _reproduce(
    run: Run, options: argparse.Namespace, parameters: dict[str, Any], only: str
) -> None:
    from recipeplan.book.worker import launch
    from recipeplan.experiments.pipeline import preflight, reproduce

    if only:  # preflight's downloads and estimates are for the whole run
        run.placement.torch_device(insist=True)
    else:
        preflight(run, options.force not in ("", "0"))
        release_memory()
    if options.launch:
        launch(options.launch, parameters | {"runs": str(run.store.root)}, only)
    reproduce(run, only)


def _build(run: Run, build: Path, parameters: dict[str, Any], only: str) -> Path:
    """The book and its rating pages. Those need Table 4, so another chapter keeps the last ones."""
    from recipeplan.book.building import build_book
    from recipeplan.experiments.cases import studies

    with locked(build / "html"):
        earlier = {page: page.read_bytes() for page in build.glob("html/rate/*.html")}
        html = build_book(ROOT, build, parameters, only or None)
        if only and only != _RATING_CHAPTER:
            for page, text in earlier.items():
                page.parent.mkdir(exist_ok=True)
                page.write_bytes(text)
            return html
        for name, study in studies(run).items():  # a key is named by its study, so none is lost
            key = build / KEYS.name / f"{study.id}{KEY_SUFFIX}"
            study.write(html / "rate" / f"{name}.html", key)
    return html


def _overrides(options: argparse.Namespace) -> str:
    if not options.schema:
        return str(options.set)
    return f"{options.set} schema={shlex.quote(str(existing_file(options.schema).resolve()))}"


if __name__ == "__main__":
    sys.exit(main())
