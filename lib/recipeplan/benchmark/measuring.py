"""Timing one decoder in a process of its own, so that none inherits memory or a warm memo."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import psutil
import torch

from recipeplan.benchmark.decoders import Decoded, Work, Workload

_SAMPLE_SECONDS = 0.02


class Measurement(NamedTuple):
    outputs: list[Decoded]
    seconds: float  # without loading the models
    peak_bytes: int  # on the GPU if there is one, and else of the process; with the models


def measure(decoder: Callable[[Workload], Work], workload: Workload) -> Measurement:
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    context.set_forkserver_preload([__name__, "peft"])  # the libraries are imported once
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_measure_here, decoder, workload).result()


def _measure_here(decoder: Callable[[Workload], Work], workload: Workload) -> Measurement:
    work, process, done = decoder(workload), psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    outputs = work()  # it returns lists, so a GPU has finished
    seconds = time.perf_counter() - started
    done.set()
    peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else max(sizes)
    return Measurement(outputs, seconds, peak)
