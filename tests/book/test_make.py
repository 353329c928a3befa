"""What make's variables choose, refuse and leave alone. No chapter is executed here."""

import shutil
from pathlib import Path

import pytest

from recipeplan.book import __main__, building, report
from recipeplan.book.__main__ import main
from recipeplan.experiments import own_systems, pipeline, training, verify
from recipeplan.experiments.run import Run
from recipeplan.settings import RESULTS, ROOT, STUDY


@pytest.fixture(autouse=True)
def built(monkeypatch, tmp_path):
    """The folders of results that books were built from. Each site has one page of its own."""
    shown = []

    def execute_book(root, build, results, parameters, only):
        shown.append(results.folder)

    def write_site(root, notebooks, draft):
        for part in ("html", "source"):
            (draft / part).mkdir()
            (draft / part / f"page-{len(shown)}").write_text("ours")

    monkeypatch.setattr(building, "execute_book", execute_book)
    monkeypatch.setattr(building, "write_site", write_site)
    monkeypatch.setattr(__main__, "write_pages", lambda *_: None)
    monkeypatch.setattr(report, "report_html", lambda *_: "")
    monkeypatch.setattr(report, "find_chromium", lambda: "")
    monkeypatch.setattr(report, "print_report", lambda _, target: target.write_text("ours"))
    monkeypatch.chdir(tmp_path)
    return shown


def make(action, *options):
    return main([action, "--runs=runs", "--build=build", *options])


def put(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")
    return Path(name)


@pytest.mark.parametrize("build", ["docs", "."])
@pytest.mark.parametrize("name", ["source/a.rst", "html/a/b.html", "colab/a", "recipeplan.pdf"])
def test_a_folder_whose_names_are_taken_is_refused_untouched(built, capsys, build, name):
    mine = put(f"{build}/{name}")
    for action in ("book", "pdf", "reproduce"):
        assert make(action, f"--build={build}") == 2
        assert "no build is known to have made" in capsys.readouterr().err
    assert mine.read_text() == "mine" and not built


def test_a_build_replaces_its_own_files_and_keeps_all_others(capsys):
    mine = [put("build/report/notes.txt"), put("build/keys/a.key.json")]
    assert make("pdf") == 0
    mine += [put("build/html/CNAME"), put("build/source/notes.txt")]
    assert make("book") == 0
    assert sorted(path.name for path in Path("build/html").iterdir()) == ["CNAME", "page-2"]
    assert not Path("build/recipeplan.pdf").exists()  # it may show other results than the site
    mine.append(put("build/html/page-3"))
    assert make("book") == 2 and "page-3" in capsys.readouterr().err
    assert {path.read_text() for path in mine} == {"mine"} and Path("build/html/page-2").exists()


def test_every_path_may_start_at_the_home_folder(built, jobless, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    jobless(folder=home / "theirs")
    monkeypatch.setattr(own_systems, "own_systems", lambda _, folder, *__: built.append(folder))
    for name in ("bicycle.jsonl", "bicycle.toml"):
        shutil.copy(ROOT / "examples" / name, home)
    assert make("book", "--build=~/book", "--results=~/theirs", "--systems=~/systems") == 0
    own = Run.open("", str(home / "bicycle.jsonl"), f"schema={home}/bicycle.toml", home / "runs")
    jobless(folder=pipeline.results_folder(own))
    assert make("book", "--runs=~/runs", "--data=~/bicycle.jsonl", "--schema=~/bicycle.toml") == 0
    assert built == [f"{home}/systems", home / "theirs", pipeline.results_folder(own)]
    assert (home / "book" / "html").is_dir() and not Path("~").exists()


def test_the_book_shows_the_results_that_the_variables_name(built, jobless, capsys):
    def finish(overrides):
        folder = pipeline.results_folder(Run.open(overrides=overrides, runs="runs"))
        return jobless(overrides, folder=folder).folder

    usual = finish("")
    assert make("book", "--set=alpha=0.9") == 2  # as after an interruption
    assert "no finished run with these settings" in capsys.readouterr().err
    steered = finish("alpha=0.9")
    for options, folder in {
        "": STUDY,
        "--set=device=cpu": STUDY,
        "--profile=study": usual,
        "--set=alpha=0.9": steered,
        "--set=device=cpu alpha=0.9 decode_batch_size=2": steered,
        f"--results={steered}": steered,
    }.items():
        assert make("book", *filter(None, [options])) == 0
        assert built.pop() == folder and f"shows {folder}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["reproduce", "--only=clasifier"], "not 'clasifier'; choose from overview"),
        (["reproduce", "--systems=nowhere"], "nowhere: no such folder"),
        (["reproduce", f"--runs={RESULTS}"], "holds our results"),
        (["reproduce", f"--build={STUDY}"], "holds our results"),
        (["reproduce", "--results=."], "takes no RESULTS"),
        (["book", "--results=."], "holds no results"),
        (["book", f"--results={STUDY}", "--set=alpha=0.9"], "has its own settings"),
        (["book", "--set=device=abacus"], "not a valid value for device"),
    ],
)
def test_a_mistake_is_refused_before_any_work(built, capsys, arguments, cause):
    assert make(*arguments) == 2
    assert cause in capsys.readouterr().err and not built


def test_make_pdf_says_what_to_install_before_it_builds(monkeypatch, capsys, tmp_path):
    monkeypatch.undo()
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr(building, "execute_book", lambda *_: pytest.fail("it went on to build"))
    assert make("pdf", f"--build={tmp_path}") == 2
    assert "apt install chromium" in capsys.readouterr().err


@pytest.mark.parametrize("only", ["", "generation"])
def test_on_a_cpu_the_study_stops_at_once_and_names_the_ways_on(capsys, monkeypatch, only):
    monkeypatch.setattr(pipeline, "cores", lambda: 2)
    monkeypatch.setattr(training, "parameters", lambda model: 1e8)
    monkeypatch.setattr(pipeline.data, "corpus", lambda _: pytest.fail("it went on to the corpus"))
    assert make("reproduce", "--set=device=cpu", f"--only={only}") == 2
    said = capsys.readouterr().err
    assert "make verify" in said and "FORCE=1" in said


def test_a_chapter_needs_only_its_own_trainings():
    run = Run.open(runs="runs")
    assert pipeline._trainings_left(run, "classifier") == ["classifier"]
    assert {"adapter", "lstm", "bart"} < set(pipeline._trainings_left(run, ""))
    assert set(pipeline._CHAPTER_JOBS) <= set(building.chapters(ROOT))


def test_make_verify_fails_if_something_disagrees(monkeypatch):
    monkeypatch.setattr(verify, "verify", lambda results, data, runs: results.is_ours)
    assert make("verify") == 0
    monkeypatch.setattr(verify, "verify", lambda *_: False)
    with pytest.raises(SystemExit, match="1"):
        make("verify")
