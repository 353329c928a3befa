"""Checked decoding of the large model, its rivals, and the verifier that judges them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from recipeplan.experiments.data import corpus_job, decodable, liu_split, sample
from recipeplan.experiments.liu import REFERENCES
from recipeplan.experiments.outputs import System, outputs_job, system_jobs
from recipeplan.experiments.run import Run
from recipeplan.metrics import verifier
from recipeplan.metrics.verifier import Verifier
from recipeplan.runtime.devices import INT8
from recipeplan.store.jobs import Job

CHECKED, ALONE, UNQUANTIZED = "Checked", "Model alone", "Model alone, unquantised"
WITH_PLAN = "Checked, with the reference's plan"
_TRAINING_RECIPES = 20_000
_WEIGHTS = "weights.npy"


def systems(run: Run) -> dict[str, System]:
    s, count = run.settings, sample_size(run)
    cap, head = s.large_model_tokens, min(count, s.large_model_head)
    ours = System(
        s.decoding("checked", max_new_tokens=cap), recipes=count, zero_shot=True, large=True
    )
    alone = replace(ours, decoding=s.decoding("greedy", max_new_tokens=cap, no_repeat=0))
    found = {
        ALONE: alone,
        UNQUANTIZED: replace(alone, precision="fp32", recipes=head),
        CHECKED: ours,
        WITH_PLAN: replace(ours, oracle=True),
        REFERENCES: System(None, recipes=count),
    }
    if s.large_model_precision != INT8:
        del found[UNQUANTIZED]
    return found if count else {}


def sample_size(run: Run) -> int:
    return min(run.settings.large_model_recipes, len(sample(run, "test")))


def is_stored(run: Run) -> bool:
    decoded = (system for system in systems(run).values() if system.decoding)
    return all(run.store.find(outputs_job(run, system)) for system in decoded)


def is_at_hand(run: Run) -> bool:
    """Whether the outputs can be had without the large model, which `make book` never loads."""
    return bool(sample_size(run)) and (run.settings.large_model.tiny or is_stored(run))


def verifier_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        model = Verifier(run.schema)
        model.fit(islice(decodable(liu_split(run, "train")), _TRAINING_RECIPES), run.settings.seed)
        model.save(folder / _WEIGHTS)

    inputs = {"schema": run.schema.checksum, "seed": run.settings.seed}
    return Job("verifier", verifier.VERSION, inputs, build, [corpus_job(run)])


def load_verifier(run: Run) -> Verifier:
    return Verifier.load(run.folder(verifier_job(run)) / _WEIGHTS, run.schema)


def jobs(run: Run) -> Iterator[Job]:
    yield verifier_job(run)
    for system in systems(run).values():
        yield from system_jobs(run, system)
