"""The papers' reported figures, and their claims as tests on our results."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from recipeplan.metrics.plans import plan_match
from recipeplan.metrics.scoring import METRICS
from recipeplan.metrics.statistics import NOT_AT_THIS_SCALE, Claim, Contrast, corrected
from recipeplan.runtime.files import Row, text_digest
from recipeplan.settings import DATA, TRANSLATORS
from recipeplan.store.results import BASELINES, PLAN_AWARE, Entry, Results

REPORTED: dict[str, Any] = tomllib.loads((DATA / "reported.toml").read_text(encoding="utf-8"))
TABLE_4_MODELS = TRANSLATORS[:5]
MODEL_NAMES = {
    "lstm": "LSTM",
    "cnn": "CNN",
    "transformer": "Transformer",
    "gpt2": "GPT-2",
    "bart": "BART",
    "bart_from_scratch": "BART from scratch",
}


OVERLAP = ("bleu", "rouge_1", "meteor", "bertscore")
COVERAGE = ("requirement_coverage", "essential_coverage")
EIGHT = ("bits_per_character", *OVERLAP, *COVERAGE, "kendall_tau")  # vocabularies differ
SIZED = ("bleu", "meteor", *COVERAGE)  # the others' figures may be by another definition
RECURRENT_AND_CONVOLUTIONAL, FROM_SCRATCH = TABLE_4_MODELS[:2], TABLE_4_MODELS[:3]
LEAST_USABLE = 0.2  # the share of a model's judged outputs that must not be absurd
FLAT = 0.01  # of the validation loss, in the last quarter of training
LABELLED_RECIPES = 100  # at the head of the test sample


def decoder_claim(
    results: Results,
    text: str,
    metric: str,
    name: str = PLAN_AWARE,
    rivals: Sequence[str] = BASELINES,
) -> Claim:
    """That one row of Liu et al.'s Table 4 beats its rivals."""
    paper, column = REPORTED["table_4"], metric.removesuffix("_released")
    label = METRICS[metric].full_label
    found = [
        Contrast(
            f"{label}, {name} minus {rival}",
            METRICS[metric].difference(results.scores(name), results.scores(rival)),
            lower=column == "extra",
            reported=paper[name][column] - paper[rival][column] if rival in paper else None,
            comparable=column != "plan_match",  # our tagger's verbs are our own
        )
        for rival in rivals
    ]
    return Claim(text, "4.3.3", found)


def liu_on_table_4(results: Results) -> list[Claim]:
    """Each metric is the one that made the paper's figure, where its code shows which."""
    return corrected(
        decoder_claim(results, f"Plan-aware decoding {does} than every baseline", metric)
        for does, metric in [
            ("follows the plan better", "plan_match"),
            ("has a higher BLEU", "bleu"),
            ("has a higher ROUGE-L", "rouge_l_released"),
        ]
    )


def blind_plan_matches(results: Results, row: str, table: str = "table_4") -> list[float]:
    """The first recipes' plan match by a judge's stages, or NaN where that very text has none."""
    stages = {one["text"]: one["stages"] for one in results.labels("stages.jsonl")}
    return [
        plan_match(stages[one["text"]], one["plan"]) if one["text"] in stages else math.nan
        for one in results.scores(row, table)[0][:LABELLED_RECIPES]
    ]


def judged_usable(results: Results, rows: Sequence[Row]) -> list[str | None]:
    """Sound, flawed or absurd for each output that a blind judge read, and None for the others.

    A row has its ``instructions``, or else their digest as its ``text``.
    """
    labels = {(one["id"], one["text"]): one["verdict"] for one in results.labels("usable.jsonl")}
    return [labels.get((r["id"], r.get("text") or text_digest(r["instructions"]))) for r in rows]


def late_gain(results: Results, entry: Entry) -> float:
    """The share by which the last quarter of a model's training lowered its validation loss."""
    curve = results.rows(f"translations/{entry.name}", "curve.jsonl")
    early = [point for point in curve if point["step"] <= 0.75 * curve[-1]["step"] + 1]
    before, after = (min(p["validation"] for p in some) for some in (early or curve, curve))
    return float(1 - after / before)


def has_flattened(results: Results, entry: Entry) -> bool:
    return late_gain(results, entry) < FLAT


def translator_claim(
    results: Results,
    text: str,
    models: Sequence[str],
    problem: str,
    metrics: Sequence[str],
    rivals: Sequence[str] = TABLE_4_MODELS,
) -> Claim:
    """That some of Geluykens et al.'s five models each beat their rivals on one problem."""
    if not {*models, *rivals} <= {*results.translators(problem)}:
        return Claim(text, "6", lacks=f"Not trained for {problem}")
    paper, found = REPORTED["geluykens"]["table_4"][problem], []
    rivals = [name for name in rivals if name not in models]
    scores = {name: [results.eight_metrics(Entry(name, problem))] for name in (*models, *rivals)}
    flattened = {name: has_flattened(results, Entry(name, problem)) for name in models}
    for model, rival, metric in product(models, rivals, map(METRICS.__getitem__, metrics)):
        figures = dict(zip(TABLE_4_MODELS, paper.get(metric.name, ()), strict=False))
        found.append(
            Contrast(
                f"{metric.label}, {MODEL_NAMES[model]} minus {MODEL_NAMES[rival]}",
                metric.difference(scores[model], scores[rival]),
                lower=metric.name == "bits_per_character",
                decimals=max(2, metric.decimals),
                reported=figures[model] - figures[rival] if figures else None,
                comparable=metric.name in SIZED,
                converged=flattened[model],
            )
        )
    return Claim(text, "6", found)


def beat_the_older(results: Results, problem: str) -> list[Claim]:
    """The paper's first claim, for the pretrained models and for the plain Transformer."""
    shares = usable_shares(results)
    found = []
    for start, models in [
        ("The pretrained GPT-2 and BART beat", ["gpt2", "bart"]),
        ("The Transformer beats", ["transformer"]),
    ]:
        text = f"{start} the LSTM and the CNN on all eight metrics ({problem})"
        claim = translator_claim(results, text, models, problem, EIGHT, RECURRENT_AND_CONVOLUTIONAL)
        if all(shares.get(model, 1) < LEAST_USABLE for model in FROM_SCRATCH):
            lacks = "The models that start from nothing write no usable recipes"
            claim = replace(claim, comparisons=(), lacks=lacks, untested=NOT_AT_THIS_SCALE)
        found.append(claim)
    return found


def geluykens_on_table_4(results: Results) -> list[Claim]:
    orders = "Given the title (P1), BART orders the steps best"
    covers = "Without the title (P2), BART uses the most ingredients"
    return corrected(
        [
            *beat_the_older(results, "P1"),
            translator_claim(results, orders, ["bart"], "P1", ["kendall_tau"]),
            translator_claim(results, covers, ["bart"], "P2", COVERAGE),
        ]
    )


def usable_shares(results: Results) -> dict[str, float]:
    """For each model whose outputs for P1 were judged, the share that are not absurd."""
    shares = {}
    for model in results.translators("P1"):
        judged = judged_usable(results, results.translations(Entry(model, "P1")))
        if said := list(filter(None, judged)):
            shares[model] = 1 - said.count("absurd") / len(said)
    return shares
