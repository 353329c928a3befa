"""The whole run, in order."""

from collections.abc import Iterator

from recipeplan.experiments import beyond, cases, cookable, geluykens, liu
from recipeplan.experiments.run import Run
from recipeplan.experiments.scaling import scaling_job
from recipeplan.experiments.timing import benchmark_job, one_recipe_job, ratios
from recipeplan.store.jobs import Job


def result_jobs(run: Run) -> Iterator[Job]:
    """Every job but the corpus and the benchmark, each after those that it needs.

    Lazy, since the test systems' keys depend on the chosen alpha.
    """
    yield from liu.jobs(run)
    yield from beyond.jobs(run)
    yield from cookable.jobs(run)
    yield from cases.jobs(run)
    yield from geluykens.jobs(run)


def all_jobs(run: Run) -> Iterator[Job]:
    """The benchmark comes last, and wants the device to itself."""
    yield from result_jobs(run)
    yield from (benchmark_job(run, ratio) for ratio in ratios(run))


def recorded_jobs(run: Run) -> Iterator[Job]:
    yield from all_jobs(run)
    if run.settings.bench_corpus:
        yield scaling_job(run)
        yield one_recipe_job(run)
