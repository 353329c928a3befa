"""The sentences about results that no cell makes: the README's, and each page's answer.

If one fails, the sentence is no longer true of the study. Change the page, and then its test.
"""

from statistics import fmean

import pytest

from recipeplan.experiments import claims, rating_pages
from recipeplan.experiments.claims import REPORTED
from recipeplan.metrics.faults import REPEATED
from recipeplan.metrics.plans import ngram_f1
from recipeplan.metrics.scoring import LENGTH_RATIO, METRICS
from recipeplan.metrics.statistics import (
    INCONCLUSIVE,
    REPRODUCED,
    RULED_OUT,
    SMALLER,
    corrected,
    mean_difference,
    share,
)
from recipeplan.ratings.analysis import compare
from recipeplan.settings import ROOT
from recipeplan.store.results import (
    ADAPTER,
    BASELINES,
    GREEDY,
    IN_PROMPT,
    ORACLE,
    PLAN_AWARE,
    PLAN_BEAM,
    REFERENCES,
    STRICT,
    Entry,
    Results,
)


@pytest.fixture(scope="module")
def study():
    return Results()


def says(chapter, words):
    text = (ROOT / "chapters" / f"{chapter}.md").read_text(encoding="utf-8")
    return words in " ".join(text.split())


def test_the_size_of_the_data(study):
    assert says("data", "about a seventeenth of the training recipes") and says(
        "data", "and ours 1,000"
    )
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


def on_front(words):
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    return says("overview", words) and words in readme


def wins(study, model, problem="P1"):
    """The metrics on which a translator beats both the LSTM and the CNN, by the corrected tests."""
    won = (REPRODUCED, SMALLER)
    both = claims.geluykens_on_table_4(study)[:2]
    both = both if problem == "P1" else corrected(claims.beat_the_older(study, problem))
    tests = [one for claim in both for one in claim.comparisons]
    own = [one for one in tests if f", {model} minus" in one.name]
    lost = {one.name.split(", ")[0] for one in own if one.verdict not in won}
    return {one.name.split(", ")[0] for one in own} - lost


def test_the_readme_repeats_the_verdicts_and_the_speed(study, tmp_path):
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    rated = rating_pages.liu_on_raters(study, tmp_path)
    for claim in [*claims.liu_on_table_4(study), rated, *claims.geluykens_on_table_4(study)]:
        assert f"| {claim.text} | {claim.verdict} |" in readme
    assert f"{study.json('benchmark-cpu')['speedup']:.1f} times" in readme
    card = study.json("benchmark")
    ours = card["decoders"]["ours"]
    assert f"{ours['recipes']:,} recipes in {ours['seconds']:.1f} seconds on an H200" in readme
    assert (
        "H200" in card["device"]
        and ours["seconds"] > 10
        and says("beyond", "on a GPU, and missed that")
    )
    assert on_front(f"{round(study.about['corpus']['recipes']['train'], -3):,} Allrecipes recipes")


def test_the_front_page_on_steering(study):
    assert on_front("follow that plan far more often, also by a model's blind labels")
    ours, *theirs = (claims.blind_plan_matches(study, row) for row in (PLAN_AWARE, *BASELINES))
    assert all(mean_difference(ours, one).low > 10 for one in theirs)
    assert on_front("the reported gain is ruled out") and on_front("recipes less fluent")
    assert claims.liu_on_table_4(study)[1].comparisons[1].verdict == RULED_OUT
    assert compare(rating_pages.judged_pairs(study, "Beam"))["fluency"].difference.high < 0
    assert on_front("In ROUGE-L, the sign depends on the definition")
    released = claims.liu_on_table_4(study)[2]
    assert released.verdict == INCONCLUSIVE and released.comparisons[1].difference.low > 0
    assert METRICS["rouge_l"].difference(study.scores(PLAN_AWARE), study.scores("Beam")).high < 0
    assert says("overview", "The oracle's plans do raise BLEU, with longer recipes")
    oracle, planned = (LENGTH_RATIO.total(study.scores(row)) for row in (ORACLE, PLAN_AWARE))
    assert oracle.value > planned.value
    assert METRICS["bleu"].difference(study.scores(ORACLE), study.scores("Beam")).low > 0


def test_the_sentences_on_the_translators(study):
    assert on_front("on seven of eight metrics, and a plain Transformer does on six")
    assert says("translation-results", "seven of the eight metrics, and the Transformer on six")
    assert (len(wins(study, "BART")), len(wins(study, "Transformer"))) == (7, 6)
    assert on_front("Without the title they win four and five")
    assert [len(wins(study, model, "P2")) for model in ("BART", "Transformer")] == [4, 5]
    assert on_front("GPT-2 writes shorter recipes than the LSTM, and ties or trails it in overlap")
    scores = {model: [study.eight_metrics(Entry(model, "P1"))] for model in study.translators("P1")}
    assert min(scores, key=lambda model: LENGTH_RATIO.total(scores[model]).value) == "gpt2"
    assert says("translation-results", "only in perplexity and in the ingredients")
    assert wins(study, "GPT-2") == {
        "Bits a character",
        "Requirement coverage",
        "Essential coverage",
    }
    assert says("translation-results", "No model had finished learning")
    assert not any(claims.has_flattened(study, Entry(m, "P1")) for m in study.translators("P1"))
    assert on_front("No translator had finished learning")


def test_a_ban_stops_most_loops(study):
    assert says("beyond", "A ban on repeated n-grams stops most loops")
    (banned,), (free,) = study.scores(PLAN_AWARE, "controls"), study.scores(PLAN_AWARE)
    loops = [sum(one["repeats"] for one in some[: len(banned)]) for some in (banned, free)]
    assert 2 * loops[0] < loops[1]


def test_the_verdicts_that_are_called_narrow(study):
    assert says("overview", "The last row is near its ceiling, and inconclusive by the definitions")
    rival = [study.eight_metrics(Entry("transformer", "P2"))]
    assert METRICS["essential_coverage"].total(rival).value > 90
    released = [f"{name}_released" for name in claims.COVERAGE]
    assert claims.translator_claim(study, "", ["bart"], "P2", released).verdict == INCONCLUSIVE


def test_the_sentences_on_our_two_decoders(study):
    rows = {name: study.scores(name) for name in (GREEDY, "Beam", PLAN_AWARE)}
    rows |= {name: study.scores(name, "rivals") for name in (ADAPTER, PLAN_BEAM)}

    def gap(metric, ours, theirs):
        return METRICS[metric].difference(rows[ours], rows[theirs])

    def repeats(ours, theirs):
        return mean_difference(*([one["repeats"] for one in rows[n][0]] for n in (ours, theirs)))

    def sound(name):
        return claims.judged_usable(study, rows[name][0][:100]).count("sound")

    assert on_front("follows it more often than a steered one, repeats itself less")
    blind = claims.blind_plan_matches(study, ADAPTER, "rivals")
    assert mean_difference(blind, claims.blind_plan_matches(study, PLAN_AWARE)).low > 0
    assert gap("plan_match", ADAPTER, PLAN_AWARE).low > 0 > repeats(ADAPTER, PLAN_AWARE).high
    assert on_front("It writes no better, and trails beam search in BLEU")
    assert sound(ADAPTER) <= sound(PLAN_AWARE)
    assert gap("bleu", ADAPTER, "Beam").high < 0 and gap("rouge_l", ADAPTER, "Beam").high < 0
    assert says("beyond", "Both miss the targets for ROUGE-L and for sound recipes")
    assert gap("plan_match", PLAN_BEAM, PLAN_AWARE).high < 0
    for name in (ADAPTER, PLAN_BEAM):
        assert repeats(name, GREEDY).value < 0 and gap("rouge_l", name, "Beam").value < 0
        assert sound(name) <= sound("Beam") < 2 * sound(PLAN_AWARE)
    assert says("beyond", "names fewer ingredients") and gap("coverage", ADAPTER, "Beam").high < 0
    assert says("beyond", "It beats beam search in BLEU, with longer recipes")
    assert LENGTH_RATIO.total(rows[PLAN_BEAM]).value > LENGTH_RATIO.total(rows["Beam"]).value
    cut = {name: sum(one["truncated"] for one in scores) for name, (scores,) in rows.items()}
    assert cut[PLAN_BEAM] > cut[GREEDY] and gap("bleu", PLAN_BEAM, "Beam").low > 0
    assert says("beyond", "more control than steering, by the tagger, and trails beam search")
    rows[STRICT] = study.scores(STRICT, "rivals")
    rows |= {name: [rows[name][0][: len(rows[STRICT][0])]] for name in (PLAN_AWARE, "Beam")}
    assert gap("plan_match", STRICT, PLAN_AWARE).low > 0 > gap("rouge_l", STRICT, "Beam").high


def test_the_prompt_with_a_plan_often_prints_its_stages(study):
    assert says("beyond", "often prints the stages' names")
    texts = (" ".join(one["instructions"]).lower() for one in study.outputs(IN_PROMPT, "zero_shot"))
    assert sum(any(f"{name}:" in text for name in study.schema.names) for text in texts) > 33
