"""The study's pipeline on a stand-in corpus, going on from its record alone."""

import shutil
from dataclasses import replace

import pytest

import recipeplan
from recipeplan.corpora import allrecipes
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import claims, pipeline
from recipeplan.experiments.data import sample
from recipeplan.experiments.own_systems import export_run
from recipeplan.experiments.results import Results, named_jobs
from recipeplan.experiments.run import Run
from recipeplan.runtime.files import read_rows
from recipeplan.settings import PROFILES, STUDY
from recipeplan.store import records
from recipeplan.store.jobs import Store
from recipeplan.store.records import Record
from recipeplan.training import loop

TINY = {
    name: getattr(PROFILES["smoke"], name)
    for name in ("generator", "planner", "classifier", "lstm", "matcher")
}


def machine(folder, corpus, record):
    """A new clone's run: an empty store, and what git holds."""
    settings = replace(
        PROFILES["study"],
        **TINY,
        data=str(corpus),
        corpus_sha256=allrecipes.content_digest(corpus)[1],
        deduplicate=False,
        bf16_training=False,
        max_new_tokens=12,
        test_recipes=3,
        control_recipes=2,
        sampling_seeds=2,
        translators=("lstm",),
        translation_recipes=2,
        translation_beams=2,
        translation_tokens=8,
    )
    return Run(settings, Store(folder, record=Record(record)), long_training=True)


@pytest.fixture(scope="module")
def study(tmp_path_factory, make_recipe_folder):
    """Killed in training and in decoding. Each time, only the record reaches the next machine."""
    folder = tmp_path_factory.mktemp("study")
    corpus, record, save = make_recipe_folder(folder), folder / "record", Record.save_progress
    doomed, left = ["generator", "outputs"], []

    def save_and_die(self, partial, files):
        save(self, partial, files)
        if doomed and partial.parent.name == doomed[0]:
            del doomed[0]
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(records, "PROGRESS_SECONDS", 0)
        patch.setattr(Record, "save_progress", save_and_die)
        for name in ("first", "second"):
            with pytest.raises(KeyboardInterrupt):
                pipeline.reproduce(machine(folder / name, corpus, record))
            left.append({path.name for path in (record / "unfinished").rglob("*")})
            kept = dict(Record(record).jobs)
    run = machine(folder / "third", corpus, record)
    pipeline.reproduce(run)
    return run, record, left, kept


def test_progress_is_recorded_and_nothing_finished_is_built_again(study):
    run, record, (in_training, in_decoding), kept = study
    assert {"checkpoint-1", "model.safetensors", "scheduler.pt"} <= in_training
    assert not in_training & {"optimizer.pt", "examples.arrow"}
    assert "outputs.jsonl" in in_decoding and "checkpoint-1" not in in_decoding
    assert "generator" in kept and kept.items() < Record(record).jobs.items()
    assert Record(record).jobs.keys() == named_jobs(run).keys()
    assert not (record / "unfinished").exists()


def test_a_whole_record_is_left_as_it_is(study, tmp_path):
    run, record, *_ = study
    before = {path: path.stat().st_mtime_ns for path in record.rglob("*")}
    pipeline.reproduce(replace(run, store=Store(tmp_path, record=Record(record))))
    assert {path: path.stat().st_mtime_ns for path in record.rglob("*")} == before


def test_it_holds_no_text_of_the_corpus(study):
    run, record, *_ = study
    texts = " ".join(path.read_text(encoding="utf-8") for path in record.rglob("*.json*"))
    for recipe in sample(run, "test"):
        assert not any(text in texts for text in (recipe.title, *recipe.instructions))


def test_it_opens_by_name_and_gives_the_run_s_own_verdicts(study):
    run, record, *_ = study
    assert claims.liu_on_table_4(Results.recorded(record)) == claims.liu_on_table_4(Results.of(run))
    assert (record / "outputs" / "top-k-unguarded-seed-1.jsonl").is_file()


def test_the_control_has_the_next_recipe_s_plan(study):
    results = Results.recorded(study[1])
    (other,) = results.scores("Plan-aware, another plan", "controls")
    planned = results.rows("plans/test")
    assert [row["id"] for row in other] == [row["id"] for row in planned[:2]]
    assert [row["plan"] for row in other] == [row["plan"] for row in planned[1:3]]


def test_a_changed_file_and_a_corpus_that_reads_otherwise_are_refused(study, tmp_path):
    run, record, *_ = study
    copy = Record(shutil.copytree(record, tmp_path / "record"))
    (copy.folder / "scores" / "beam-unguarded.jsonl").write_text("")
    with pytest.raises(RecipeplanError, match=r"beam-unguarded\.jsonl is missing or has changed"):
        Results.recorded(copy.folder).scores("Beam")
    copy.manifest["corpus"]["sha256"] = "another"
    with pytest.raises(RecipeplanError, match="no longer reads as it did"):
        pipeline.check_corpus(run, copy)


def test_its_rows_are_exported_and_its_models_write_them_again(study, tmp_path):
    run, record, *_ = study
    rows = [name for name in export_run(run, tmp_path) if name.startswith("outputs/")]
    assert len(rows) == 13 and all("guarded" in name for name in rows)
    exported = read_rows(tmp_path / "outputs" / "plan-aware-unguarded.jsonl")
    recipes = recipeplan.read_recipes(tmp_path / "test.jsonl")
    for row, again in zip(exported, recipeplan.generate_all(recipes, model=record), strict=True):
        assert row["plan"] == again.plan
        assert " ".join(row["instructions"]).lower() == " ".join(again.instructions).lower()


def test_other_settings_never_write_into_our_record(tmp_path):
    assert Run.open("study", runs=tmp_path, decode_batch_size=3).store.record.folder == STUDY
    assert Run.open("study", runs=tmp_path, alpha=0.3).store.record.folder == tmp_path / "study"
