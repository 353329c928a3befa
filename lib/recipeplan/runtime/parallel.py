"""Mapping a stream on all of a machine's cores, in order and in bounded memory.

`Dataset.map` cannot do this: it needs its whole input first, and its workers outlive a killed run
and keep the store's lock.
"""

import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

ITEMS_AT_ONCE = 1000
_BATCHES_ALONE = 4  # a short stream starts no process, and a long one loads its models first

_function: Callable[[Any], Any]  # in a worker


@cache
def cores() -> int:
    """Those that this process may use, within a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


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
