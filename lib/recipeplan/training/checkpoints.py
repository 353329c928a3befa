"""Checkpoints by the clock, of which only whole ones are ever resumed."""

import logging
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from recipeplan.runtime import distributed
from recipeplan.runtime.files import describe, read_json, write_json

CHECKPOINT_SECONDS = 90.0
_WORK_PER_SAVE = 20  # a large model saves less often, so that saving takes a twentieth at most
OPTIMISER = "optimizer.pt"  # two thirds of a checkpoint, which a run can go on without
_WHOLE = "whole"  # written last; lists the checkpoint's files

log = logging.getLogger(__name__)


def last_checkpoint(root: Path) -> str | None:
    """The latest whole one. The others go, or the Trainer might keep them in its place."""
    whole = []
    for folder in root.glob("checkpoint-*") if distributed.is_first() else ():
        if _is_whole(folder):
            whole.append(folder)
        else:
            log.warning("%s is not whole, and is passed over", folder)
            shutil.rmtree(folder)
    last = max(whole, key=lambda folder: int(folder.name.split("-")[1]), default=None)
    return distributed.agreed(str(last) if last else None)


def _is_whole(folder: Path) -> bool:
    marker = folder / _WHOLE
    try:
        is_unlisted = marker.stat().st_size == 0  # by an earlier release
        if is_unlisted:
            return True
        expected = read_json(marker)
        return _listing(folder) in (
            expected,
            {n: expected[n] for n in expected.keys() - {OPTIMISER}},
        )
    except (OSError, ValueError):
        return False


def _listing(folder: Path) -> dict[str, Any]:
    return {path.name: describe(path) for path in folder.iterdir() if path.name != _WHOLE}


class PassingOn(TrainerCallback):
    """Hands each checkpoint's files to a function, less the optimiser's state."""

    def __init__(self, receive: Callable[[list[Path]], None]) -> None:
        self._receive = receive

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        folder = Path(args.output_dir, f"checkpoint-{state.global_step}")
        self._receive([path for path in folder.iterdir() if path.name != OPTIMISER])


class Resumable(TrainerCallback):
    """Saves by the clock, so that a kill costs as little on a slow machine as on a fast one."""

    def __init__(self) -> None:
        self._asked = time.monotonic()
        self._due = self._asked + CHECKPOINT_SECONDS

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # The sampler shuffles before a resumed run has its random state back.
        torch.manual_seed(args.seed + int(state.epoch or 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._asked = time.monotonic()
        # A state saved between epochs would be restored over the seed above.
        mid_epoch = state.epoch % 1 > 0
        if distributed.agreed(mid_epoch and self._asked >= self._due):
            control.should_save = True

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        distributed.wait()  # each process saves its random state
        if distributed.is_first():
            folder = Path(args.output_dir, f"checkpoint-{state.global_step}")
            write_json(folder / _WHOLE, _listing(folder))
        saving = min(time.monotonic() - self._asked, CHECKPOINT_SECONDS)
        self._due = time.monotonic() + max(CHECKPOINT_SECONDS, _WORK_PER_SAVE * saving)
