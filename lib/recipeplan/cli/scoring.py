"""What ``recipeplan score`` reads and prints."""

import logging
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.cli.options import names, plan_of, print_json, procedure, warn_of_idle
from recipeplan.corpora.lines import cut_steps
from recipeplan.corpora.reading import Record, pair_records, read_records, share_columns
from recipeplan.errors import RecipeplanError
from recipeplan.runtime.files import user_path
from recipeplan.settings import INGREDIENTS

if TYPE_CHECKING:
    from recipeplan.metrics.statistics import Comparison, Score

Results = dict[str, dict[str, "Comparison"]]  # by file, and then by metric


log = logging.getLogger(__name__)


def score(options: Namespace) -> None:
    from recipeplan.api.functions import LIKELIHOODS, Scoring
    from recipeplan.metrics.scoring import METRICS, TITLE_METRICS, check_metrics

    metrics = None if options.metrics is None else names(options.metrics)
    if options.titles:
        check_metrics(metrics := list(TITLE_METRICS) if metrics is None else metrics, TITLE_METRICS)
    scoring = Scoring(
        metrics,
        options.model,
        options.bertscore_model,
        options.schema,
        options.keep_steps or options.titles,
        options.device,
        options.dtype,
    )
    needs_ingredients = any(METRICS[n].applies or n in LIKELIHOODS for n in scoring.names)
    references, files = _paired(options, needs_ingredients)
    own_list = user_path(options.references).parent / INGREDIENTS
    if references[0]["as_written"] and own_list.is_file():
        scoring.ingredients = own_list
    plans = {}
    if "plan_match" in scoring.names:
        plans = {file: [plan_of(r, scoring.stages) for r in rows] for file, rows in files.items()}
    for file, own in plans.items():
        if any(row["plan"] and not plan for row, plan in zip(references, own, strict=True)):
            message = "%s: a prediction with no plan is measured against the stages of its "
            log.warning(message + "reference's steps, and not the reference's plan field", file)
    idle = scoring.idle() | (
        {"latex": "with --json"} if options.json else {"details": "without --json"}
    )
    warn_of_idle(options, idle | ({"ignore_titles": "with --titles"} if options.titles else {}))

    cut = "" if scoring.keep_steps else _cut(references, files)
    steps = {file: [row["instructions"] for row in rows] for file, rows in files.items()}
    results = scoring.compare(list(map(procedure, references)), steps, plans, cut)
    for own_results in results.values() if options.titles else ():
        for name, one in own_results.items():
            signed = replace(one.score, signature=f"{one.score.signature}|text:titles")
            own_results[name] = replace(one, score=signed)
    if options.json:
        print_json(_as_json(results, options.details))
    elif options.latex:
        print(_as_latex(results, len(references)), end="")
    else:
        (_print_scores if len(results) == 1 else _print_tests)(results, len(references))


def _paired(
    options: Namespace, needs_ingredients: bool
) -> tuple[list[Record], dict[str, list[Record]]]:
    """The references that every file has a prediction for, and each file's, in the same order."""
    field = "title" if options.titles else "instructions"
    ours, *theirs = share_columns(options.columns, [options.references, *options.predictions])
    required = [field, "ingredients"] if needs_ingredients else [field]
    references = list(read_records(options.references, required, ours, options.skip_bad))
    files: dict[str, dict[int, Record]] = {}
    for number, (file, columns) in enumerate(zip(options.predictions, theirs, strict=True), 1):
        pairs = pair_records(
            references,
            list(read_records(file, [field], columns, options.skip_bad, replies=True)),
            options.skip_bad,
            check_titles=not (options.titles or options.ignore_titles),
            nouns=("reference", f"{file} prediction" if len(theirs) > 1 else "prediction"),
        )
        if field in ours and field in columns and all(a[field] == b[field] for a, b in pairs):
            message = "%s: the column %r is read as the references too, and so meets itself"
            log.warning(message, options.references, ours[field])
        name = f"{file} ({number})" if file in files else file
        files[name] = {reference["number"]: prediction for reference, prediction in pairs}

    shared = [row for row in references if all(row["number"] in own for own in files.values())]
    if any(len(own) > len(shared) for own in files.values()):
        log.warning("Only the recipes that every file has are scored: %d", len(shared))
    if empty := [row for row in shared if not row[field]]:
        problem = f"{empty[0]['place']}: the reference has no {field}"
        if not options.skip_bad:
            raise RecipeplanError(problem)
        log.warning("%s; skipped %d of %d pairs for that", problem, len(empty), len(shared))
        shared = [row for row in shared if row[field]]
    if not shared:
        raise RecipeplanError(f"no recipe with {field} is in every file of predictions")
    rows = {file: [own[row["number"]] for row in shared] for file, own in files.items()}
    for own_rows in (shared, *rows.values()) if options.titles else ():
        for row in own_rows:
            row["instructions"] = [row["title"]]
    return shared, rows


def _cut(references: list[Record], files: dict[str, list[Record]]) -> str:
    """Cuts steps into sentences, but for our own rows, as the book does. Says which it did."""
    predictions = [row for rows in files.values() for row in rows]
    for row in references + predictions:
        if not row["as_written"]:
            row["instructions"] = cut_steps(row["instructions"])
    kinds = {"as written" if row["as_written"] else "sentences" for row in predictions}
    return " and ".join(sorted(kinds))


def _as_latex(results: Results, count: int) -> str:
    from recipeplan.book.cells import as_latex, cell
    from recipeplan.metrics.scoring import METRICS

    metrics = [METRICS[name] for name in next(iter(results.values()))]
    head = ["System", *(metric.full_label for metric in metrics)]
    rows = []
    for file, own in results.items():
        rows.append(
            [cell(Path(file).stem), *(cell(own[m.name].score, m.decimals) for m in metrics)]
        )
    source = "Figures in brackets are 95% bootstrap intervals."
    return as_latex(head, rows, f"Scores on {count} recipes", source)


def _as_json(results: Results, details: bool) -> dict[str, Any]:
    def fields(one: "Comparison") -> Any:
        row = {key: value if value == value else None for key, value in asdict(one.score).items()}
        if len(results) == 1:
            return row if details else row["value"]
        gap = one.difference
        row |= {"difference": gap and gap.value, "p_value": one.p_value}
        if not details:
            return {key: row[key] for key in ("value", "difference", "p_value")}
        return row | {"difference_low": gap and gap.low, "difference_high": gap and gap.high}

    found = {file: {name: fields(own[name]) for name in own} for file, own in results.items()}
    return found if len(found) > 1 else found.popitem()[1]


def _print_scores(results: Results, count: int) -> None:
    print(f"{'metric':<30} {'value':>8}  95% interval, {count} recipes")
    for name, one in next(iter(results.values())).items():
        print(f"{name:<30} {_numbers(name, one.score, count):<28}  {one.score.signature}")


def _print_tests(results: Results, count: int) -> None:
    first, width = next(iter(results)), max(map(len, results))
    print(f"{count} recipes. Each difference is from {first}, with a paired test.")
    print(
        f"\n  {'':<{width}} {'value':>8}  {'95% interval':<17} difference  {'95% interval':<18}  p"
    )
    for name, base in results[first].items():
        print(f"{name}  {base.score.signature}")
        for file, own in results.items():
            one, test = own[name], ""
            if one.difference and one.p_value is not None:
                p_value = f"{one.p_value:.3f}" if one.p_value >= 0.001 else "< 0.001"
                test = f"{_numbers(name, one.difference, 0, '+'):<28}  {p_value}"
            elif one.score.signature != base.score.signature:
                test = f"no test: {one.score.signature}"
            print(f"  {file:<{width}} {_numbers(name, one.score, count):<28}  {test}".rstrip())


def _numbers(metric: str, score: "Score", count: int, sign: str = "") -> str:
    from recipeplan.metrics.scoring import METRICS

    shape = f"{sign}z.{METRICS[metric].decimals}f"
    some = f" ({score.recipes} have a value)" if score.recipes < count else ""
    if score.value != score.value:
        return f"{'none':>8}{some}"
    return f"{format(score.value, shape):>8}  {score.low:{shape}} to {score.high:{shape}}{some}"
