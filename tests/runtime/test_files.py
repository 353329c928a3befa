"""Writes that fail, and a file that is read and written at once."""

import json
import resource
import subprocess
import sys

import pytest

from recipeplan.runtime.files import append_rows, write_rows


@pytest.mark.parametrize("write", [write_rows, append_rows])
def test_a_failed_write_names_its_file_and_leaves_no_draft(tmp_path, write):
    (path := tmp_path / "rows.jsonl").write_text("{}\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"rows\.jsonl"):
            write(path, [{"text": "stir " * 100}])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    assert write is append_rows or path.read_text() == "{}\n"


def test_a_command_does_not_read_its_own_output(tmp_path):
    row = json.dumps({"title": "Tea", "ingredients": ["tea"], "instructions": ["Brew it."]})
    (path := tmp_path / "a.jsonl").write_text(f"{row}\n{row}\n")
    with path.open("a") as out:
        command = [sys.executable, "-m", "recipeplan", "convert", str(path)]
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, timeout=30, check=False)
    assert done.returncode == 2 and b"both the input and the output" in done.stderr
    assert path.read_text() == f"{row}\n{row}\n"
