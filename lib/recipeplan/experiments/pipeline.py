"""The whole run, in order."""

from collections.abc import Callable, Iterator

from recipeplan.experiments import cases, geluykens, liu
from recipeplan.experiments.run import Run
from recipeplan.experiments.timing import benchmark_job, ratios
from recipeplan.experiments.training import generator_job
from recipeplan.store.jobs import Job


def benchmark_jobs(run: Run) -> Iterator[Job]:
    yield from (benchmark_job(run, ratio) for ratio in ratios(run))


_TABLE_4 = (liu.alpha_jobs, liu.table_4_jobs)
_RESULTS = (liu.jobs, cases.jobs, geluykens.jobs)
# The slow jobs behind each chapter, which builds any quick one itself. One not listed needs all.
CHAPTER_JOBS: dict[str, tuple[Callable[[Run], Iterator[Job]], ...]] = {
    **dict.fromkeys(["usage", "python", "formats", "layout", "credits", "protocol"], ()),
    **dict.fromkeys(["own-system", "own-domain", "beyond"], ()),
    **dict.fromkeys(["data", "tagging", "translation"], (liu.data_jobs,)),
    **dict.fromkeys(["planner", "plan-lengths"], (liu.planner_jobs,)),
    "classifier": (liu.classifier_jobs,),
    **dict.fromkeys(["method", "alpha"], (liu.alpha_jobs,)),
    "neurologic": (lambda run: iter([generator_job(run)]),),
    "generation": _TABLE_4,
    "human-evaluation": (liu.classifier_jobs, *_TABLE_4),
    "case-studies": (*_TABLE_4, cases.jobs),
    "explorer": _TABLE_4,
    "speed": (benchmark_jobs,),
    **dict.fromkeys(
        ["translation-results", "translation-claims"], (liu.alpha_jobs, geluykens.jobs)
    ),
}


def result_jobs(run: Run, chapter: str = "") -> Iterator[Job]:
    """Every job but the corpus and the benchmark, or a chapter's.

    Lazy, since the test systems' keys depend on the chosen alpha.
    """
    for jobs in CHAPTER_JOBS.get(chapter, _RESULTS):
        if jobs is not benchmark_jobs:
            yield from jobs(run)


def all_jobs(run: Run, chapter: str = "") -> Iterator[Job]:
    """The benchmark comes last, and wants the device to itself."""
    yield from result_jobs(run, chapter)
    if chapter not in CHAPTER_JOBS or benchmark_jobs in CHAPTER_JOBS[chapter]:
        yield from benchmark_jobs(run)
