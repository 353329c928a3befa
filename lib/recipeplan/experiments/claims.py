"""The papers' main claims, which the front page and the scorecard both show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from recipeplan.experiments import liu, studies
from recipeplan.experiments.geluykens import eight_metrics
from recipeplan.experiments.outputs import scores
from recipeplan.experiments.reported import MODEL_NAMES, REPORTED, TABLE_4_MODELS
from recipeplan.experiments.run import Run
from recipeplan.experiments.translating import PROBLEMS, Entry
from recipeplan.metrics.catalogue import METRICS
from recipeplan.metrics.verdicts import Claim, Comparison
from recipeplan.ratings.analysis import compare

OVERLAP = ("bleu", "rouge_1", "meteor", "bertscore")
COVERAGE = ("requirement_coverage", "essential_coverage")
EIGHT = ("bits_per_character", *OVERLAP, *COVERAGE, "kendall_tau")  # vocabularies differ


def decoder_claim(
    run: Run,
    text: str,
    metric: str,
    name: str = liu.PLAN_AWARE,
    rivals: Sequence[str] = liu.BASELINES,
    zero_shot: bool = False,
) -> Claim:
    """That one row of Liu et al.'s Table 4 beats its rivals."""
    rows, paper = liu.table_4_systems(run, zero_shot), REPORTED["table_4"]
    ours, *others = ([scores(run, system) for system in rows[row]] for row in (name, *rivals))
    found = [
        Comparison(rival, METRICS[metric].difference(ours, theirs), lower="extra" in metric)
        for rival, theirs in zip(rivals, others, strict=True)
    ]
    claim = Claim(text, "4.3.3", found)
    # The tagger's verbs are our own, so no reported plan match has our definition.
    if metric == "plan_match" or not claim.deciding or claim.deciding.rival not in paper:
        return claim
    a, b = (paper[row][metric.removesuffix("_released")] for row in (name, claim.deciding.rival))
    return replace(claim, reported=f"{a - b:+.1f}")


def liu_on_table_4(run: Run, zero_shot: bool = False) -> Iterator[Claim]:
    """Each metric is the one that made the paper's figure, where its code shows which."""
    for text, metric in [
        ("Plan-aware decoding follows the plan better than every baseline", "plan_match"),
        ("Plan-aware decoding has a higher BLEU than every baseline", "bleu"),
        ("Plan-aware decoding has a higher ROUGE-L than every baseline", "rouge_l_released"),
    ]:
        yield decoder_claim(run, text, metric, zero_shot=zero_shot)


def liu_on_raters(run: Run, ratings: str | Path) -> Claim:
    answers = studies.answers(run, ratings)
    rivals = {page: rival for page, rival in studies.RIVALS.items() if rival != liu.ORACLE}
    found = [
        Comparison(f"{rival}, on {aspect}", judged.difference, decimals=2)
        for page, rival in (rivals.items() if rivals.keys() <= answers.keys() else ())
        for aspect, judged in compare(answers[page]).items()
    ]
    text = "People rate its recipes above beam search's and NeuroLogic's, on fluency and quality"
    return Claim(text, "4.3.3", found, lacks="Awaits raters")


def translator_claim(
    run: Run, text: str, models: Sequence[str], problems: Sequence[str], metrics: Sequence[str]
) -> Claim:
    """That some of Geluykens et al.'s five models each beat all the rest."""
    is_run = set(TABLE_4_MODELS) <= set(run.settings.translators)
    rivals, found = [name for name in TABLE_4_MODELS if is_run and name not in models], []
    for model, rival, problem, metric in product(
        models, rivals, problems, map(METRICS.__getitem__, metrics)
    ):
        ours, theirs = ([eight_metrics(run, Entry(name, problem))] for name in (model, rival))
        pair = f"{MODEL_NAMES[model]} against " if len(models) > 1 else ""
        label = f"{pair}{MODEL_NAMES[rival]}, {problem}: {metric.label}"
        lower, decimals = metric.name == EIGHT[0], max(2, metric.decimals)
        found.append(Comparison(label, metric.difference(ours, theirs), lower, decimals))
    return Claim(text, "6", found, lacks="Not trained in this run")


def geluykens_on_table_4(run: Run) -> Iterator[Claim]:
    text = "The Transformer, GPT-2 and BART beat the LSTM and the CNN on all eight metrics"
    yield translator_claim(run, text, TABLE_4_MODELS[2:], PROBLEMS, EIGHT)
    text = "Given the title (P1), BART orders tasks best"
    yield translator_claim(run, text, ["bart"], ["P1"], ["kendall_tau"])
    text = "Without the title (P2), BART covers the most requirements"
    yield translator_claim(run, text, ["bart"], ["P2"], COVERAGE)
