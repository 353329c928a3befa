"""The training jobs, and what each will cost."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from recipeplan.experiments.data import corpus_job, labelled_split, labels_job, liu_split
from recipeplan.experiments.run import Run, credit
from recipeplan.runtime.files import checksum
from recipeplan.settings import TRANSLATORS, Pretrained, Scratch, Settings, Training
from recipeplan.store.jobs import Job

if TYPE_CHECKING:
    from recipeplan.training.loop import Task

CHECKPOINT_ROLES = ("generator", "planner", "classifier")
ROLES = (*CHECKPOINT_ROLES, "adapter")  # the last is the generator once more, but told each plan
_VERSION = 1
TWO_CORES = 100e9  # operations a second that training reaches on two recent cores

# The tokens that pass through all of a model's weights for one recipe. Each half of an
# encoder-decoder sees only its own side.
_TOKENS = {"generator": 260, "planner": 40, "classifier": 80, "adapter": 290, "gpt2": 330}
_TRANSLATED_TOKENS = 180
_TINY_PARAMETERS = 2e6


class Cost(NamedTuple):
    operations: float
    kept_bytes: float
    passing_bytes: float  # checkpoints, which go when the training ends


def training_cost(settings: Settings, role: str, recipes: int) -> Cost:
    training: Training = getattr(settings, role)
    recipes *= len(settings.problems) if role in TRANSLATORS else 1
    seen = getattr(training, "updates", 0) * training.batch_size or recipes * training.epochs
    cuts = settings.cuts_per_instruction if role == "classifier" else 1
    each = _TOKENS.get(role, _TRANSLATED_TOKENS) * cuts
    size, tokens = parameters(training), seen * each
    trained = size / 50 if training.lora_rank else size
    # Two checkpoints are kept, each with the weights and Adam's two moments.
    passing = 24 * trained + 8 * recipes * each  # and so are the tokenised examples
    operations = (4 if training.lora_rank else 6) * size * tokens
    return Cost(operations, 4 * trained, passing)


@cache
def parameters(model: Training | Pretrained) -> float:
    if model.tiny:
        return _TINY_PARAMETERS
    if isinstance(model, Scratch):
        layers = {
            "lstm": 8 * model.layers * model.width**2,
            "cnn": sum(2 * kernel * channels**2 for channels, kernel in model.gates()),
            "transformer": model.layers * model.width * (6 * model.width + 2 * model.feed_forward),
        }
        return 2 * layers[model.base] + model.vocabulary * model.width
    from recipeplan.models.loading import load_config

    config = load_config(model.base).get_text_config()
    depth = config.num_hidden_layers * (2.3 if config.is_encoder_decoder else 1)
    return float(config.hidden_size * (12 * depth * config.hidden_size + config.vocab_size))


def weights_job(run: Run, role: str) -> Job:
    """For one of `ROLES`. All but the generator learn from the silver plans."""
    s, is_plain = run.settings, role == "generator"
    parent = corpus_job(run) if is_plain else labels_job(run)
    if s.checkpoints and role in CHECKPOINT_ROLES:
        return _checkpoint_job(run, role, parent)

    def task() -> "Task":
        from recipeplan.training.tasks import task_for

        recipes = (liu_split if is_plain else labelled_split)(run, "train")
        return task_for(role, recipes, run.schema, s, data_card(run))

    more = {"cuts": s.cuts_per_instruction} if role == "classifier" else {}
    return training_job(run, role, task, parent, **more)


def weights(run: Run, role: str) -> Path:
    return run.results.weights(role) if run.results else run.folder(weights_job(run, role))


def identity_of(model: Training | Pretrained) -> dict[str, Any]:
    """A model's part of a key: a hub model by its name, and a folder by its content."""
    folder = Path(model.base)
    return asdict(model) | {"base": checksum(folder) if folder.is_dir() else model.base}


def training_job(run: Run, role: str, task: Callable[[], "Task"], parent: Job, **more: Any) -> Job:
    settings, training = run.settings, getattr(run.settings, role)

    def build(folder: Path) -> None:
        from recipeplan.training.loop import train

        placement, size = run.training_placement, settings.device_batch_size
        train(task(), training, folder, settings.seed, placement, size)

    inputs = {
        **identity_of(training),
        "seed": settings.seed,
        "precision": settings.precision,
        **({"bf16_training": True} if settings.bf16_training else {}),
        **more,
    }
    return Job(role, _VERSION, inputs, build, [parent], shared=True)


def _checkpoint_job(run: Run, role: str, parent: Job) -> Job:
    """Someone else's trained model, in the place of one that we would train."""
    source = getattr(run.settings, role).base

    def build(folder: Path) -> None:
        from recipeplan.models.loading import copy_checkpoint

        copy_checkpoint(role, source, run.schema, folder)

    inputs = {"checkpoint": identity_of(Pretrained(source))["base"]}
    return Job(role, _VERSION, inputs | {"precision": run.settings.precision}, build, [parent])


def data_card(run: Run) -> dict[str, str]:
    return {"trained_on": credit(run.corpus_name)}
