"""The decoding benchmark as stored stages. They alone depend on the device."""

from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.experiments.data import decodable, liu_split
from recipeplan.experiments.labels import tagger_identity
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_stage, fast_guide_stage, generator_stage
from recipeplan.files import write_json
from recipeplan.provenance import hardware
from recipeplan.settings import Decoding
from recipeplan.store import Stage, as_stored

if TYPE_CHECKING:
    from recipeplan.benchmark.contenders import Race

ALPHA = 0.5  # the authors' code ranks as this does
# Each ratio comes from one race. They are stored apart, since the baseline is slow to time again.
RACES = {
    "speedup": ("baseline", "ours", "beam", "neurologic"),
    "fast_overhead": ("ours", "fast_guide", "transformers_greedy"),
}
_NAME = "benchmark"
_CIRCUMSTANCES = ("device", "schema", "tagger", "spacy")


def races(run: Run) -> list[str]:
    """A run that trains nothing has no fast guide."""
    return ["speedup"] if run.settings.checkpoints else list(RACES)


def held_out_race(run: Run, count: int, decoding: Decoding, batch_size: int) -> "Race":
    """A run's models on up to ``count`` held-out recipes, each with its reference plan."""
    from recipeplan.benchmark.contenders import Race

    held_out = (decodable(liu_split(run, split)) for split in ("test", "validation"))
    recipes = list(islice(chain.from_iterable(held_out), count))
    tagged = run.tagger.plans([recipe.instructions for recipe in recipes])
    generator, classifier, fast_guide = map(run.folder, _models(run))
    plans = list(map(run.schema.ids, tagged))
    return Race(generator, classifier, fast_guide, run.schema, recipes, plans, decoding, batch_size)


def benchmark_stage(run: Run, race: str) -> Stage:
    return own_or_recorded(run, _benchmark_on(run, race, hardware()))


def own_or_recorded(run: Run, timing: Stage) -> Stage:
    """This machine's timing, unless there is none yet and the recorded run has the same one.

    A timing is a fact about one commit on one machine, and its table names both.
    """

    def measured(stage: Stage) -> dict[str, Any]:
        return {k: v for k, v in stage.identity["settings"].items() if k not in _CIRCUMSTANCES}

    def is_recorded(stage: Stage) -> bool:
        return any((root / stage.name / stage.key).exists() for root in run.store.recorded)

    if run.store.find(timing) or not all(map(is_recorded, timing.parents)):
        return timing
    folders = (folder for root in run.store.recorded for folder in root.glob(f"{timing.name}/*"))
    recorded = (as_stored(timing, folder) for folder in folders)
    return next((stage for stage in recorded if measured(stage) == measured(timing)), timing)


def _benchmark_on(run: Run, name: str, device: str) -> Stage:
    settings = run.settings
    is_fast = "fast_guide" in RACES[name]
    scale = 1 if is_fast else settings.bench_scale
    decoding = Decoding("plan-aware", settings.bench_tokens, settings.candidates, ALPHA)

    def build(folder: Path) -> None:
        from recipeplan.benchmark.racing import run_race

        race = held_out_race(
            run, settings.bench_recipes * scale, decoding, settings.decode_batch_size
        )
        write_json(folder / "benchmark.json", run_race(race, settings.bench_recipes, RACES[name]))

    inputs = {
        "device": device,
        "recipes": settings.bench_recipes,
        "scale": scale,
        "decoders": RACES[name],
        "max_new_tokens": decoding.max_new_tokens,
        "candidates": decoding.width,
        "batch_size": settings.decode_batch_size,
        **tagger_identity(run),
    }
    return Stage(_NAME, 1, inputs, build, _models(run)[: 2 + is_fast])


def _models(run: Run) -> list[Stage]:
    guide = classifier_stage(run) if run.settings.checkpoints else fast_guide_stage(run)
    return [generator_stage(run), classifier_stage(run), guide]
