"""make's ONLY and SYSTEMS."""

import pytest

from recipeplan.book import building
from recipeplan.book.__main__ import main
from recipeplan.experiments.pipeline import CHAPTER_JOBS, all_jobs
from recipeplan.experiments.run import Run
from recipeplan.settings import ROOT
from recipeplan.store.jobs import inventory


@pytest.fixture
def built(monkeypatch, tmp_path):
    """The arguments that the book would be built with."""
    calls = []

    def build_book(root, build, parameters, only):
        calls.append((parameters, only))
        for page in build.glob("html/rate/*"):
            page.unlink()
        return build / "html"

    monkeypatch.setattr(building, "build_book", build_book)
    monkeypatch.chdir(tmp_path)
    return calls


def test_a_chapter_names_only_its_own_jobs(tmp_path):
    run = Run.open(runs=tmp_path)
    assert [job.name for job in all_jobs(run, "classifier")] == ["classifier", "classified"]
    assert "benchmark" in {job.name for job in all_jobs(run, "beyond")}
    assert set(CHAPTER_JOBS) <= {page.split("/")[1] for page in building.chapters(ROOT)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["reproduce", "--only=clasifier"], "not 'clasifier'; choose from overview"),
        (["reproduce", "--systems=nowhere"], "nowhere: no such folder"),
        (["build", "--systems=."], "bad.jsonl, line 1"),
        (["record", "--only=classifier"], "would replace the recorded run"),
    ],
)
def test_a_mistake_is_refused_before_any_chapter_runs(built, tmp_path, capsys, arguments, cause):
    (tmp_path / "bad.jsonl").write_text('{"instructions": [')
    assert main([*arguments, "--runs=runs"]) == 2
    assert cause in capsys.readouterr().err
    assert not built


def test_one_chapter_keeps_the_rating_pages_of_the_last_book(built, tmp_path):
    page = tmp_path / "build" / "html" / "rate" / "pairs-1.html"
    page.parent.mkdir(parents=True)
    page.write_text("rate these")
    assert main(["build", "--only=chapters/credits.md", "--build=build", "--runs=runs"]) == 0
    assert [only for _, only in built] == ["credits"]
    assert page.read_text() == "rate these"


@pytest.mark.slow
def test_one_chapter_is_reproduced_from_nothing_and_trains_no_other_model(tmp_path):
    places = [f"--runs={tmp_path}/runs", f"--build={tmp_path}"]
    assert main(["reproduce", "--profile=smoke", "--only=classifier", *places]) == 0
    jobs = {one.stage for one in inventory(tmp_path / "runs")}
    assert "classified" in jobs and not jobs & {"generator", "planner", "outputs", "fast_guide"}
    page = (tmp_path / "html" / "chapters" / "classifier.html").read_text(encoding="utf-8")
    assert "Table 3." in page and "profile smoke" in page
