"""The papers' reported figures, and their claims as tests on our results."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from recipeplan.experiments import cases, liu
from recipeplan.experiments.geluykens import Entry
from recipeplan.experiments.results import Results
from recipeplan.experiments.run import Run
from recipeplan.metrics.scoring import METRICS
from recipeplan.metrics.statistics import NOT_AT_THIS_SCALE, Claim, Contrast, corrected
from recipeplan.ratings.analysis import compare
from recipeplan.settings import DATA, TRANSLATORS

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
RECURRENT_AND_CONVOLUTIONAL, FROM_SCRATCH = TABLE_4_MODELS[:2], TABLE_4_MODELS[:3]
LEAST_USABLE = 0.2  # the share of a model's judged outputs that must not be absurd


def decoder_claim(
    results: Results,
    text: str,
    metric: str,
    name: str = liu.PLAN_AWARE,
    rivals: Sequence[str] = liu.BASELINES,
) -> Claim:
    """That one row of Liu et al.'s Table 4 beats its rivals."""
    paper, column = REPORTED["table_4"], metric.removesuffix("_released")
    label = METRICS[metric].full_label
    found = [
        Contrast(
            f"{label}, {name} minus {rival}",
            None
            if "NeuroLogic" in (name, rival)
            else METRICS[metric].difference(results.scores(name), results.scores(rival)),
            fair="NeuroLogic" not in (name, rival),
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


def liu_on_raters(run: Run, ratings: str | Path) -> Claim:
    answers = cases.answers(run, ratings)
    rivals = {page: rival for page, rival in cases.RIVALS.items() if rival != liu.ORACLE}
    found = [
        Contrast(f"{aspect.title()}, {liu.PLAN_AWARE} minus {rival}", judged.difference, decimals=2)
        for page, rival in (rivals.items() if rivals.keys() <= answers.keys() else ())
        for aspect, judged in compare(answers[page]).items()
    ]
    text = "People rate its recipes above beam search's and NeuroLogic's, on fluency and quality"
    return corrected([Claim(text, "4.3.3", found, lacks="Awaits raters")])[0]


def translator_claim(
    results: Results,
    text: str,
    models: Sequence[str],
    problem: str,
    metrics: Sequence[str],
    rivals: Sequence[str] = TABLE_4_MODELS,
) -> Claim:
    """That some of Geluykens et al.'s five models each beat their rivals on one problem."""
    if not results.has_translators(problem, *models, *rivals):
        return Claim(text, "6", lacks=f"Not trained for {problem}")
    if results.settings["gpt2.operations"]:
        return Claim(text, "6", lacks="The models were not trained for long enough")
    paper, found = REPORTED["geluykens"]["table_4"][problem], []
    rivals = [name for name in rivals if name not in models]
    for model, rival, metric in product(models, rivals, map(METRICS.__getitem__, metrics)):
        ours, theirs = ([results.eight_metrics(Entry(name, problem))] for name in (model, rival))
        figures = dict(zip(TABLE_4_MODELS, paper.get(metric.name, ()), strict=False))
        found.append(
            Contrast(
                f"{metric.label}, {MODEL_NAMES[model]} minus {MODEL_NAMES[rival]}",
                metric.difference(ours, theirs),
                lower=metric.name == "bits_per_character",
                decimals=max(2, metric.decimals),
                reported=figures[model] - figures[rival] if figures else None,
                comparable=metric.name in ("bleu", "meteor"),  # the rest are released otherwise
            )
        )
    return Claim(text, "6", found)


def geluykens_on_table_4(results: Results) -> list[Claim]:
    def beat_the_older(text: str, *models: str) -> Claim:
        text = f"{text} the LSTM and the CNN on all eight metrics (P1)"
        claim = translator_claim(results, text, models, "P1", EIGHT, RECURRENT_AND_CONVOLUTIONAL)
        shares = usable_shares(results)
        if all(shares.get(model, 1) < LEAST_USABLE for model in FROM_SCRATCH):
            lacks = "The models that start from nothing write no usable recipes"
            return replace(claim, comparisons=(), lacks=lacks, untested=NOT_AT_THIS_SCALE)
        return claim

    orders = "Given the title (P1), BART orders the steps best"
    covers = "Without the title (P2), BART uses the most ingredients"
    return corrected(
        [
            beat_the_older("The pretrained GPT-2 and BART beat", "gpt2", "bart"),
            beat_the_older("The Transformer beats", "transformer"),
            translator_claim(results, orders, ["bart"], "P1", ["kendall_tau"]),
            translator_claim(results, covers, ["bart"], "P2", COVERAGE),
        ]
    )


def usable_shares(results: Results) -> dict[str, float]:
    """For each model whose outputs for P1 were judged, the share that are not absurd."""
    judged = {model: results.verdicts(Entry(model, "P1")) for model in TABLE_4_MODELS}
    return {model: 1 - said.count("absurd") / len(said) for model, said in judged.items() if said}
