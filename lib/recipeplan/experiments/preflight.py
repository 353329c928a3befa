"""What `make reproduce` checks before it starts: the data, the device, the disk and the time."""

import logging
import shutil
import time

from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import corpus, corpus_name
from recipeplan.experiments.estimates import Cost, decoding_costs, training_cost
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import (
    classifier_job,
    fast_guide_job,
    generator_job,
    planner_job,
)
from recipeplan.experiments.translating import PROBLEMS, Entry, translator_job
from recipeplan.runtime.provenance import hardware

WEEK = 7 * 24 * 3600
_EFFICIENCY = {"cpu": 0.7, "cuda": 0.25}  # of a large matrix product's speed
_SPARE_BYTES = 2e8
_BRIEF = "a minute or so"

log = logging.getLogger(__name__)


def preflight(run: Run, go_on: bool = False) -> None:
    """Reads the whole corpus, so that a broken record stops the run now."""
    import torch

    sizes = {name: len(split) for name, split in corpus(run).items()}
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda" and run.settings.precision == "bf16" and not torch.cuda.is_bf16_supported():
        raise RecipeplanError(f"{hardware()} has no bfloat16; pass SET=precision=fp32")
    costs = _trainings_left(run, sizes["train"]) + decoding_costs(run.settings, sizes["test"])
    speed = operations_per_second(device, run.settings.precision) * _EFFICIENCY[device]
    seconds = sum(cost.operations for cost in costs) / speed
    needed = (
        sum(cost.kept_bytes for cost in costs)
        + max(cost.passing_bytes for cost in costs)
        + _SPARE_BYTES
    )
    free = shutil.disk_usage(run.store.root).free

    log.info("Profile %s on %s", run.settings.profile, hardware())
    log.info(
        "%s: %s recipes", corpus_name(run), ", ".join(f"{n:,} {name}" for name, n in sizes.items())
    )
    brief = []
    for cost in costs:
        if (takes := duration(cost.operations / speed)) == _BRIEF:
            brief.append(cost.name)
        else:
            log.info("  %-36s %s", cost.name, takes)
    if brief:
        log.info("  A minute or so each: %s", "; ".join(brief))
    log.info(
        "Roughly %s on one device, less any decoding that is stored, and then the book",
        duration(seconds),
    )
    log.info(
        "Disk: about %.1f GB of the %.1f GB free, and the models' downloads",
        needed / 1e9,
        free / 1e9,
    )
    if needed > free and not go_on:
        raise RecipeplanError(
            f"{run.store.root} has {free / 1e9:.1f} GB free, and this run needs about "
            f"{needed / 1e9:.1f}. Name another place with RUNS=, or pass FORCE=1 to go on"
        )
    if device == "cpu" and seconds >= WEEK and not go_on:
        raise RecipeplanError(
            f"no GPU was found, and this run would take about {duration(seconds)} here. "
            "Pass FORCE=1 to go on, or PROFILE=small with SET=max_recipes=3000 for a smaller run"
        )


def _trainings_left(run: Run, recipes: int) -> list[Cost]:
    jobs = [
        (job.name, job)
        for job in (
            classifier_job(run),
            fast_guide_job(run),
            planner_job(run),
            generator_job(run),
        )
        if not run.settings.checkpoints
    ]
    jobs += [
        (name, translator_job(run, Entry(name, problem)))
        for name in run.settings.translators
        for problem in PROBLEMS
    ]
    return [
        training_cost(run.settings, role, recipes)._replace(name=f"Train {job.name}")
        for role, job in jobs
        if not run.store.find(job)
    ]


def operations_per_second(device: str, precision: str) -> float:
    import torch

    size = 4096 if device == "cuda" else 512
    matrix = torch.ones(
        size, size, device=device, dtype=torch.bfloat16 if precision == "bf16" else torch.float32
    )
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()  # waits for a GPU
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


def duration(seconds: float) -> str:
    for unit, length in [("days", 86400), ("hours", 3600), ("minutes", 60)]:
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return _BRIEF
