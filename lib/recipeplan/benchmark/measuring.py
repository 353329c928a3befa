"""Timing one decoder in a process of its own, so that none inherits memory or a warm memo."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from recipeplan.benchmark.decoders import Decoded, Work, Workload
from recipeplan.benchmark.memory import PeakMemory


class Measurement(NamedTuple):
    outputs: list[Decoded]
    seconds: float  # without loading the models
    peak_bytes: int


def measure(decoder: Callable[[Workload], Work], workload: Workload) -> Measurement:
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    context.set_forkserver_preload([__name__, "peft"])  # the libraries are imported once
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_measure_here, decoder, workload).result()


def _measure_here(decoder: Callable[[Workload], Work], workload: Workload) -> Measurement:
    work = decoder(workload)
    with PeakMemory(workload.placement.torch_device()) as peak:
        started = time.perf_counter()
        outputs = work()  # it returns lists, so a GPU has finished
        seconds = time.perf_counter() - started
    return Measurement(outputs, seconds, peak.bytes)
