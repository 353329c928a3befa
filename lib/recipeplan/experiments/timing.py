"""The decoding benchmark as stored jobs. They alone depend on the device."""

from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.experiments.data import decodable, liu_split, tagger_identity
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_job, fast_guide_job, generator_job
from recipeplan.runtime.devices import Placement, hardware
from recipeplan.runtime.files import write_json
from recipeplan.settings import RELEASED_ALPHA, Decoding
from recipeplan.store.jobs import Job, as_stored

if TYPE_CHECKING:
    from recipeplan.experiments.benchmark import Workload

# Each ratio has the decoders that it needs. They are stored apart, since the reference
# is slow to time again.
RATIOS = {
    "speedup": ("baseline", "ours", "beam", "neurologic"),
    "fast_overhead": ("ours", "fast_guide", "greedy", "transformers_greedy"),
}
_NAME = "benchmark"
_CIRCUMSTANCES = ("device", "schema", "tagger", "spacy")


def ratios(run: Run) -> list[str]:
    """A run that trains nothing has no fast guide."""
    return ["speedup"] if run.settings.checkpoints else list(RATIOS)


def held_out_workload(
    run: Run, count: int, decoding: Decoding, batch_size: int | None, placement: Placement
) -> "Workload":
    """A run's models on up to ``count`` held-out recipes, each with its reference plan."""
    from recipeplan.experiments.benchmark import Workload

    held_out = (decodable(liu_split(run, split)) for split in ("test", "validation"))
    recipes = list(islice(chain.from_iterable(held_out), count))
    tagged = run.tagger.plans([recipe.instructions for recipe in recipes])
    generator, classifier, fast_guide = map(run.folder, _models(run))
    plans = list(map(run.schema.ids, tagged))
    return Workload(
        generator,
        classifier,
        fast_guide,
        run.schema,
        recipes,
        plans,
        decoding,
        batch_size,
        placement,
    )


def benchmark_job(run: Run, ratio: str) -> Job:
    return own_or_recorded(run, _benchmark_on(run, ratio, hardware(run.placement.torch_device())))


def own_or_recorded(run: Run, timing: Job) -> Job:
    """This machine's timing, unless there is none yet and the recorded run has the same one.

    A timing is a fact about one commit on one machine, and its table names both.
    """

    def measured(job: Job) -> dict[str, Any]:
        return {k: v for k, v in job.identity["settings"].items() if k not in _CIRCUMSTANCES}

    def is_recorded(job: Job) -> bool:
        return any((root / job.name / job.key).exists() for root in run.store.recorded)

    if run.store.find(timing) or not all(map(is_recorded, timing.parents)):
        return timing
    folders = (folder for root in run.store.recorded for folder in root.glob(f"{timing.name}/*"))
    recorded = (as_stored(timing, folder) for folder in folders)
    return next((job for job in recorded if measured(job) == measured(timing)), timing)


def _benchmark_on(run: Run, name: str, device: str) -> Job:
    settings = run.settings
    is_fast = "fast_guide" in RATIOS[name]
    scale = 1 if is_fast else settings.bench_scale
    decoding = settings.decoding(
        "plan-aware", max_new_tokens=settings.bench_tokens, alpha=RELEASED_ALPHA, no_repeat=0
    )

    def build(folder: Path) -> None:
        from recipeplan.experiments.benchmark import run_benchmark

        workload = held_out_workload(
            run,
            settings.bench_recipes * scale,
            decoding,
            settings.decode_batch_size,
            Placement(settings.device),
        )
        write_json(
            folder / "benchmark.json", run_benchmark(workload, settings.bench_recipes, RATIOS[name])
        )

    inputs = {
        "device": device,
        "recipes": settings.bench_recipes,
        "scale": scale,
        "decoders": RATIOS[name],
        "max_new_tokens": decoding.max_new_tokens,
        "candidates": decoding.width,
        "batch_size": settings.decode_batch_size,
        **tagger_identity(run),
    }
    return Job(_NAME, 2, inputs, build, _models(run)[: 2 + is_fast])


def _models(run: Run) -> list[Job]:
    guide = classifier_job(run) if run.settings.checkpoints else fast_guide_job(run)
    return [generator_job(run), classifier_job(run), guide]
