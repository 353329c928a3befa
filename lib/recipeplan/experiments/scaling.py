"""The corpus benchmark: time and memory of the jobs that see every recipe."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from recipeplan.benchmark.synthetic import write_layer1
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import corpus, corpus_job
from recipeplan.experiments.labels import tagger_identity, write_plans
from recipeplan.experiments.run import Run
from recipeplan.experiments.timing import own_or_recorded
from recipeplan.runtime.files import write_json
from recipeplan.runtime.provenance import processor
from recipeplan.settings import Settings
from recipeplan.store.jobs import SCRATCH, Job, Store

_FEWEST = 100
_SAMPLE_SECONDS = 0.25

Work = Callable[[], object]


def scaling_job(run: Run) -> Job:
    """It reads none of the run's own data, so only ``make record`` builds it."""
    recipes = run.settings.bench_corpus

    def build(folder: Path) -> None:
        write_json(folder / "scaling.json", measure_scaling(recipes, folder / SCRATCH))

    inputs = {"recipes": recipes, **tagger_identity(run)}
    return own_or_recorded(run, Job("scaling", 1, inputs, build))


def measure_scaling(recipes: int, folder: Path) -> dict[str, Any]:
    """Reads and cleans them all. Tags and tokenises a hundredth, and then a tenth."""
    if recipes < _FEWEST:
        raise RecipeplanError(f"the corpus benchmark needs at least {_FEWEST} recipes")
    data = folder / "layer1.json"
    write_layer1(data, recipes)
    with TemporaryDirectory(dir=folder) as runs:
        run = Run.open(data=str(data), recorded=False, runs=runs)
        rows = [_row("Reading and cleaning", _reading, run, recipes)]
        growth = {}
        for name, work in [("Tagging", _tagging), ("Tokenising", _tokenising)]:
            few, many = (_row(name, work, run, recipes // part) for part in (100, 10))
            rows += [few, many]
            growth[f"{name.lower()}_growth"] = many["seconds"] / few["seconds"]
    return {
        **growth,
        "file_megabytes": data.stat().st_size / 1e6,
        "device": processor(),
        "rows": rows,
    }


def _row(name: str, prepare: Callable[[Run, int], Work], run: Run, recipes: int) -> dict[str, Any]:
    """In a process of its own. Memory is that of all its workers too, with mapped files."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        seconds, peak = pool.submit(_timed, prepare, run.settings, run.store, recipes), 0
        while not seconds.done():
            with suppress(psutil.Error):  # a worker has just ended
                sizes = (p.memory_full_info() for p in [process, *process.children(recursive=True)])
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
            wait([seconds], _SAMPLE_SECONDS)
    return {
        "work": name,
        "recipes": recipes,
        "seconds": seconds.result(),
        "peak_megabytes": peak / 1e6,
    }


def _timed(
    prepare: Callable[[Run, int], Work], settings: Settings, store: Store, count: int
) -> float:
    work, started = prepare(Run(settings, store), count), time.perf_counter()
    work()
    return time.perf_counter() - started


def _reading(run: Run, count: int) -> Work:
    return lambda: run.folder(corpus_job(run))


def _tagging(run: Run, count: int) -> Work:
    from recipeplan.tagging.english import english

    english()
    recipes = corpus(run)["train"].select(range(count))
    return lambda: write_plans(recipes, run.tagger, run.store.root / f"{count}.jsonl")


def _tokenising(run: Run, count: int) -> Work:
    from transformers import AutoTokenizer

    from recipeplan.training.examples import write_examples
    from recipeplan.training.tasks import generator_task

    task = generator_task(corpus(run)["train"].select(range(count)), {})
    tokenizer = AutoTokenizer.from_pretrained(run.settings.generator.base)
    tokenizer.add_tokens(list(task.new_tokens), special_tokens=True)
    encode = task.encoder(tokenizer)
    return lambda: write_examples(task.recipes, encode, run.store.root / "examples.arrow")
