"""What a launcher such as torchrun starts: one of the processes that build a run together."""

import json
import logging
import shlex
import subprocess
import sys
from collections.abc import Mapping
from os import environ, pathsep
from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError, run_command
from recipeplan.runtime import parallel
from recipeplan.store.jobs import OUT_OF_MEMORY, SCRATCH


def launch(launcher: str, parameters: Mapping[str, Any], chapter: str = "") -> None:
    """Run this module under a command that takes Python's ``-m``.

    A training that runs out of memory notes a smaller pass and stops, and is launched again.
    """

    def smaller_passes() -> dict[Path, bytes]:
        notes = Path(parameters["runs"]).glob(f"*/*.partial/{SCRATCH}/{OUT_OF_MEMORY}")
        return {note: note.read_bytes() for note in notes}

    before = smaller_passes()
    path = pathsep.join([str(Path(sys.executable).parent), environ.get("PATH", "")])
    try:
        command = [*shlex.split(launcher), "-m", __name__, json.dumps(dict(parameters)), chapter]
        status = subprocess.run(command, env={**environ, "PATH": path}, check=False).returncode
    except (OSError, ValueError) as error:
        raise RecipeplanError(f"cannot start LAUNCH={launcher!r}: {error}") from error
    if status and smaller_passes().items() - before.items():
        launch(launcher, parameters, chapter)
    elif status:
        raise RecipeplanError(
            f"{launcher!r} ended with status {status}. What was finished is stored; "
            "run the same command again to go on"
        )


def _work(parameters: Mapping[str, Any], chapter: str = "") -> None:
    from recipeplan.experiments.pipeline import named_jobs
    from recipeplan.experiments.run import Run

    run = Run.open(**parameters)
    with parallel.joined(run.placement.torch_device().type == "cuda"):
        for name, job in named_jobs(run, chapter).items():
            if name != "benchmark":  # it wants the device to itself
                run.store.obtain_together(job)


if __name__ == "__main__":
    sys.exit(run_command(lambda: _work(json.loads(sys.argv[1]), *sys.argv[2:]), logging.INFO))
