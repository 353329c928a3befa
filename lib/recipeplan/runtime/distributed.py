"""The processes that a launcher such as torchrun started. Without one, there is a single process.

accelerate's `PartialState` would import torch for every job. Its barriers also run on the GPUs'
group, whose timeout a long tagging job outlasts.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")

_PATIENCE = timedelta(days=7)  # the others wait while the first tags a whole corpus

_group: Any = None  # for messages between the processes; gradients go another way


@contextmanager
def joined(on_cuda: bool) -> Iterator[None]:
    """Work with the launcher's other processes, each on a card of its own or on the CPU."""
    global _group
    if "RANK" not in os.environ:
        yield
        return
    import torch

    if on_cuda:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl" if on_cuda else "gloo")
    _group = torch.distributed.new_group(backend="gloo", timeout=_PATIENCE)
    yield
    _group = None
    torch.distributed.destroy_process_group()


def rank() -> int:
    return int(_group.rank()) if _group else 0


def size() -> int:
    return int(_group.size()) if _group else 1


def is_first() -> bool:
    return rank() == 0


def share(items: Sequence[T]) -> list[T]:
    """This process's part. Every item goes to exactly one."""
    return list(items[rank() :: size()])


def gathered(value: T) -> list[T]:
    """Each process's value, by rank. All must call it."""
    values = [value] * size()
    if _group:
        from torch.distributed import all_gather_object

        all_gather_object(values, value, _group)
    return values


def agreed(value: T) -> T:
    """The first process's value."""
    return gathered(value)[0]


def wait() -> None:
    gathered(None)
