"""Writes that fail, and a file that is read and written at once."""

import json
import resource
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet
from safetensors.numpy import save_file

from recipeplan.runtime.files import append_rows, write_rows, writing
from recipeplan.store.jobs import Job, Store


@contextmanager
def little_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("write", [write_rows, append_rows])
def test_a_failed_write_names_its_file_and_leaves_no_draft(tmp_path, write):
    (path := tmp_path / "rows.jsonl").write_text("{}\n")
    with pytest.raises(OSError, match=r"rows\.jsonl"), little_room():
        write(path, [{"text": "stir " * 1000}])
    assert list(tmp_path.iterdir()) == [path]
    assert write is append_rows or path.read_text() == "{}\n"


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_bytes(bytes(9000)),
        lambda path: save_file({"weights": np.ones(9000)}, path),
        lambda path: parquet.write_table(pyarrow.table({"n": range(9000)}), path),
    ],
)
def test_a_job_s_failed_write_names_its_folder_whichever_library_wrote(tmp_path, write):
    def build(folder):
        with little_room():
            write(folder / "file")

    with pytest.raises(OSError, match=f"File too large: .*{tmp_path.name}/big"):
        Store(tmp_path).obtain(Job("big", 1, {}, build))


def test_another_failure_is_not_taken_for_a_write():
    with pytest.raises(ConnectionError, match=r"^refused$"), writing("file"):
        raise ConnectionError("refused")


def test_a_command_does_not_read_its_own_output(tmp_path):
    row = json.dumps({"title": "Tea", "ingredients": ["tea"], "instructions": ["Brew it."]})
    (path := tmp_path / "a.jsonl").write_text(f"{row}\n{row}\n")
    with path.open("a") as out:
        command = [sys.executable, "-m", "recipeplan", "convert", str(path)]
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, timeout=30, check=False)
    assert done.returncode == 2 and b"both the input and the output" in done.stderr
    assert path.read_text() == f"{row}\n{row}\n"
