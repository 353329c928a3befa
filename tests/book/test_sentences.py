"""The sentences about Liu et al.'s results that no cell makes: each page's opening answer.

If one fails, the sentence is no longer true of the study. Change the page, and then its test.
"""

from statistics import fmean

import pytest

from recipeplan.experiments.claims import REPORTED
from recipeplan.metrics.faults import REPEATED
from recipeplan.metrics.plans import ngram_f1
from recipeplan.metrics.scoring import METRICS
from recipeplan.metrics.statistics import mean_difference, share
from recipeplan.settings import ROOT
from recipeplan.store.results import BASELINES, PLAN_AWARE, REFERENCES, Results


@pytest.fixture(scope="module")
def study():
    return Results()


def says(chapter, words):
    text = (ROOT / "chapters" / f"{chapter}.md").read_text(encoding="utf-8")
    return words in " ".join(text.split())


def test_the_size_of_the_data(study):
    assert says("data", "about a seventeenth of the recipes") and says("data", "and ours 1,000")
    assert round(REPORTED["training_recipes"] / study.about["corpus"]["recipes"]["train"]) == 17
    assert len(study.scores(PLAN_AWARE)[0]) == 1000


def test_the_departures_in_training(study):
    s = study.settings
    assert says("data", "for three passes, or one for the classifier")
    assert (s.generator.epochs, s.planner.epochs, s.classifier.epochs) == (3, 3, 1)
    assert says("data", "GPT-2 and BART take two passes over each problem, and the others six")
    passes = [one.epochs for one in (s.gpt2, s.bart, s.lstm, s.cnn, s.transformer)]
    assert passes == [2, 2, 6, 6, 6]
    assert all(one.lora_rank for one in (s.generator, s.planner, s.classifier, s.gpt2, s.bart))
    assert says("data", "We take 0.5") and says("planner", "with four beams")
    assert (s.alpha, s.plan_beams, s.problems) == (0.5, 4, ("P1", "P2"))


def test_the_planner_beats_one_plan_for_all(study):
    assert says("planner", "better than the best single plan for all recipes")
    planned, references = study.plans("test")
    fixed = [study.json("reference_plans", "fixed.json")["Best fixed plan"]] * len(planned)
    assert mean_difference(*(list(map(ngram_f1, p, references)) for p in (planned, fixed))).low > 0


def test_the_lengths_of_plans(study):
    assert says("plan-lengths", "shorter on average, and most differ from their own reference")
    ours, theirs = (list(map(len, plans)) for plans in study.plans("test"))
    assert mean_difference(ours, theirs).high < 0
    assert fmean(a != b for a, b in zip(ours, theirs, strict=True)) > 0.5


def test_the_classifier_after_one_word_and_on_whole_steps(study):
    assert says("classifier", "usually gives the tagger's label after one word, and on whole steps")
    assert says("classifier", "about as accurate as the tagger that taught it")
    prefixes = (
        one
        for row in study.rows("classified", "prefixes.jsonl")
        for one in zip(row["words"], row["silver"], row["classifier"], strict=True)
    )
    assert fmean(silver == said for words, silver, said in prefixes if words == 1) > 2 / 3
    gold = study.rows("classified", "gold.jsonl")
    right = ([row[name] == row["gold"][0] for row in gold] for name in ("classifier", "silver"))
    assert abs(mean_difference(*right).value) < 0.03


def test_steering_follows_the_plan_and_gains_no_bleu_on_beam_search(study):
    def lead(metric, rival):
        return METRICS[metric].difference(study.scores(PLAN_AWARE), study.scores(rival))

    assert says("generation", "follow the plan far better than any baseline")
    assert all(lead("plan_match", rival).low > 10 for rival in BASELINES)
    assert says("generation", "by BLEU, its text is no closer to a person's than beam search's")
    assert lead("bleu", "Beam").low < 0 and lead("bleu", "Beam").value < 0.25


def test_both_decoders_repeat_far_more_than_people(study):
    def repeating(row):
        return share([REPEATED in one["faults"] for one in study.scores(row)[0]])

    assert says("case-studies", "both repeat a step far more often than people do")
    assert min(repeating("Beam").low, repeating(PLAN_AWARE).low) > 2 * repeating(REFERENCES).high
