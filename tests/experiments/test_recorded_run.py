"""The recorded run is what today's code gives, and meets the project's targets."""

from itertools import combinations

import pytest

import recipeplan
from recipeplan import Procedure, shipped
from recipeplan.corpora.splits import title_key
from recipeplan.experiments import beyond, geluykens, geluykens_summaries, liu, summaries
from recipeplan.experiments.classifying import classified_stage
from recipeplan.experiments.data import corpus, ingredients_stage, liu_split, sample
from recipeplan.experiments.fluency import known_words, unknown_words
from recipeplan.experiments.labels import gold_instructions, silver_plans
from recipeplan.experiments.live import decode_again
from recipeplan.experiments.outputs import outputs, scores_stage
from recipeplan.experiments.pipeline import recorded_stages
from recipeplan.experiments.planning import load_planner, predicted_plans
from recipeplan.experiments.run import Run
from recipeplan.experiments.scaling import scaling_stage
from recipeplan.experiments.scorecard import geluykens as second_paper
from recipeplan.experiments.timing import benchmark_stage
from recipeplan.experiments.translating import PROBLEMS, Entry, translation_sample
from recipeplan.locations import RESULTS, ROOT, SHIPPED
from recipeplan.printed import PRINTED, TABLE_4_MODELS, printed_translation
from recipeplan.report.labels import MODEL_NAMES
from recipeplan.tagging.tagger import Tagger
from recipeplan.words import stems


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run.open(runs=tmp_path_factory.mktemp("runs"))


def test_it_holds_every_stage_and_nothing_else(run):
    found = set()
    for stage in recorded_stages(run):
        folder = run.store.find(stage)
        assert folder, f"{stage.name} is not recorded; run make record"
        found.add(folder)
    assert found == {*RESULTS.glob("*/*"), *SHIPPED.glob("*/*")}
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) <= 25_000_000


def test_no_title_is_in_two_splits(run):
    titles = [set(map(title_key, split["title"])) for split in corpus(run).values()]
    assert not any(a & b for a, b in combinations(titles, 2))


def test_the_tagger_gives_the_recorded_labels(run):
    recipes, recorded = liu_split(run, "test"), silver_plans(run, "test")
    plans = Tagger().plans(list(recipes["instructions"]))
    assert [run.schema.ids(plan) for plan in plans] == [recorded[id_] for id_ in recipes["id"]]


def test_the_planner_gives_the_recorded_plans(run):
    planner, recipes = load_planner(run), sample(run, "test")[:4]
    recorded = predicted_plans(run, "test")
    assert planner(recipes) == [recorded[r.id] for r in recipes]


@pytest.mark.parametrize("name", ["Top-k", "Beam", "NeuroLogic", liu.PLAN_AWARE, liu.ORACLE])
def test_recipes_decode_again_to_the_recorded_text(run, name):
    system = liu.table_4_systems(run)[name][-1]
    rows = outputs(run, system)
    shortest = sorted(range(len(rows)), key=lambda n: len(" ".join(rows[n]["instructions"])))
    chosen = shortest[10:12]  # short, to be quick, but not the very shortest
    assert decode_again(run, system, chosen) == [rows[n]["instructions"] for n in chosen]


def test_the_ingredient_list_and_the_scores_are_computed_again(run, tmp_path):
    (system,) = liu.table_4_systems(run)[liu.PLAN_AWARE]
    for stage, name in [
        (ingredients_stage(run), "names.json"),
        (scores_stage(run, system), "scores.jsonl"),
    ]:
        stage.build(tmp_path)
        assert (tmp_path / name).read_bytes() == (run.folder(stage) / name).read_bytes()


def test_the_parser_and_the_tagger_meet_their_targets(run):
    parser = summaries.parser_accuracy(run)
    assert parser.pop("Object").value >= 90
    assert all(score.value >= 95 for score in parser.values())
    assert len(gold_instructions(run)) == len(run.rows(classified_stage(run), "gold.jsonl")) == 300
    assert summaries.gold_accuracy(run)["Silver labels"]["Either label"].value >= 85


def test_the_classifier_agrees_with_the_silver_labels(run):
    assert summaries.prefix_agreement(run).value >= 90


def test_the_planner_varies_and_beats_the_best_fixed_plan(run):
    predicted, references = summaries.held_out_plans(run)
    fixed = [summaries.fixed_plans(run)["Best fixed plan"]] * len(references)
    ours, theirs = (summaries.planner_scores(plans, references) for plans in (predicted, fixed))
    assert len(set(map(tuple, predicted))) > len(predicted) / 4
    assert all(ours[name].value > theirs[name].value for name in summaries.NGRAM_NAMES.values())


def test_plan_aware_decoding_doubles_the_plan_match_of_beam_search(run):
    systems = liu.table_4_systems(run)
    guided, beam = (
        summaries.system_scores(run, systems[name]) for name in (liu.PLAN_AWARE, "Beam")
    )
    assert guided["plan_match"].value >= 2 * beam["plan_match"].value


def test_the_readme_repeats_the_recorded_and_the_printed_figures(run):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for name, paper in PRINTED["table_4"].items():
        ours = summaries.system_scores(run, liu.table_4_systems(run)[name])
        cells = [f"{ours[metric].value:.1f} ({paper[metric]})" for metric in ("bleu", "plan_match")]
        assert f"| {name} | {' | '.join(cells)} |" in readme
    strict = beyond.measures(run, beyond.systems(run)[beyond.STRICT])
    speedup = run.json(benchmark_stage(run, "speedup"), "benchmark.json")["speedup"]
    judged = beyond.verdicts(run, beyond.systems(run)[beyond.STRICT])
    for figure in (
        f"plan match {strict['plan_match'].value:.1f}",
        f"names {strict['coverage'].value:.1f}%",
        f"{speedup:.1f} times",
        f"{judged.count('absurd')} of {len(judged)}",
    ):
        assert figure in " ".join(readme.split())


@pytest.mark.parametrize("model", TABLE_4_MODELS)
def test_the_readme_repeats_each_translator_s_figures(run, model):
    cells = [MODEL_NAMES[model]]
    for problem in PROBLEMS:
        ours = geluykens_summaries.totals(run, Entry(model, problem))
        for metric in ("bleu", "requirement_coverage"):
            paper = printed_translation(model, problem, metric)
            cells.append(f"{ours[metric].value:.2f} ({paper:.2f})")
    assert f"| {' | '.join(cells)} |" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_scorecard_takes_neither_one_case_nor_an_unmoved_bleu_as_proof(run):
    lines = {line.item: line for line in second_paper.lines(run)}
    assert "too close" in lines["Table 5"].ours and lines["Table 5"].holds is None
    assert geluykens_summaries.shuffling_outputs(run, "bleu").p_value > 0.05
    assert lines["Figure 1"].holds is False


def test_a_million_recipes_are_read_in_two_gigabytes(run):
    reading = run.json(scaling_stage(run), "scaling.json")["rows"][0]
    assert reading["recipes"] == 1_000_000
    assert reading["peak_megabytes"] < 2000


def test_strict_decoding_meets_its_targets(run):
    systems = beyond.systems(run)
    strict, guided, references = (
        {metric: score.value for metric, score in beyond.measures(run, systems[name]).items()}
        for name in (beyond.STRICT, liu.PLAN_AWARE, liu.REFERENCES)
    )
    assert min(strict["plan_match"], strict["coverage"]) >= 90
    assert all(strict[metric] >= guided[metric] for metric in ("bleu", "rouge_l"))
    assert strict["perplexity"] <= references["perplexity"]
    assert list(beyond.flaws(run, systems[beyond.STRICT], set()).values())[:4] == [0] * 4
    assert beyond.blind_plan_match(run)[1] == 100


def test_a_made_up_word_stays_unknown_though_the_tagger_has_read_it(run):
    steps = ["Gradly salt the onions."]
    Tagger().stages(steps)
    assert unknown_words(sample(run, "test")[0], steps, known_words(run)) == {"gradly"}


def test_a_recipe_of_strict_decoding_decodes_again_to_the_recorded_text(run):
    system = beyond.systems(run)[beyond.STRICT]
    rows = [row["instructions"] for row in outputs(run, system)]
    shortest = min(range(len(rows)), key=lambda n: len(" ".join(rows[n])))
    assert decode_again(run, system, [shortest]) == [rows[shortest]]


def test_the_shipped_bart_s_titles_name_an_ingredient_and_no_word_twice():
    lists = [["leeks", "stock", "potatoes"], ["leeks", "stock"], ["water"]]
    titles = shipped.bart("P2").titles([Procedure.from_text("", one) for one in lists], 64)
    for said, listed in zip(map(stems, titles), lists, strict=True):
        assert len(said) == len(set(said))
        assert set(said) & set(stems(" ".join(listed)))


def test_each_translator_learnt_and_every_output_is_scored(run):
    for entry in geluykens.entries(run):
        curve = [p["validation"] for p in geluykens_summaries.training_facts(run, entry)["curve"]]
        assert curve[-1] < curve[0]
        assert geluykens_summaries.totals(run, entry)["meteor"].recipes >= 100


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_shipped_bart_writes_the_recorded_text(run, problem):
    rows = geluykens.written(run, Entry("bart", problem))
    shortest = min(range(len(rows)), key=lambda n: len(" ".join(rows[n]["instructions"])))
    recipe, row = translation_sample(run)[shortest], rows[shortest]
    again = recipeplan.generate(
        recipe.title if problem == "P1" else None,
        recipe.ingredients,
        model="bart",
        max_new_tokens=run.settings.translation_tokens,
    )
    assert (again.title, again.instructions) == (row["title"] or recipe.title, row["instructions"])
