import errno
import json

import pytest

from recipeplan.cli import main
from recipeplan.store.jobs import Job, Store


def test_runs_tells_whole_from_damaged_and_from_what_a_full_disk_left(tmp_path, capsys):
    def write(folder):
        (folder / "file").write_text("x" * 5000)

    def fill_the_disk(folder):
        write(folder)
        raise OSError(errno.ENOSPC, "No space left on device")

    def states():
        assert main(["runs", str(tmp_path), "--json"]) == 0
        rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
        assert all(row["bytes"] > 5000 for row in rows)
        return [row["state"] for row in rows]

    store = Store(tmp_path)
    store.obtain(Job("a", 1, {}, write))
    (store.obtain(Job("b", 1, {}, write)) / "file").write_text("y" * 5000)
    with pytest.raises(OSError, match="No space left"):
        store.obtain(Job("c", 1, {}, fill_the_disk))
    assert states() == ["whole", "damaged: file has changed", "partial"]

    for name in "bc":
        store.obtain(Job(name, 1, {}, write))
    assert states() == ["whole", "whole", "set aside", "whole"]
