import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from filelock import FileLock

from recipeplan.runtime import parallel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")


def test_results_come_in_order_from_workers_that_read_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    read, processes = [], set()
    stream = (read.append(n) or n for n in range(40))
    for wanted, (n, process) in enumerate(parallel.map_batches(lambda n: (n, os.getpid()), stream)):
        assert n == wanted > len(read) - 6
        processes.add(process)
    assert len(read) == 40 and len(processes) > 1


def test_the_workers_of_a_killed_run_end_and_free_its_lock(tmp_path):
    code = f"""
import itertools, pathlib, time
from recipeplan.runtime import parallel
from recipeplan.runtime import files
parallel.cores = lambda: 2
with files.locked(pathlib.Path({str(tmp_path / "job")!r})):
    for n in parallel.map_batches(abs, itertools.count()):
        if n == 9:
            print(flush=True), time.sleep(600)
"""
    run = subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, start_new_session=True
    )
    try:
        assert select.select([run.stdout], [], [], 60)[0], "the workers gave no result"
        assert run.stdout.readline() == b"\n"
        run.kill()
        assert run.communicate(timeout=60)[0] == b""  # the workers share the pipe until they end
        with FileLock(tmp_path / "job.lock", timeout=10):
            pass
    finally:
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
