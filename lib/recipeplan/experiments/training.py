"""The training jobs, and what each will cost."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from recipeplan.corpora import allrecipes
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import (
    corpus,
    corpus_job,
    labelled_split,
    labels_job,
    liu_split,
)
from recipeplan.experiments.run import Run
from recipeplan.runtime.files import checksum
from recipeplan.settings import Pretrained, Scratch, Settings, Training
from recipeplan.store.jobs import Job

TWO_CORES = 100e9  # operations a second that training reaches on two recent cores

# The tokens that pass through all of a model's weights for one recipe. Each half of an
# encoder-decoder sees only its own side.
_TOKENS = {"generator": 260, "planner": 40, "classifier": 80, "fast_guide": 80, "gpt2": 330}
_TRANSLATED_TOKENS = 180
_TINY_PARAMETERS = 2e6


class Cost(NamedTuple):
    operations: float
    kept_bytes: float
    passing_bytes: float  # checkpoints, which go when the training ends


def training_cost(settings: Settings, role: str, recipes: int) -> Cost:
    training: Training = getattr(settings, role)
    cuts = {"classifier": settings.cuts_per_instruction, "fast_guide": settings.fast_guide_cuts}
    recipes *= 1 + getattr(training, "swaps", 0)
    seen = getattr(training, "updates", 0) * training.batch_size or recipes * training.epochs
    each = _TOKENS.get(role, _TRANSLATED_TOKENS) * cuts.get(role, 1)
    size, tokens = parameters(training), seen * each
    trained = size / 50 if training.lora_rank else size
    # Two checkpoints are kept, each with the weights and Adam's two moments.
    passing = 24 * trained + 8 * recipes * each  # and so are the tokenised examples
    operations = (4 if training.lora_rank else 6) * size * tokens
    return Cost(getattr(training, "operations", 0) or operations, 4 * trained, passing)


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


CHECKPOINT_ROLES = ("generator", "planner", "classifier")
_VERSION = 1
_OPTIONAL = ("shortlist", "tied", "swaps", "operations")  # in a key only if they are on
_LONG_TRAINING_MINUTES = 5
WIKIBOOKS_CREDIT = "Wikibooks Cookbook, by its contributors, CC BY-SA 4.0"


def generator_job(run: Run) -> Job:
    def task(tasks: Any) -> Any:
        return tasks.generator_task(liu_split(run, "train"), data_card(run))

    return training_job(run, "generator", run.settings.generator, task, corpus_job(run))


def planner_job(run: Run) -> Job:
    def task(tasks: Any) -> Any:
        return tasks.planner_task(labelled_split(run, "train"), run.schema, data_card(run))

    return training_job(run, "planner", run.settings.planner, task, labels_job(run))


def classifier_job(run: Run) -> Job:
    cuts = run.settings.cuts_per_instruction

    def task(tasks: Any) -> Any:
        recipes = labelled_split(run, "train")
        return tasks.classifier_task(recipes, run.schema, cuts, run.settings.seed, data_card(run))

    return training_job(
        run, "classifier", run.settings.classifier, task, labels_job(run), cuts=cuts
    )


def fast_guide_job(run: Run) -> Job:
    """A small classifier, distilled from the stage classifier."""
    settings, parent = run.settings, classifier_job(run)
    cuts = settings.fast_guide_cuts

    def task(tasks: Any) -> Any:
        teacher = tasks.StageClassifier.load(run.folder(parent), run.schema, run.placement)
        recipes = labelled_split(run, "train")
        return tasks.classifier_task(
            recipes, run.schema, cuts, settings.seed, data_card(run), teacher
        )

    return training_job(run, "fast_guide", run.settings.fast_guide, task, parent, cuts=cuts)


def identity_of(model: Training | Pretrained) -> dict[str, Any]:
    """A model's part of a key: a hub model by its name, and a folder by its content."""
    folder = Path(model.base)
    settings = {
        name: value for name, value in asdict(model).items() if value or name not in _OPTIONAL
    }
    return settings | {"base": checksum(folder) if folder.is_dir() else model.base}


def training_job(
    run: Run, name: str, training: Training, task: Callable[[Any], Any], parent: Job, **more: Any
) -> Job:
    settings = run.settings
    if settings.checkpoints and name in CHECKPOINT_ROLES:
        return _checkpoint_job(run, name, training.base, parent)

    def build(folder: Path) -> None:
        _refuse_long_training(run, name, training)
        from recipeplan.training import tasks
        from recipeplan.training.loop import PassingOn, train

        placement, size = run.training_placement, settings.device_batch_size
        progress = PassingOn(partial(run.store.save_progress, folder))
        train(task(tasks), training, folder, settings.seed, placement, size, [progress])

    inputs = {
        **identity_of(training),
        "seed": settings.seed,
        "precision": settings.precision,
        **({"bf16_training": True} if settings.bf16_training else {}),
        **more,
    }
    return Job(name, _VERSION, inputs, build, [parent], shared=True)


def _checkpoint_job(run: Run, role: str, source: str, parent: Job) -> Job:
    """Someone else's trained model, in the place of one that we would train."""

    def build(folder: Path) -> None:
        from recipeplan.models.loading import copy_checkpoint

        copy_checkpoint(role, source, run.schema, folder)

    inputs = {"checkpoint": identity_of(Pretrained(source))["base"]}
    return Job(role, _VERSION, inputs | {"precision": run.settings.precision}, build, [parent])


def _refuse_long_training(run: Run, name: str, training: Training) -> None:
    if run.long_training or training.tiny:
        return
    role = name.removesuffix("_p1").removesuffix("_p2")
    minutes = (
        training_cost(run.settings, role, len(corpus(run)["train"])).operations / TWO_CORES / 60
    )
    if minutes > _LONG_TRAINING_MINUTES:
        raise RecipeplanError(
            f"no stored {name} has these settings, and training one takes about {minutes:,.0f} "
            "minutes on two CPU cores. Run `make reproduce` with the same PROFILE, DATA, "
            "SCHEMA and SET"
        )


def data_card(run: Run) -> dict[str, str]:
    if run.settings.corpus_sha256:
        return {"trained_on": allrecipes.CREDIT}
    return {"trained_on": run.corpus_name if run.settings.data else WIKIBOOKS_CREDIT}
