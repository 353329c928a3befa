"""The whole run, in order."""

from collections.abc import Iterator

from recipeplan.experiments import beyond, cases, geluykens, liu
from recipeplan.experiments.run import Run
from recipeplan.experiments.scaling import scaling_stage
from recipeplan.experiments.timing import benchmark_stage, races
from recipeplan.store import Stage


def result_stages(run: Run) -> Iterator[Stage]:
    """Every stage but the corpus and the benchmark, each after those that it needs.

    Lazy, since the test systems' keys depend on the chosen alpha.
    """
    yield from liu.stages(run)
    yield from beyond.stages(run)
    yield from cases.stages(run)
    yield from geluykens.stages(run)


def all_stages(run: Run) -> Iterator[Stage]:
    """The benchmark comes last, and wants the device to itself."""
    yield from result_stages(run)
    yield from (benchmark_stage(run, race) for race in races(run))


def recorded_stages(run: Run) -> Iterator[Stage]:
    yield from all_stages(run)
    if run.settings.bench_corpus:
        yield scaling_stage(run)
