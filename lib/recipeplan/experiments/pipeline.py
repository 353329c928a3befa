"""A whole run: its jobs in order, the checks before it starts, and keeping its results."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from recipeplan.errors import RecipeplanError
from recipeplan.experiments import cases, geluykens, liu
from recipeplan.experiments.data import corpus, corpus_job
from recipeplan.experiments.geluykens import translations_job, translator_job
from recipeplan.experiments.results import describe_run, named_jobs
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import (
    TWO_CORES,
    Cost,
    classifier_job,
    fast_guide_job,
    generator_job,
    planner_job,
    training_cost,
)
from recipeplan.metrics.scoring import wordnet
from recipeplan.models.loading import fetch_model
from recipeplan.recipes.tagger import english
from recipeplan.runtime import parallel
from recipeplan.runtime.devices import Placement, hardware, provenance, release_memory
from recipeplan.runtime.files import write_json
from recipeplan.runtime.parallel import cores
from recipeplan.settings import RESULTS, SHIPPED, Scratch
from recipeplan.shipped import forget_models
from recipeplan.store.jobs import MANIFEST, Job, read_manifest
from recipeplan.store.records import UNFINISHED, Record


def benchmark_job(run: Run) -> Job:
    """Its result names the device. `make reproduce` times the one that it runs on."""
    s = run.settings

    def build(folder: Path) -> None:
        from recipeplan.experiments.benchmark import Workload, run_benchmark

        workload = Workload.of(run.changed(alpha=None), Placement(s.device))
        write_json(folder / "benchmark.json", run_benchmark(workload))

    inputs = {"recipes": s.bench_recipes, "max_new_tokens": s.bench_tokens, "width": s.candidates}
    return Job("benchmark", 3, inputs, build, [generator_job(run), classifier_job(run)])


_TABLE_4 = (liu.alpha_jobs, liu.table_4_jobs)
_RESULTS = (liu.jobs, cases.jobs, geluykens.jobs)
# The slow jobs behind each chapter, which builds any quick one itself. One not listed needs all.
CHAPTER_JOBS: dict[str, tuple[Callable[[Run], Iterator[Job]], ...]] = {
    **dict.fromkeys(["protocol", "reproducing", "own-system", "usage", "python", "formats"], ()),
    **dict.fromkeys(["tagging", "translation", "credits"], ()),
    **dict.fromkeys(["planner", "plan-lengths"], (liu.planner_jobs,)),
    "classifier": (liu.classifier_jobs,),
    "method": (liu.alpha_jobs,),
    "data": _TABLE_4,
    **dict.fromkeys(["generation", "human-evaluation", "beyond"], (liu.jobs,)),
    "case-studies": (*_TABLE_4, cases.jobs),
    "translation-results": (geluykens.jobs,),
}

log = logging.getLogger(__name__)


def result_jobs(run: Run, chapter: str = "") -> Iterator[Job]:
    """Every job but the corpus and the benchmark, or a chapter's.

    Lazy, since the test systems' keys depend on the chosen alpha.
    """
    for jobs in CHAPTER_JOBS.get(chapter, _RESULTS):
        yield from jobs(run)


def all_jobs(run: Run, chapter: str = "") -> Iterator[Job]:
    """The benchmark comes last, and wants the device to itself."""
    yield from result_jobs(run, chapter)
    if chapter in ("", "beyond"):
        yield benchmark_job(run)


WEEK = 7 * 24  # hours
_SPARE_BYTES = 2e8


def preflight(run: Run, go_on: bool = False) -> None:
    """Whatever would stop the run hours in should stop it now."""
    device = run.placement.torch_device(insist=True)
    run.training_placement.torch_dtype()  # refuses a card that lacks it
    log.info("Profile %s on %s", run.settings.profile, hardware(device))
    sizes = {name: len(split) for name, split in corpus(run).items()}
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
    log.info("%s: %s recipes", run.corpus_name, counts)
    _fetch(run)
    costs = [training_cost(run.settings, role, sizes["train"]) for role in _trainings_left(run)]
    _check_disk(run, costs, go_on)
    if device.type == "cpu":
        _check_time(costs, go_on)


def _fetch(run: Run) -> None:
    s, has_additions = run.settings, not run.store.record
    english()
    wordnet()
    roles = ["generator", "planner", "classifier", "matcher", *s.translators]
    if has_additions:
        roles += ["language_model", *([] if s.checkpoints else ["fast_guide"])]
    models = (getattr(s, role) for role in roles)
    for name, tiny in {(m.base, m.tiny): None for m in models if not isinstance(m, Scratch)}:
        fetch_model(name, weights=not tiny)


def _check_disk(run: Run, costs: list[Cost], go_on: bool) -> None:
    passing = max((cost.passing_bytes for cost in costs), default=0)
    needed = sum(cost.kept_bytes for cost in costs) + passing + _SPARE_BYTES
    free = shutil.disk_usage(run.store.root).free
    log.info("Disk: about %.1f GB of the %.1f GB free", needed / 1e9, free / 1e9)
    if needed > free and not go_on:
        raise RecipeplanError(
            f"{run.store.root} has {free / 1e9:.1f} GB free, and this run needs about "
            f"{needed / 1e9:.1f}. Name another place with RUNS=, or pass FORCE=1 to go on"
        )


def _check_time(costs: list[Cost], go_on: bool) -> None:
    hours = sum(cost.operations for cost in costs) / (TWO_CORES * cores() / 2) / 3600
    if hours >= WEEK and not go_on:
        raise RecipeplanError(
            f"on the CPU, training would take about {hours / 24:,.0f} days here. "
            "Pass FORCE=1 to go on, or PROFILE=small with SET=max_recipes=3000"
        )
    if hours >= 1:
        log.info("Training will take roughly %.0f hours on this CPU", hours)


def _trainings_left(run: Run) -> list[str]:
    """Their roles. A translator's comes once for each problem."""
    own = [classifier_job, generator_job]
    if run.settings.plans_from == "bart":
        own.append(planner_job)
    if not run.store.record:
        own.append(fast_guide_job)
    jobs = [] if run.settings.checkpoints else [make(run) for make in own]
    left = [job.name for job in jobs if not run.store.find(job)]
    for entry in geluykens.entries(run):
        if not any(run.store.find(make(run, entry)) for make in (translator_job, translations_job)):
            left.append(entry.model)
    return left


SHIPPED_JOBS = (
    "generator",
    "similar_plans",
    "classifier",
    "fast_guide",
    "ingredients",
    "bart_p1",
    "bart_p2",
)


def reproduce(run: Run, chapter: str = "") -> None:
    run = replace(run, long_training=True)
    if run.store.record:
        fill_record(run, run.store.record, run.folder)
    else:
        for job in all_jobs(run, chapter):
            run.folder(job)
    forget_models()  # the chapters' kernels need the GPU next
    release_memory()


def fill_record(run: Run, record: Record, build: Callable[[Job], object]) -> None:
    """Build what the record lacks, and copy each job into it as it ends."""

    def keep(name: str, job: Job) -> None:
        build(job)
        if parallel.is_first():
            record.keep(name, run.folder(job))

    jobs = named_jobs(run)
    if parallel.is_first():
        _describe(run, record, jobs)
    for name, job in jobs.items():
        if job.name == "translations" and not parallel.agreed(bool(run.store.find(job))):
            keep(f"{UNFINISHED}/weights", job.parents[0])  # too large to stay once they are decoded
        keep(name, job)
    if parallel.is_first():
        for name in record.jobs.keys() - jobs.keys():
            record.remove(name)
        shutil.rmtree(record.folder / UNFINISHED, ignore_errors=True)


def check_corpus(run: Run, record: Record) -> str:
    """The digest of the cleaned splits. A record cannot go on, or be read, with other text."""
    found = hashlib.sha256()
    for split in corpus(run).values():
        for batch in split.iter(1000):
            found.update(json.dumps(batch).encode())
    recorded = record.manifest.get("corpus", {})
    if recorded.get("key") == corpus_job(run).key and recorded["sha256"] != found.hexdigest():
        raise RecipeplanError(
            f"the corpus no longer reads as it did for {record.folder}. Check out commit "
            f"{record.manifest['commit']}, or delete {record.folder / MANIFEST} to start again"
        )
    return found.hexdigest()


def _describe(run: Run, record: Record, jobs: dict[str, Job]) -> None:
    """A record that is whole is left as it is, whatever commit finds it so."""
    facts = describe_run(run)
    facts["corpus"] |= {"key": corpus_job(run).key, "sha256": check_corpus(run, record)}
    keys = {name: job["key"] for name, job in record.jobs.items()}
    if keys != {name: job.key for name, job in jobs.items()}:
        record.update({"commit": provenance()["commit"], **facts})


def record(run: Run, results: Path = RESULTS, shipped: Path = SHIPPED) -> None:
    """Make the small profile's recorded run equal to this one, building what is missing."""
    reproduce(run)
    kept = copy_jobs(run, all_jobs(run), results, shipped)
    for root in (results, shipped):
        for manifest in list(root.glob(f"*/*/{MANIFEST}")):
            if manifest.parent not in kept:
                shutil.rmtree(manifest.parent)


def copy_jobs(run: Run, jobs: Iterable[Job], results: Path, shipped: Path) -> set[Path]:
    targets = set()
    for job in jobs:
        source = run.folder(job)
        target = (shipped if job.name in SHIPPED_JOBS else results) / job.name / job.key
        targets.add(target)
        if source != target:
            target.mkdir(parents=True, exist_ok=True)
            for name in [*read_manifest(source)["files"], MANIFEST]:
                shutil.copyfile(source / name, target / name)
    return targets
