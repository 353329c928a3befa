"""What ``recipeplan score`` reads and prints."""

import logging
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from recipeplan.api.functions import AS_WRITTEN, LIKELIHOODS, SENTENCES, Measured, Scoring, compared
from recipeplan.cli.commands import print_json, taken
from recipeplan.corpora.fields import Columns, normalise
from recipeplan.corpora.lines import cut_steps
from recipeplan.corpora.reading import as_procedure, pair_records, read_records, share_columns
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.scoring import METRICS, TITLE_METRICS, check_metrics
from recipeplan.metrics.statistics import Comparison, Score
from recipeplan.runtime.files import Row, read_json, user_path
from recipeplan.settings import INGREDIENTS
from recipeplan.store.results import Results

Comparisons = dict[str, dict[str, Comparison]]  # by file, and then by metric
_OTHER_PLANS = "other plans"  # the one way in which two files' signatures can differ

log = logging.getLogger(__name__)


def score(flags: Namespace) -> None:
    if flags.titles:
        check_metrics(metrics := flags.metrics or TITLE_METRICS, TITLE_METRICS)
        flags.metrics, flags.keep_steps = metrics, True
    scoring = taken(Scoring, flags)
    needs_ingredients = any(METRICS[n].applies or n in LIKELIHOODS for n in scoring.names)
    references, files = _paired(flags, needs_ingredients)
    ingredients = _known_ingredients(flags, references[0]["as_written"])

    def plan(own: Row, reference: Row) -> list[str]:
        row = own if own["plan"] else reference
        try:
            return scoring.stages.named(scoring.stages.ids(row["plan"]))
        except RecipeplanError as error:
            raise RecipeplanError(f"{row['place']}: {error}") from None

    planned = files if "plan_match" in scoring.names else {}
    plans = {file: list(map(plan, rows, references)) for file, rows in planned.items()}
    cut = AS_WRITTEN if scoring.keep_steps else _cut(references, files)
    steps = {file: [row["instructions"] for row in rows] for file, rows in files.items()}
    measured = scoring.measure(list(map(as_procedure, references)), steps, plans, cut, ingredients)
    for _, signatures in measured.values() if flags.titles else ():
        signatures.update({name: f"{own}|text:titles" for name, own in signatures.items()})
    if flags.per_recipe:
        _print_recipes(references, measured)
    elif flags.json:
        print_json(_as_json(compared(measured), flags.details))
    elif flags.latex:
        print(_as_latex(compared(measured), len(references)), end="")
    else:
        _print_table(compared(measured), len(references))


def _results_of(file: str) -> Results | None:
    """Those whose stored row it is."""
    outputs = user_path(file).resolve().parent
    is_stored = outputs.name == "outputs" and Results.is_at(outputs.parent)
    return Results(outputs.parent) if is_stored else None


def _predictions(file: str, field: str, columns: Columns, skip_bad: bool) -> list[Row]:
    """A stored row gets the plans that its table measures it against."""
    if field == "title" or not (results := _results_of(file)):
        return list(read_records(file, [field], columns, skip_bad, replies=True))
    outputs, scores = (results.rows(f"{kind}/{Path(file).stem}") for kind in ("outputs", "scores"))
    if field not in outputs[0]:
        log.warning("%s is left out: it only points into the corpus. `export` has its text", file)
        return []
    rows = (
        {"title": "", "ingredients": [], "plan": results.schema.named(own["plan"]), **output}
        for output, own in zip(outputs, scores, strict=True)
    )
    return [
        normalise(row, (), {}) | {"place": f"{file}, line {number}", "number": number}
        for number, row in enumerate(rows, 1)
    ]


def _known_ingredients(flags: Namespace, is_exported: bool) -> list[str]:
    """The list of the export or the results that the files come from, if any."""
    stored = filter(None, map(_results_of, flags.predictions))
    lists: list[list[str]] = [results.json("ingredients") for results in stored]
    if is_exported and (own := user_path(flags.references).parent / INGREDIENTS).is_file():
        lists.append(read_json(own))
    if any(other != lists[0] for other in lists):
        raise RecipeplanError("these files come from results on different corpora")
    return lists[0] if lists else []


def _paired(flags: Namespace, needs_ingredients: bool) -> tuple[list[Row], dict[str, list[Row]]]:
    """The references that every file has a prediction for, and each file's, in the same order."""
    field = "title" if flags.titles else "instructions"
    ours, *theirs = share_columns(flags.columns, [flags.references, *flags.predictions])
    required = [field, "ingredients"] if needs_ingredients else [field]
    references = list(read_records(flags.references, required, ours, flags.skip_bad))
    files: dict[str, dict[int, Row]] = {}
    for number, (file, columns) in enumerate(zip(flags.predictions, theirs, strict=True), 1):
        if not (predictions := _predictions(file, field, columns, flags.skip_bad)):
            continue
        pairs = pair_records(
            references,
            predictions,
            flags.skip_bad,
            check_titles=not (flags.titles or flags.ignore_titles),
            nouns=("reference", f"{file} prediction" if len(theirs) > 1 else "prediction"),
        )
        if field in ours and field in columns and all(a[field] == b[field] for a, b in pairs):
            message = "%s: the column %r is read as the references too, and so meets itself"
            log.warning(message, flags.references, ours[field])
        name = f"{file} ({number})" if file in files else file
        files[name] = {reference["number"]: prediction for reference, prediction in pairs}

    shared = [row for row in references if all(row["number"] in own for own in files.values())]
    if any(len(own) > len(shared) for own in files.values()):
        log.warning("Only the recipes that every file has are scored: %d", len(shared))
    if empty := [row for row in shared if not row[field]]:
        problem = f"{empty[0]['place']}: the reference has no {field}"
        if not flags.skip_bad:
            raise RecipeplanError(problem)
        log.warning("%s; skipped %d of %d pairs for that", problem, len(empty), len(shared))
        shared = [row for row in shared if row[field]]
    if not (shared and files):
        raise RecipeplanError(f"no recipe with {field} is in every file of predictions")
    rows = {file: [own[row["number"]] for row in shared] for file, own in files.items()}
    for own_rows in (shared, *rows.values()) if flags.titles else ():
        for row in own_rows:
            row["instructions"] = [row["title"]] if row["title"] else []
    return shared, rows


def _cut(references: list[Row], files: dict[str, list[Row]]) -> str:
    """Cuts steps into sentences, but for our own rows, as the book does. Says which it did."""
    predictions = [row for rows in files.values() for row in rows]
    for row in references + predictions:
        if not row["as_written"]:
            row["instructions"] = cut_steps(row["instructions"])
    kinds = {AS_WRITTEN if row["as_written"] else SENTENCES for row in predictions}
    return " and ".join(sorted(kinds))


def _print_recipes(references: list[Row], measured: dict[str, Measured]) -> None:
    for file, (rows, signatures) in measured.items():
        for reference, row in zip(references, rows, strict=True):
            values = {name: METRICS[name].per_recipe([[row]])[0] for name in signatures}
            recipe = {"file": file, "id": reference["id"], "title": reference["title"]}
            print_json(recipe | _without_nan(values))


def _without_nan(values: Row) -> Row:
    return {name: value if value == value else None for name, value in values.items()}


def _compares(found: Comparisons, file: str, metric: str) -> bool:
    """With the first file's figure."""
    return found[file][metric].score.signature == next(iter(found.values()))[metric].score.signature


def _as_json(found: Comparisons, details: bool) -> Row:
    def fields(file: str, metric: str) -> Any:
        one = found[file][metric]
        row, gap = _without_nan(asdict(one.score)), one.difference
        if len(found) == 1:
            return row if details else row["value"]
        row = row if details else {"value": row["value"]}
        row |= {"difference": gap and gap.value, "p_value": one.p_value}
        row |= {} if _compares(found, file, metric) else {"compares": False}
        ends = {"difference_low": gap and gap.low, "difference_high": gap and gap.high}
        return row | ends if details else row

    rows = {file: {name: fields(file, name) for name in own} for file, own in found.items()}
    return rows if len(rows) > 1 else rows.popitem()[1]


def _as_latex(found: Comparisons, count: int) -> str:
    """A figure that does not compare says so, and each signature follows in a comment."""
    from recipeplan.book.cells import as_latex, cell

    def value(file: str, metric: str) -> str:
        mark = "" if _compares(found, file, metric) else f", by {_OTHER_PLANS}"
        return _figure(metric, found[file][metric].score, count) + mark

    are_distinct = len({Path(file).stem for file in found}) == len(found)
    labels = {file: Path(file).stem if are_distinct else file for file in found}
    (first, *others), metrics = found, list(next(iter(found.values())))
    rows = [[labels[file], *(value(file, name) for name in metrics)] for file in found]
    rows += [
        [f"{labels[file]} minus {labels[first]}", *(_test(found, file, name) for name in metrics)]
        for file in others
    ]
    table = as_latex(
        ["System", *(METRICS[name].full_label for name in metrics)],
        [list(map(cell, row)) for row in rows],
        f"Scores on {count} recipes",
        "Figures in brackets are 95% intervals. Tests are paired, and uncorrected.",
    )
    comments = {
        f"% {name}{'' if _compares(found, file, name) else f' of {labels[file]!a}'}: "
        f"{' '.join(own[name].score.signature.split())}\n": None
        for name in metrics
        for file, own in found.items()
    }
    return table + "".join(comments)


def _print_table(found: Comparisons, count: int) -> None:
    first, width = next(iter(found)), max(map(len, found))
    tests = f" Each difference is from {first}, with a paired test." if len(found) > 1 else ""
    print(f"{count} recipes. Figures in brackets are 95% intervals.{tests}")
    for name, base in found[first].items():
        if not tests:
            print(f"{name:<30} {_figure(name, base.score, count):<24}  {base.score.signature}")
            continue
        print(f"{name}  {base.score.signature}")
        for file, own in found.items():
            test = "" if file == first else _test(found, file, name)
            value = _figure(name, own[name].score, count)
            print(f"  {file:<{width}}  {value:<24}  {test}".rstrip())


def _test(found: Comparisons, file: str, metric: str) -> str:
    one = found[file][metric]
    if not one.difference or one.p_value is None:
        return "no test" if _compares(found, file, metric) else f"does not compare: {_OTHER_PLANS}"
    p_value = f"p = {one.p_value:.3f}" if one.p_value >= 0.001 else "p < 0.001"
    return f"{_figure(metric, one.difference, 0, '+')}, {p_value}"


def _figure(metric: str, score: Score, count: int, sign: str = "") -> str:
    shape = f"{sign}z.{METRICS[metric].decimals}f"
    some = f" ({score.recipes} have a value)" if score.recipes < count else ""
    if score.value != score.value:
        return f"none{some}"
    return f"{score.value:{shape}} ({score.low:{shape}}, {score.high:{shape}}){some}"
