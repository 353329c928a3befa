import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.files import append_rows, resume_rows
from recipeplan.store.jobs import Job, Store, read_manifest


def writing(text="done", calls=None, name="work", version=1, parents=(), **settings):
    def build(folder):
        if calls is not None:
            calls.append(folder)
        (folder / "out.txt").write_text(text)

    return Job(name, version, settings, build, parents)


def test_a_job_is_built_once_and_its_manifest_says_how(tmp_path):
    calls, store = [], Store(tmp_path)
    folder = store.obtain(writing(calls=calls, seed=3))
    assert store.obtain(writing(calls=calls, seed=3)) == folder
    assert len(calls) == 1
    assert sorted(path.name for path in folder.iterdir()) == ["manifest.json", "out.txt"]
    manifest = read_manifest(folder)
    assert manifest["settings"] == {"seed": 3}
    assert {"format", "commit", "date", "versions", "device", "seconds"} <= manifest.keys()


def test_a_job_s_seconds_leave_out_those_of_one_that_it_builds(tmp_path, monkeypatch):
    store, waited = Store(tmp_path), []
    monkeypatch.setattr(
        "recipeplan.store.jobs.time", SimpleNamespace(monotonic=lambda: sum(waited))
    )
    inner = Job("inner", 1, {}, lambda folder: waited.append(60))
    outer = Job("outer", 1, {}, lambda folder: (waited.append(5), store.obtain(inner)))
    assert [read_manifest(store.obtain(job))["seconds"] for job in (outer, inner)] == [5, 60]


def test_the_key_follows_settings_version_and_parents_but_not_spelling():
    jobs = [
        writing(a=1),
        writing(a=2),
        writing(a=1, version=2),
        writing(a=1, parents=[writing(b=1)]),
        writing(a=1, parents=[writing(b=2)]),
    ]
    assert len({job.key for job in jobs}) == len(jobs)
    assert writing(a=1, b=(2, 3)).key == writing(b=[2.0, 3], a=1.0).key


def test_interrupted_work_is_not_taken_as_whole_and_is_resumed(tmp_path):
    def build(folder):
        done = resume_rows(folder / "rows.jsonl")
        append_rows(folder / "rows.jsonl", [{"n": len(done)}])
        if not done:
            with (folder / "rows.jsonl").open("a") as stream:
                stream.write('{"n": "cut sh')
            raise KeyboardInterrupt

    store, job = Store(tmp_path), Job("work", 1, {}, build)
    with pytest.raises(KeyboardInterrupt):
        store.obtain(job)
    assert store.find(job) is None
    assert resume_rows(store.obtain(job) / "rows.jsonl") == [{"n": 0}, {"n": 1}]


@pytest.mark.parametrize("victim", ["out.txt", "manifest.json"])
def test_a_damaged_folder_is_kept_aside_and_built_again(tmp_path, victim):
    store, job = Store(tmp_path), writing()
    (store.obtain(job) / victim).write_text("oops")
    assert (store.obtain(job) / "out.txt").read_text() == "done"
    (aside,) = tmp_path.glob("work/*.damaged-*")
    assert (aside / victim).read_text() == "oops"


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    store = Store(tmp_path)
    folder = store.obtain(writing())
    (folder / "manifest.json").write_text(json.dumps({**read_manifest(folder), "format": 99}))
    with pytest.raises(RecipeplanError, match="format 99"):
        store.obtain(writing())
    assert read_manifest(folder)["format"] == 99


def test_a_second_run_waits_for_the_first_and_takes_its_result(tmp_path, caplog):
    calls, found = [], []
    second = threading.Thread(
        target=lambda: found.append(Store(tmp_path).obtain(writing("second", calls)))
    )

    def build(folder):
        second.start()
        while second.is_alive() and "Waiting for another run" not in caplog.text:
            second.join(0.01)
        (folder / "out.txt").write_text("first")

    Store(tmp_path).obtain(Job("work", 1, {}, build))
    second.join()
    assert not calls
    assert (found[0] / "out.txt").read_text() == "first"


def test_a_spoilt_partial_folder_keeps_the_rows_before_the_fault(tmp_path):
    job = Job(
        "work", 1, {}, lambda folder: append_rows(folder / "rows", resume_rows(folder / "rows"))
    )
    partial = tmp_path / "work" / f"{job.key}.partial"
    (partial / "scratch").mkdir(parents=True)
    (partial / "scratch" / "clock.json").write_bytes(b"\0\0")
    (partial / "rows").write_bytes(b'{"n": 1}\n\0\xff\n{"n": 3}\n')
    assert resume_rows(Store(tmp_path).obtain(job) / "rows") == [{"n": 1}] * 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_is_named_and_the_next_run_goes_on(tmp_path):
    disks = [tmp_path / "roomy", Path("/dev/full")]

    def build(folder):
        append_rows(folder / "rows", [{"n": len(resume_rows(folder / "rows"))}])
        append_rows(disks.pop(), [{}])

    store, job = Store(tmp_path), Job("work", 1, {}, build)
    with pytest.raises(OSError, match="No space left"):
        store.obtain(job)
    assert store.find(job) is None
    assert resume_rows(store.obtain(job) / "rows") == [{"n": 0}, {"n": 1}]
