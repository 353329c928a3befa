"""Building a whole run, and keeping its results in the checkout."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import corpus, corpus_job
from recipeplan.experiments.pipeline import all_jobs
from recipeplan.experiments.results import describe_run, named_jobs
from recipeplan.experiments.run import Run
from recipeplan.locations import RESULTS, SHIPPED
from recipeplan.runtime import distributed
from recipeplan.runtime.devices import release_memory
from recipeplan.runtime.provenance import provenance
from recipeplan.shipped import forget_models
from recipeplan.store.jobs import MANIFEST, Job, read_manifest
from recipeplan.store.records import UNFINISHED, Record

SHIPPED_JOBS = (
    "generator",
    "similar_plans",
    "classifier",
    "fast_guide",
    "ingredients",
    "alpha",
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
        if distributed.is_first():
            record.keep(name, run.folder(job))

    jobs = named_jobs(run)
    if distributed.is_first():
        _describe(run, record, jobs)
    for name, job in jobs.items():
        if job.name == "translations" and not distributed.agreed(bool(run.store.find(job))):
            keep(f"{UNFINISHED}/weights", job.parents[0])  # too large to stay once they are decoded
        keep(name, job)
    if distributed.is_first():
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
