"""What `make reproduce` does before it starts: the device, the data, downloads, disk and time."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from recipeplan.errors import RecipeplanError
from recipeplan.experiments import cookable, liu
from recipeplan.experiments.data import corpus, corpus_name
from recipeplan.experiments.estimates import training_cost
from recipeplan.experiments.outputs import outputs_job
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import (
    classifier_job,
    fast_guide_job,
    generator_job,
    planner_job,
)
from recipeplan.experiments.translating import PROBLEMS, Entry, translations_job, translator_job
from recipeplan.experiments.trials import Trials
from recipeplan.metrics.wordnet import wordnet
from recipeplan.models.loading import fetch_checkpoint, fetch_model
from recipeplan.runtime.devices import release_memory
from recipeplan.runtime.provenance import hardware
from recipeplan.settings import Scratch
from recipeplan.tagging.english import english

WEEK = 7 * 24 * 3600
_SPARE_BYTES = 2e8
_BRIEF = "a minute or so"

log = logging.getLogger(__name__)


def preflight(run: Run, go_on: bool = False) -> None:
    """Whatever would stop the run hours in should stop it now."""
    device = run.placement.torch_device(insist=True)
    run.placement.torch_dtype()  # refuses a card that lacks it
    log.info("Profile %s on %s", run.settings.profile, hardware(device))
    sizes = {name: len(split) for name, split in corpus(run).items()}
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
    log.info("%s: %s recipes", corpus_name(run), counts)
    _fetch(run)
    _check_disk(run, sizes["train"], go_on)
    if run.settings.profile != "smoke":  # whose jobs are no longer than their trials
        _check_time(run, sizes["test"], go_on)


def _check_time(run: Run, test_recipes: int, go_on: bool) -> None:
    log.info("Timing a short trial of each job that is left")
    is_cpu = run.placement.torch_device().type == "cpu"
    total, brief = 0.0, []
    for name, seconds in chain(_training_times(run), _decoding_times(run, test_recipes)):
        release_memory()
        total += seconds
        if duration(seconds) == _BRIEF:
            brief.append(name)
        else:
            log.info("  %-36s %s", name, duration(seconds))
        if is_cpu and total >= WEEK and not go_on:
            raise RecipeplanError(
                f"on the CPU, this run would take more than {duration(total)} here. "
                "Pass FORCE=1 to go on, or PROFILE=small with SET=max_recipes=3000"
            )
    if brief:
        log.info("  A minute or so each: %s", "; ".join(brief))
    log.info("Roughly %s on one device, and then tagging, scoring and the book", duration(total))


def _fetch(run: Run) -> None:
    s = run.settings
    english()
    wordnet()
    roles = [
        "generator",
        "planner",
        "classifier",
        "language_model",
        "judge",
        "matcher",
        *s.translators,
    ]
    models = (getattr(s, role) for role in (roles if s.checkpoints else [*roles, "fast_guide"]))
    for name, tiny in {(m.base, m.tiny): None for m in models if not isinstance(m, Scratch)}:
        fetch_model(name, weights=not tiny)
    if s.large_model_recipes and not s.large_model.tiny:
        fetch_checkpoint(s.large_model.base)


def _check_disk(run: Run, recipes: int, go_on: bool) -> None:
    costs = [training_cost(run.settings, role, recipes) for role in _trainings_left(run)]
    passing = max((cost.passing_bytes for cost in costs), default=0)
    needed = sum(cost.kept_bytes for cost in costs) + passing + _SPARE_BYTES
    free = shutil.disk_usage(run.store.root).free
    log.info("Disk: about %.1f GB of the %.1f GB free", needed / 1e9, free / 1e9)
    if needed > free and not go_on:
        raise RecipeplanError(
            f"{run.store.root} has {free / 1e9:.1f} GB free, and this run needs about "
            f"{needed / 1e9:.1f}. Name another place with RUNS=, or pass FORCE=1 to go on"
        )


def _trainings_left(run: Run) -> list[str]:
    """Their roles. A translator's comes once for each problem."""
    own = (
        ()
        if run.settings.checkpoints
        else (classifier_job, fast_guide_job, planner_job, generator_job)
    )
    jobs = [(job.name, job) for job in (make(run) for make in own)]
    jobs += [(entry.model, translator_job(run, entry)) for entry in _entries(run)]
    return [role for role, job in jobs if not run.store.find(job)]


def _entries(run: Run) -> list[Entry]:
    return [Entry(name, problem) for name in run.settings.translators for problem in PROBLEMS]


def _training_times(run: Run) -> Iterator[tuple[str, float]]:
    trials = Trials(run)
    for role, count in Counter(_trainings_left(run)).items():
        yield f"Train {role}", count * trials.training(role)


def _decoding_times(run: Run, test_recipes: int) -> Iterator[tuple[str, float]]:
    """A block of Table 4 counts in full until its last decoded row is stored."""
    s, trials = run.settings, Trials(run)
    test, validation = (min(size, test_recipes) for size in (s.test_recipes, s.validation_recipes))
    guard, zero_shot = min(s.guard_recipes, test), min(s.language_model_recipes, test)
    strict = min(s.strict_recipes + 5 * s.ablation_recipes, test)
    blocks = {  # the recipes that each method writes
        "Decode Table 4": {
            "top-k": s.sampling_seeds * test,
            "beam": test,
            "neurologic": test + len(s.no_repeat_trials) * guard,
            "plan-aware": 2 * test + len(s.alphas) * validation,
        },
        "Decode it zero-shot": {
            "top-k": (s.language_model_seeds + 1) * zero_shot,
            "beam": 2 * zero_shot + strict,  # the model's passes outweigh the rest of the search
            "plan-aware": 2 * zero_shot + strict,
        },
    }
    for is_zero_shot, (name, recipes) in enumerate(blocks.items()):
        if not _is_decoded(run, bool(is_zero_shot)):
            seconds = trials.writing(bool(is_zero_shot))
            yield name, sum(count * seconds(method) for method, count in recipes.items())
    large = min(s.large_model_recipes, test)
    if large and not (_is_decoded(run, True) and cookable.is_stored(run)):
        # Two checked rows, and two greedy ones that take about half as long.
        count = 2.5 * large + min(s.large_model_head, large) / 2
        yield "Decode the large model", count * trials.checking()
    left = (
        entry.model for entry in _entries(run) if not run.store.find(translations_job(run, entry))
    )
    for role, count in Counter(left).items():
        yield f"Decode {role}", count * min(s.translation_recipes, test) * trials.translating(role)


def _is_decoded(run: Run, zero_shot: bool) -> bool:
    if run.settings.alpha is None and not run.store.find(liu.alpha_job(run)):
        return False
    (last,) = liu.table_4_systems(run, zero_shot)[liu.ORACLE]
    return bool(run.store.find(outputs_job(run, last)))


def duration(seconds: float) -> str:
    for unit, length in [("days", 86400), ("hours", 3600), ("minutes", 60)]:
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return _BRIEF
