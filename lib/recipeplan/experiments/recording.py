"""Building a whole run, and copying it into the recorded run."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from recipeplan.experiments.pipeline import all_stages, recorded_stages
from recipeplan.experiments.run import Run
from recipeplan.locations import RESULTS, SHIPPED
from recipeplan.store import MANIFEST, Stage, read_manifest

SHIPPED_STAGES = (
    "generator",
    "similar_plans",
    "classifier",
    "fast_guide",
    "ingredients",
    "alpha",
    "bart_p1",
    "bart_p2",
)


def reproduce(run: Run) -> None:
    run = replace(run, long_training=True)
    for stage in all_stages(run):
        run.folder(stage)


def record(run: Run, results: Path = RESULTS, shipped: Path = SHIPPED) -> None:
    """Make the recorded run equal to this one, building what is missing."""
    reproduce(run)
    kept = copy_stages(run, recorded_stages(run), results, shipped)
    for root in (results, shipped):
        for manifest in list(root.glob(f"*/*/{MANIFEST}")):
            if manifest.parent not in kept:
                shutil.rmtree(manifest.parent)


def copy_stages(run: Run, stages: Iterable[Stage], results: Path, shipped: Path) -> set[Path]:
    targets = set()
    for stage in stages:
        source = run.folder(stage)
        target = (shipped if stage.name in SHIPPED_STAGES else results) / stage.name / stage.key
        targets.add(target)
        if source != target:
            target.mkdir(parents=True, exist_ok=True)
            for name in [*read_manifest(source)["files"], MANIFEST]:
                shutil.copyfile(source / name, target / name)
    return targets
