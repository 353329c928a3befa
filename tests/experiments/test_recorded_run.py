"""The recorded run is what today's code gives, and the README repeats it truly."""

import os
from itertools import combinations
from statistics import fmean

import pytest

import recipeplan
from recipeplan import Procedure, Requirement, shipped
from recipeplan.corpora.corpus import title_key
from recipeplan.experiments import claims, liu
from recipeplan.experiments.data import (
    corpus,
    gold_instructions,
    gold_requirements,
    ingredients_job,
    liu_split,
    near_copies_job,
    sample,
    silver_plans,
)
from recipeplan.experiments.geluykens import Entry, translation_sample
from recipeplan.experiments.outputs import decode_again, evaluators, outputs, scores_job
from recipeplan.experiments.pipeline import all_jobs, benchmark_job
from recipeplan.experiments.planning import classified_job, load_planner, predicted_plans
from recipeplan.experiments.results import Results
from recipeplan.experiments.run import Run
from recipeplan.metrics.scoring import Pair, score_recipes
from recipeplan.recipes.tagger import Tagger
from recipeplan.recipes.words import stems
from recipeplan.settings import PROBLEMS, RELEASED_ALPHA, RESULTS, ROOT, SHIPPED

README = (ROOT / "README.md").read_text(encoding="utf-8")
STUDY = Results.recorded()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run.open(runs=tmp_path_factory.mktemp("runs"))


def by_length(rows):
    return sorted(range(len(rows)), key=lambda n: len(" ".join(rows[n]["instructions"])))


def test_it_holds_every_job_and_nothing_else(run):
    found = set()
    for job in all_jobs(run):
        folder = run.store.find(job)
        assert folder, f"{job.name} is not recorded; run make record"
        found.add(folder)
    assert found == {*RESULTS.glob("*/*"), *SHIPPED.glob("*/*")}
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) <= 25_000_000
    assert liu.chosen_alpha(run) == RELEASED_ALPHA  # so `generate` decodes as the book does


def test_no_title_is_in_two_splits_and_no_near_copy_is_scored(run):
    titles = [set(map(title_key, split["title"])) for split in corpus(run).values()]
    assert not any(a & b for a, b in combinations(titles, 2))
    copies = {row["id"] for row in run.rows(near_copies_job(run), "test.jsonl")}
    scored = {recipe.id for recipe in [*sample(run, "test"), *translation_sample(run)]}
    assert copies & set(liu_split(run, "test")[:100]["id"]) and not copies & scored


def test_the_tagger_gives_the_recorded_labels(run):
    recipes, recorded = liu_split(run, "test"), silver_plans(run, "test")
    plans = Tagger().plans(list(recipes["instructions"]))
    assert [run.schema.ids(plan) for plan in plans] == [recorded[id_] for id_ in recipes["id"]]


def test_the_parser_and_the_tagger_agree_with_the_model_labelled_sets(run):
    parsed = [(Requirement.parse(row["text"]), row) for row in gold_requirements(run)]
    assert fmean(parse.object in row["objects"] for parse, row in parsed) >= 0.9
    assert fmean(parse.optional == row["optional"] for parse, row in parsed) >= 0.98
    gold = gold_instructions(run)
    tagged = zip(Tagger().stages(row["text"] for row in gold), gold, strict=True)
    assert fmean(stage in row["stages"] for stage, row in tagged) >= 0.85


def test_the_planner_and_the_classifier_give_the_recorded_answers(run):
    recipes, recorded = sample(run, "test")[:20], predicted_plans(run, "test")
    assert load_planner(run)(recipes) == [recorded[recipe.id] for recipe in recipes]
    texts = [row["text"] for row in gold_instructions(run)[:40]]
    stored = run.rows(classified_job(run), "gold.jsonl")[:40]
    assert shipped.classifier().predict(texts) == [row["classifier"] for row in stored]


@pytest.mark.parametrize("name", [*liu.BASELINES, liu.PLAN_AWARE, liu.ORACLE])
def test_recipes_decode_again_to_the_recorded_text(run, name):
    system = liu.table_4_systems(run)[name][-1]
    rows = outputs(run, system)
    chosen = by_length(rows)[10:12]  # short, to be quick, but not the very shortest
    assert decode_again(run, system, chosen) == [rows[n]["instructions"] for n in chosen]


@pytest.mark.slow
def test_a_zero_shot_recipe_does_too(run):
    (system,) = liu.table_4_systems(run, zero_shot=True)[liu.PLAN_AWARE]
    rows = outputs(run, system)
    shortest = by_length(rows)[0]
    assert decode_again(run, system, [shortest]) == [rows[shortest]["instructions"]]


def test_the_ingredient_list_and_the_scores_are_computed_again(run, tmp_path):
    (system,) = liu.table_4_systems(run)[liu.PLAN_AWARE]
    for job, name in [
        (ingredients_job(run), "names.json"),
        (scores_job(run, system), "scores.jsonl"),
    ]:
        job.build(tmp_path)
        assert (tmp_path / name).read_bytes() == (run.folder(job) / name).read_bytes()


def test_so_are_a_translator_s(run):
    entry, names = Entry("gpt2", "P1"), ["bertscore", "kendall_tau", "requirement_coverage"]
    written = (row["instructions"] for row in Results.of(run).translations(entry))
    rows = score_recipes(
        list(map(Pair, translation_sample(run)[:3], written)), names, evaluators(run)
    )
    for row, stored in zip(rows, Results.of(run).eight_metrics(entry), strict=False):
        assert row == pytest.approx({name: stored[name] for name in names}, abs=1e-3)


def test_the_readme_repeats_the_main_claims_verdicts_and_headline_figures(run, tmp_path):
    rated = claims.liu_on_raters(run, tmp_path)
    for claim in [*claims.liu_on_table_4(STUDY), rated, *claims.geluykens_on_table_4(STUDY)]:
        assert f"| {claim.text} | {claim.verdict} |" in README
    speedup = run.json(benchmark_job(run), "benchmark.json")["speedup"]
    assert f"{speedup:.1f} times" in " ".join(README.split())


@pytest.mark.slow
def test_twenty_of_the_study_s_recipes_decode_again_to_the_recorded_text(tmp_path):
    """RECIPEPLAN_TEST_ARCHIVE names a copy of the corpus, in place of the download."""
    study = Run.open("study", os.environ.get("RECIPEPLAN_TEST_ARCHIVE", ""), runs=tmp_path)
    (system,) = liu.table_4_systems(study)[liu.PLAN_AWARE]
    recorded = STUDY.rows("outputs/plan-aware-unguarded")[:20]
    assert decode_again(study, system, range(20)) == [row["instructions"] for row in recorded]


def test_the_shipped_bart_s_titles_name_an_ingredient_and_no_word_twice():
    lists = [["leeks", "stock", "potatoes"], ["leeks", "stock"], ["water"]]
    titles = shipped.bart("P2").titles([Procedure.from_text("", one) for one in lists], 64)
    for said, listed in zip(map(stems, titles), lists, strict=True):
        assert len(said) == len(set(said))
        assert set(said) & set(stems(" ".join(listed)))


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_shipped_bart_writes_the_recorded_text(run, problem):
    rows = Results.of(run).translations(Entry("bart", problem))
    shortest = by_length(rows)[0]
    recipe, row = translation_sample(run)[shortest], rows[shortest]
    again = recipeplan.generate(
        recipe.title if problem == "P1" else None,
        recipe.ingredients,
        model="bart",
        max_new_tokens=run.settings.translation_tokens,
    )
    assert (again.title, again.instructions) == (row["title"] or recipe.title, row["instructions"])
