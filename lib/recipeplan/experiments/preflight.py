"""What `make reproduce` checks before it starts: the device, the data, downloads, disk and time."""

import logging
import shutil

from recipeplan.errors import RecipeplanError
from recipeplan.experiments import geluykens
from recipeplan.experiments.data import corpus, corpus_name
from recipeplan.experiments.estimates import TWO_CORES, Cost, training_cost
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import (
    classifier_job,
    fast_guide_job,
    generator_job,
    planner_job,
)
from recipeplan.experiments.translating import translations_job, translator_job
from recipeplan.metrics.wordnet import wordnet
from recipeplan.models.loading import fetch_model
from recipeplan.runtime.parallel import cores
from recipeplan.runtime.provenance import hardware
from recipeplan.settings import Scratch
from recipeplan.tagging.english import english

WEEK = 7 * 24  # hours
_SPARE_BYTES = 2e8

log = logging.getLogger(__name__)


def preflight(run: Run, go_on: bool = False) -> None:
    """Whatever would stop the run hours in should stop it now."""
    device = run.placement.torch_device(insist=True)
    run.training_placement.torch_dtype()  # refuses a card that lacks it
    log.info("Profile %s on %s", run.settings.profile, hardware(device))
    sizes = {name: len(split) for name, split in corpus(run).items()}
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
    log.info("%s: %s recipes", corpus_name(run), counts)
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
    own = [classifier_job, planner_job, generator_job]
    if not run.store.record:
        own.append(fast_guide_job)
    jobs = [] if run.settings.checkpoints else [make(run) for make in own]
    left = [job.name for job in jobs if not run.store.find(job)]
    for entry in geluykens.entries(run):
        if not any(run.store.find(make(run, entry)) for make in (translator_job, translations_job)):
            left.append(entry.model)
    return left
