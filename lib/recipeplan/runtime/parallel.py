"""Work on several processes: on a machine's cores, or under a launcher such as torchrun."""

import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from itertools import chain, islice
from typing import Any, TypeVar

from recipeplan.runtime.devices import cores

# `Dataset.map` cannot do this: it needs its whole input first, and its workers outlive a killed run
# and keep the store's lock.
T = TypeVar("T")
R = TypeVar("R")

ITEMS_AT_ONCE = 1000
_BATCHES_ALONE = 4  # a short stream starts no process, and a long one loads its models first

_function: Callable[[Any], Any]  # in a worker


def workers() -> int:
    """Only Linux can fork them safely."""
    return cores() if sys.platform == "linux" else 1


def map_batches(function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
    """The workers inherit ``function``, so it may be a closure. It must not run a torch model."""
    waiting = iter(batches)
    yield from map(function, islice(waiting, _BATCHES_ALONE if workers() > 1 else None))
    if not (first := list(islice(waiting, 1))):
        return
    pending: deque[Future[R]] = deque()
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers(), context, _start_worker, (function,)) as pool:
        for batch in chain(first, waiting):
            pending.append(pool.submit(_work, batch))
            if len(pending) > 2 * workers():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_items(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    waiting = iter(items)
    batches = iter(lambda: list(islice(waiting, ITEMS_AT_ONCE)), [])
    return chain.from_iterable(map_batches(lambda batch: list(map(function, batch)), batches))


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(batch: Any) -> Any:
    return _function(batch)


# accelerate's `PartialState` would import torch for every job. Its barriers also run on the GPUs'
# group, whose timeout a long tagging job outlasts.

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
