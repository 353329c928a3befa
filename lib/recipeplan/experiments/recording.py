"""Building a whole run, and copying it into the recorded run."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from recipeplan.experiments.pipeline import all_jobs, recorded_jobs
from recipeplan.experiments.run import Run
from recipeplan.locations import RESULTS, SHIPPED
from recipeplan.runtime.devices import release_memory
from recipeplan.store.jobs import MANIFEST, Job, read_manifest
from recipeplan.writing.shipped import forget_models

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
    for job in all_jobs(run, chapter):
        run.folder(job)
    forget_models()  # the chapters' kernels need the GPU next
    release_memory()


def record(run: Run, results: Path = RESULTS, shipped: Path = SHIPPED) -> None:
    """Make the recorded run equal to this one, building what is missing."""
    reproduce(run)
    kept = copy_jobs(run, recorded_jobs(run), results, shipped)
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
