"""The whole run, in order."""

from collections.abc import Iterator

from recipeplan.experiments import beyond, cases, geluykens, liu
from recipeplan.experiments.run import Run
from recipeplan.experiments.timing import RACES, benchmark_stage
from recipeplan.store import Stage


def all_stages(run: Run) -> Iterator[Stage]:
    """Every stage but the corpus, each after those that it needs.

    Lazy, since the test systems' keys depend on the chosen alpha.
    """
    yield from liu.stages(run)
    yield from beyond.stages(run)
    yield from cases.stages(run)
    yield from geluykens.stages(run)
    yield from (benchmark_stage(run, race) for race in RACES)
