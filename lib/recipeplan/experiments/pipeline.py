"""A whole run: its jobs in order, the checks before it starts, and the results that end it."""

import json
import logging
import shutil
from pathlib import Path

from recipeplan.errors import RecipeplanError
from recipeplan.experiments import data, geluykens, liu, planning, training
from recipeplan.experiments.facts import counts_job, recipes_job
from recipeplan.experiments.outputs import outputs_job, scores_job
from recipeplan.experiments.run import Run
from recipeplan.metrics.scoring import wordnet
from recipeplan.recipes.tagger import english
from recipeplan.runtime.devices import Placement, cores, hardware, release_memory
from recipeplan.runtime.files import checksum, digest, user_path, write_json
from recipeplan.settings import Scratch
from recipeplan.shipped import forget_models
from recipeplan.store.jobs import FINISHED, Job
from recipeplan.store.results import SCHEMA, Results, write_results

_KEPT_TRANSLATORS = ("gpt2", "bart")  # adapters are small; the others' weights stay in the store
_PLANS = ("plans/", "reference_plans")
# The starts of the names of the jobs that a chapter reads. One that is not listed reads any.
_CHAPTER_JOBS = {
    **dict.fromkeys(["protocol", "reproducing", "own-system", "usage", "python", "formats"], ()),
    "credits": (),
    "method": ("generator", "classifier", "planner", "recipes"),
    "planner": (*_PLANS, "planner", "recipes"),
    "plan-lengths": _PLANS,
    "classifier": ("classifie", "near_copies"),
    "translation": ("counts",),
    "translation-results": ("translations/", "eight_metrics/"),
}
_TIMED_RECIPES = 1000
_NIGHT = 8  # hours
_SPARE_BYTES = 2e8

log = logging.getLogger(__name__)


def benchmark_job(run: Run) -> Job:
    """Its result names the device. `make reproduce` times the one that it runs on."""
    s, roles = run.settings, ("generator", "classifier", "adapter")
    trained = {role: training.weights_job(run, role) for role in roles}

    def build(folder: Path) -> None:
        from recipeplan.experiments.benchmark import Workload, run_benchmark

        recipes = data.sample(run, "test")[:_TIMED_RECIPES]
        plans = planning.predicted_plans(run, "test")
        weights = {role: run.folder(job) for role, job in trained.items()}
        planned = [plans[recipe.id] for recipe in recipes]
        workload = Workload(weights, run.schema, recipes, planned, s, Placement(s.device))
        texts = [recipe.instructions for recipe in recipes]
        write_json(folder / "benchmark.json", run_benchmark(workload, texts))

    names = ("bench_recipes", "bench_tokens", "test_recipes", "max_new_tokens", "alpha")
    inputs = {name: getattr(s, name) for name in (*names, "candidates", "beams")}
    parents = [*trained.values(), planning.plans_job(run, "test")]
    return Job("benchmark", 4, inputs, build, parents)


def named_jobs(run: Run, chapter: str = "") -> dict[str, Job]:
    """All jobs of a results folder or of a chapter, by their names, in the order of work."""
    jobs = {
        "ingredients": data.ingredients_job(run),
        "near_copies": data.near_copies_job(run),
        "recipes": recipes_job(run),
        "counts": counts_job(run),
        "reference_plans": planning.reference_plans_job(run),
        **{role: training.weights_job(run, role) for role in training.ROLES},
        "classified": planning.classified_job(run),
        **{f"plans/{split}": planning.plans_job(run, split) for split in ("validation", "test")},
    }
    for name, system in liu.named_systems(run).items():
        if system.model != "person":
            jobs[f"outputs/{name}"] = outputs_job(run, system)
        jobs[f"scores/{name}"] = scores_job(run, system)
    jobs["cases"] = liu.cases_job(run)
    for entry in geluykens.entries(run):
        if entry.model in _KEPT_TRANSLATORS:
            jobs[entry.model] = geluykens.translator_job(run, entry.model)
        jobs[f"translations/{entry.name}"] = geluykens.translations_job(run, entry)
        jobs[f"eight_metrics/{entry.name}"] = geluykens.eight_metrics_job(run, entry)
    jobs["benchmark"] = benchmark_job(run)  # last, since it wants the device to itself
    starts = ("ingredients", *_CHAPTER_JOBS.get(chapter, ("",)))
    return {name: job for name, job in jobs.items() if name.startswith(starts)}


def preflight(run: Run, go_on: bool = False, chapter: str = "") -> None:
    """Whatever would stop the run hours in should stop it now."""
    device = run.placement.torch_device(insist=True)
    run.training_placement.torch_dtype()  # refuses a card that lacks it
    log.info("Profile %s on %s", run.settings.profile, hardware(device))
    sizes = _corpus_sizes(run)
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
    log.info("%s: %s recipes", run.corpus_name, counts)
    roles = _trainings_left(run, chapter)
    costs = [training.training_cost(run.settings, role, sizes["train"]) for role in roles]
    if device.type == "cpu":
        _check_time(costs, go_on)
    data.corpus(run)
    if not chapter:  # it needs only some of the downloads
        _fetch(run)
    _check_disk(run, costs, go_on)


def _corpus_sizes(run: Run) -> dict[str, int]:
    """The study's are known without its download."""
    if (ours := Results().about["corpus"])["key"] == data.corpus_job(run).key:
        return dict(ours["recipes"])
    return {name: len(split) for name, split in data.corpus(run).items()}


def _trainings_left(run: Run, chapter: str) -> list[str]:
    def unbuilt(job: Job) -> set[str]:
        return set() if run.store.find(job) else {job.name}.union(*map(unbuilt, job.parents))

    s, left = run.settings, set().union(*map(unbuilt, named_jobs(run, chapter).values()))
    left -= set(training.CHECKPOINT_ROLES if s.checkpoints else ())
    return [role for role in (*training.ROLES, *s.translators) if role in left]


def _check_time(costs: list[training.Cost], go_on: bool) -> None:
    hours = sum(cost.operations for cost in costs) / (training.TWO_CORES * cores() / 2) / 3600
    if hours >= _NIGHT and not go_on:
        time = f"{hours / 24:,.0f} days" if hours >= 48 else f"{hours:.0f} hours"
        raise RecipeplanError(
            f"there is no GPU in use, and on this CPU the training alone would take about {time}. "
            "`make verify` checks our results in minutes. Pass FORCE=1 to go on, or "
            "PROFILE=small with SET=max_recipes=3000 for a smaller run"
        )
    if hours >= 1:
        log.info("Training will take roughly %.0f hours on this CPU", hours)


def _fetch(run: Run) -> None:
    from recipeplan.models.loading import fetch_model

    s = run.settings
    english()
    wordnet()
    roles = (*training.ROLES, "matcher", "language_model", *s.translators)
    models = (getattr(s, role) for role in roles)
    for name, tiny in {(m.base, m.tiny): None for m in models if not isinstance(m, Scratch)}:
        fetch_model(name, weights=not tiny)


def _check_disk(run: Run, costs: list[training.Cost], go_on: bool) -> None:
    passing = max((cost.passing_bytes for cost in costs), default=0)
    needed = sum(cost.kept_bytes for cost in costs) + passing + _SPARE_BYTES
    free = shutil.disk_usage(run.store.root).free
    log.info("Disk: about %.1f GB of the %.1f GB free", needed / 1e9, free / 1e9)
    if needed > free and not go_on:
        raise RecipeplanError(
            f"{run.store.root} has {free / 1e9:.1f} GB free, and this run needs about "
            f"{needed / 1e9:.1f}. Name another place with RUNS=, or pass FORCE=1 to go on"
        )


def results_folder(run: Run) -> Path:
    """Named by all that decides its figures, so no other settings can share it."""
    schema = [checksum(user_path(run.settings.schema))] if run.settings.schema else []
    key = digest(json.dumps([run.decisive_settings, data.corpus_job(run).key, *schema]))
    return run.store.root / FINISHED / f"{run.settings.profile}-{key}"


def reproduce(run: Run, chapter: str = "") -> Results:
    """Build each job that the store lacks, and write the results of all that it then holds."""
    for job in named_jobs(run, chapter).values():
        run.folder(job)
    forget_models()  # the chapters' kernels need the GPU next
    release_memory()
    schema = {SCHEMA: user_path(run.settings.schema)} if run.settings.schema else {}
    keep_results(run, results_folder(run), schema)
    return Results(results_folder(run))


def keep_results(run: Run, folder: Path, others: dict[str, Path]) -> None:
    """``others`` are files that no job made, by their names in the folder."""
    found = {name: run.store.find(job) for name, job in named_jobs(run).items()}
    about = {
        "profile": run.settings.profile,
        "settings": run.decisive_settings,
        "corpus": {
            "name": run.corpus_name,
            "recipes": _corpus_sizes(run),
            "key": data.corpus_job(run).key,
            "sha256": data.corpus_digest(run),
        },
        **{
            name: {row: list(seeds) for row, seeds in table.items()}
            for name, table in liu.tables(run).items()
        },
    }
    write_results(folder, about, {name: job for name, job in found.items() if job}, others)
