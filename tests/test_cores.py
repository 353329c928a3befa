import os
import subprocess
import sys

import pytest

from recipeplan import cores
from recipeplan.files import locked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")


def test_results_come_in_order_from_workers_that_read_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(cores, "cores", lambda: 2)
    read, processes = [], set()
    stream = (read.append(n) or n for n in range(40))
    for wanted, (n, process) in enumerate(cores.map_batches(lambda n: (n, os.getpid()), stream)):
        assert n == wanted > len(read) - 6
        processes.add(process)
    assert len(read) == 40 and len(processes) > 1


def test_the_workers_of_a_killed_run_end_and_free_its_lock(tmp_path):
    code = f"""
import itertools, pathlib, time
from recipeplan import cores, files
cores.cores = lambda: 2
with files.locked(pathlib.Path({str(tmp_path / "stage")!r})):
    for n in cores.map_batches(abs, itertools.count()):
        if n == 9:
            print(flush=True), time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
        assert run.communicate(timeout=60)[0] == b""  # the workers share the pipe until they end
    with locked(tmp_path / "stage"):
        pass
