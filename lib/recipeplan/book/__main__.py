"""The entry point behind ``make book``, ``make pdf``, ``make reproduce`` and ``make verify``."""

import argparse
import logging
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from recipeplan.book import building, report
from recipeplan.book.cells import cell
from recipeplan.book.folder import REPORT, SITE, check_folder, replacing
from recipeplan.book.worker import launch
from recipeplan.corpora.reading import is_hub_id
from recipeplan.errors import RecipeplanError, run_command
from recipeplan.experiments import claims
from recipeplan.experiments.rating_pages import write_pages
from recipeplan.experiments.run import Run
from recipeplan.metrics.scoring import METRICS
from recipeplan.runtime.devices import release_memory
from recipeplan.runtime.files import existing_corpus, existing_file, user_path
from recipeplan.settings import KEYS, PROFILES, ROOT, SPEED_SETTINGS, parse_overrides
from recipeplan.store.results import MissingJob, Results

_VARIABLES = {
    "results": "a folder of results (default: results/study)",
    "profile": ", ".join(PROFILES),
    "data": "a corpus",
    "schema": "a file of stages and verbs",
    "set": 'other settings, such as "alpha=0.3"',
    "systems": "a folder of your predictions files",
    "only": "one chapter, such as classifier",
    "runs": "the run store (default: runs/)",
    "build": "where the book is built (default: build/)",
    "launch": "such as 'torchrun --nproc-per-node 8'",
    "force": "1 goes on though the run is very long or large",
}
_MAIN_METRICS = ("plan_match", "bleu", "rouge_l_released")

log = logging.getLogger("recipeplan.book")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m recipeplan.book", description=__doc__)
    parser.add_argument("action", choices=["book", "pdf", "reproduce", "verify"])
    for name, meaning in _VARIABLES.items():
        parser.add_argument(f"--{name}", default="", help=meaning)
    options = parser.parse_args(arguments)
    return run_command(lambda: _act(_resolved(options)), logging.INFO)


def _resolved(options: argparse.Namespace) -> argparse.Namespace:
    """With whole paths, the schema among the settings, and a chapter by its bare name."""
    options.build = options.build or ROOT / "build"
    if options.data and not is_hub_id(options.data):
        options.data = str(existing_corpus(options.data).resolve())
    if options.schema:
        options.set += f" schema={shlex.quote(str(existing_file(options.schema).resolve()))}"
    for name in ("results", "systems", "runs", "build"):
        if path := getattr(options, name):
            setattr(options, name, str(user_path(path).resolve()))
    options.only = options.only.removeprefix("chapters/").removesuffix(".md")
    if options.only and options.only not in (names := building.chapters(ROOT)):
        raise RecipeplanError(
            f"ONLY takes one chapter, not {options.only!r}; choose from {', '.join(names)}"
        )
    return options


def _act(options: argparse.Namespace) -> None:
    run = Run.open(options.profile, options.data, options.set, options.runs)
    if options.action == "verify":
        from recipeplan.experiments.verify import verify

        if not verify(_named_results(run, options), options.data, options.runs):
            sys.exit(1)
    elif options.action == "reproduce":
        results = _reproduce(run, options)
        _build(results, options)
        print(beside_ours(results))
        print(f"To show them again: make book RESULTS={shlex.quote(str(results.folder))}")
    else:
        _build(_named_results(run, options), options)


def _named_results(run: Run, options: argparse.Namespace) -> Results:
    """Those that RESULTS names, or those of the run that the variables describe, or else ours."""
    is_described = options.profile or parse_overrides(options.set).keys() - set(SPEED_SETTINGS)
    if options.results and is_described:
        raise RecipeplanError("RESULTS has its own settings, so it takes no PROFILE, SCHEMA or SET")
    if options.results or not (is_described or run.settings.profile != "study"):
        return Results(options.results)
    from recipeplan.experiments.pipeline import results_folder

    if not Results.is_at(results_folder(run)):
        raise RecipeplanError(
            f"{run.store.root} holds no finished run with these settings. `make reproduce` with "
            "the same variables makes it, or goes on with it. With none, you get our study"
        )
    return Results(results_folder(run))


def _reproduce(run: Run, options: argparse.Namespace) -> Results:
    from recipeplan.experiments.pipeline import preflight, reproduce

    if options.results:
        raise RecipeplanError("make reproduce writes its results in RUNS, and takes no RESULTS")
    check_folder(Path(options.build))
    if options.systems and not Path(options.systems).is_dir():
        raise RecipeplanError(f"{options.systems}: no such folder")
    preflight(run, options.force not in ("", "0"), options.only)
    if options.launch:
        release_memory()
        opened = {"profile": run.settings.profile, "data": options.data, "overrides": options.set}
        launch(options.launch, opened | {"runs": str(run.store.root)}, options.only)
    results = reproduce(run, options.only)
    log.info("The results are in %s", results.folder)
    return results


def _build(results: Results, options: argparse.Namespace) -> None:
    build, is_printed = Path(options.build), options.action == "pdf"
    parameters = {name: getattr(options, name) for name in ("data", "runs", "systems")}
    if is_printed:
        report.find_chromium()
    with replacing(build) as draft:
        if options.systems:  # a bad file is refused once, and the corpus is fetched here
            from recipeplan.experiments.own_systems import own_systems

            own_systems(results, options.systems, options.data, options.runs)
        notebooks = building.execute_book(ROOT, build, results, parameters, options.only)
        building.write_site(ROOT, notebooks, draft)
        write_pages(results, draft / SITE / "rate", build / KEYS.name, options.data, options.runs)
        if is_printed:
            report.print_report(report.report_html(ROOT, notebooks, results), draft / REPORT)
    page = f"chapters/{options.only}.html" if options.only else "index.html"
    print(f"The book is at {build / SITE / page}, and shows {results.folder}")
    if is_printed:
        print(f"The report is at {build / REPORT}")


def beside_ours(results: Results) -> str:
    """Table 4's tested figures and the main verdicts, as far as the results have them."""
    yours, ours = _main_findings(results), _main_findings(Results())
    rows = [("Your results", "Ours", "")]
    rows += [(text, ours.get(name, ""), name) for name, text in yours.items()]
    return "\n".join(f"{text:26}{our:26}{name}" for text, our, name in rows)


def _main_findings(results: Results) -> dict[str, str]:
    found = {}
    with suppress(MissingJob):
        for metric in map(METRICS.__getitem__, _MAIN_METRICS):
            for row in results.table():
                total = cell(metric.total(results.scores(row)))
                found[f"{metric.full_label}: {row}"] = total.with_interval
    for of_a_paper in (claims.liu_on_table_4, claims.geluykens_on_table_4):
        with suppress(MissingJob):
            found |= {claim.text: claim.verdict for claim in of_a_paper(results)}
    return found


if __name__ == "__main__":
    sys.exit(main())
