"""The models that a call can name: the study's, those of another run, or a user's."""

import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from json import JSONDecodeError
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.errors import RecipeplanError, first_line
from recipeplan.recipes import Procedure
from recipeplan.recipes.ingredients import Lexicon
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import Separator
from recipeplan.runtime.devices import AUTO, FLOAT32, INT8, Placement
from recipeplan.settings import DEFAULT_MODEL, PROFILES, STUDY, Settings
from recipeplan.store.jobs import read_manifest, siblings
from recipeplan.store.results import MANIFEST, Entry, Results

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Guide
    from recipeplan.metrics.task_order import BertScoreSettings, Match
    from recipeplan.models.generator import Generator
    from recipeplan.translation.translator import Translator

SMALL, BART = "small", "bart"  # the study's generator, which is GPT-2's small size, and its BART
_TRAIN_OTHERS = ". Train a --planner and a --classifier for it with `make reproduce SCHEMA=...`"

Model = str | Path | tuple[Any, Any]  # a name, a folder, or a loaded model and its tokenizer
Source = str | Path | None  # of a schema, a planner or a classifier; None for the usual one
# The public form of a guide: partial steps, and a stage's name for each -> probabilities.
Scorer = Callable[[list[str], list[str]], Sequence[float]]
Planning = Callable[[Sequence[Procedure]], list[list[int]]]

log = logging.getLogger(__name__)


@cache
def study() -> Results:
    return Results()


@cache
def lexicon() -> Lexicon:
    return Lexicon(study().json("ingredients"))


def check_model(model: object) -> None:
    from huggingface_hub.utils import HFValidationError, validate_repo_id

    if isinstance(model, str | Path):
        with suppress(HFValidationError, OSError):
            if model and Path(model).is_dir():
                return
            validate_repo_id(str(model))
            if not Path(model).is_file():
                return
    elif _is_loaded(model):
        return
    given = repr(str(model)) if isinstance(model, str | Path) else f"a {type(model).__name__}"
    raise RecipeplanError(
        f"cannot use {given} as a model. Give a hub id such as {DEFAULT_MODEL}, the folder of a "
        f"saved model, {SMALL} or {BART}; or in Python, a loaded causal language model and its "
        "tokenizer, as model=(model, tokenizer)"
    )


def _is_loaded(pair: object) -> bool:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        return False
    model, tokenizer = pair
    is_causal = hasattr(model, "generate") and not model.config.is_encoder_decoder
    return is_causal and hasattr(tokenizer, "get_added_vocab")


def weights(model: Model, role: str = "generator") -> Any:
    """The folder that small, bart or a results folder stands for. Any other is left as it is."""
    if model in (SMALL, BART):
        return study().weights(BART if model == BART else role)
    if isinstance(model, str | Path) and Results.is_at(Path(model)):
        return Results(Path(model).resolve()).weights(role)
    return model


def _results_of(model: Model) -> Results | None:
    """Those that hold these weights."""
    if not isinstance(model, str | Path) or not Path(model).is_dir():
        return None
    parent = Path(model).resolve().parent
    return Results(parent) if Results.is_at(parent) else None


def _job_of(model: Model) -> dict[str, Any]:
    """The manifest of weights in a run store; else empty."""
    is_job = isinstance(model, str | Path) and Path(model, MANIFEST).is_file()
    return read_manifest(Path(str(model))) if is_job else {}


def run_settings(model: Model) -> Settings | None:
    """Those of the run that made these weights, if one did."""
    if results := _results_of(model):
        return results.settings
    job = _job_of(model)
    return PROFILES[job.get("run", {}).get("profile", "small")] if "stage" in job else None


def part_of_run(model: Model, role: str) -> Path | None:
    """The planner, the classifier or the adapter of the run that made these weights."""
    if results := _results_of(model):
        return results.weights(role)
    if "stage" not in _job_of(model):
        return None
    if len(found := siblings(Path(str(model)), role)) > 1:
        flag = "--model" if role == "adapter" else f"--{role}"
        choices = " or ".join(map(str, found))
        raise RecipeplanError(f"{model} has several {role}s: name {choices} with {flag}")
    return found[0] if found else None


def part_for(model: Model, role: str, source: Source) -> Path | str:
    """The planner or the classifier: the one that is named, the model's own, or the study's."""
    if source:
        source = weights(source, role)
        job = Path(source).name if _results_of(source) else _job_of(source).get("stage", role)
        if job not in (role, "fast_guide"):  # which earlier releases trained, as a classifier
            raise RecipeplanError(f"{source} holds the job {job!r}, not a {role}")
    elif not (source := part_of_run(model, role)) and _job_of(model):
        log.warning("The run of %s has no %s, so the study's is used", model, role)
    return source or study().weights(role)


@contextmanager
def _naming_damage(source: Model) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (JSONDecodeError, KeyError, SafetensorError) as error:
        if not (isinstance(source, str | Path) and Path(source).is_dir()):
            raise
        raise RecipeplanError(f"a file in {source} is damaged: {first_line(error)}") from error


def kind_of(model: Model) -> str:
    """One of translator, adapter, trained (in Liu et al.'s layout), chat and plain."""
    from recipeplan.decoding.layout import COUNT_MARK
    from recipeplan.models.loading import load_tokenizer, read_card

    with _naming_damage(model):
        card = read_card(Path(model)) if isinstance(model, str | Path) else {}
        if "problem" in card:
            return "translator"
        if card:
            added, template = card["new_tokens"], None
        else:
            tokenizer = load_tokenizer(str(model)) if isinstance(model, str | Path) else model[1]
            added, template = tokenizer.get_added_vocab(), getattr(tokenizer, "chat_template", None)
    if Separator.INSTR_NEXT.value in added:
        return "adapter" if COUNT_MARK.format(1) in added else "trained"
    return "chat" if template else "plain"


def _placed(model: Model, placement: Placement) -> Placement:
    """What a run decoded in float32 stays in it, so that a GPU writes the run's own text."""
    settings = run_settings(model) if placement.dtype == AUTO else None
    is_exact = settings and settings.precision == "fp32"
    return replace(placement, dtype=FLOAT32.dtype) if is_exact else placement


def dtype_name(model: str | Path, placement: Placement) -> str:
    """The type that these weights would run in."""
    from recipeplan.models.loading import takes_int8

    placement = _placed(model, placement)
    is_rounded = kind_of(model) != "translator" and takes_int8(str(model), placement)
    return INT8 if is_rounded else placement.dtype_name()


# The study's weights and the hub's stay loaded. A folder is read afresh, since it may change.
_from_study, _from_hub = lru_cache(4)(operator.call), lru_cache(2)(operator.call)


def _loaded(load: Any, source: str | Path, placement: Placement, *schemas: Schema) -> Any:
    """A planner or a classifier also takes its schema."""
    from recipeplan.models.loading import check_schema

    call: Any = operator.call if (path := Path(source)).exists() else _from_hub
    call = _from_study if path.resolve().parent == STUDY.resolve() else call
    with _naming_damage(source):
        for schema in schemas:
            check_schema(path, schema, _TRAIN_OTHERS)
        return call(load, source, *schemas, _placed(source, placement))


def generator(model: Model = SMALL, placement: Placement = FLOAT32) -> "Generator":
    from recipeplan.models.generator import Generator
    from recipeplan.models.loading import with_learnt_spacing

    if not isinstance(model := weights(model), str | Path):
        return Generator(model[0].eval(), with_learnt_spacing(*model))
    return _loaded(Generator.load, str(model), placement)


def translator(model: Model, placement: Placement, problem: str = "P1") -> "Translator":
    """One of Geluykens et al.'s. It solves that problem if it has learnt to."""
    from recipeplan.models.loading import read_card
    from recipeplan.translation.translator import Translator

    found = _loaded(Translator.load, folder := Path(weights(model)), placement)
    return found.solving(problem) if problem in read_card(folder)["problem"].split() else found


def length_penalty(model: Model, problem: str) -> float:
    """The one that validation chose for a translator of some results, and else 1."""
    results, job = _results_of(model), f"translations/{Entry(Path(str(model)).name, problem).name}"
    facts = results.json(job, "model.json") if results and results.has(job) else {}
    return float(facts.get("length_penalty", 1))


def guide(schema: Schema, source: str | Path | Scorer, placement: Placement = FLOAT32) -> "Guide":
    """Of a classifier's folder, or of a user's scorer."""
    from recipeplan.models.classifier import ScorerGuide, StageClassifier

    if callable(source):
        return ScorerGuide(source, schema)
    return _loaded(StageClassifier.load, source, placement, schema)


def planner(schema: Schema, source: str | Path, placement: Placement = FLOAT32) -> Planning:
    """It searches as in the run that made it."""
    from recipeplan.models.planner import Planner

    beams = (run_settings(source) or Settings()).plan_beams
    return partial(_loaded(Planner, source, placement, schema).plan, beams=beams)


@lru_cache(maxsize=2)
def bertscorer(settings: "BertScoreSettings", device: str = AUTO) -> "Match":
    from recipeplan.models.bertscore import BertScorer

    return BertScorer(settings, device)


def forget_models() -> None:
    for loader in (bertscorer, _from_study, _from_hub):
        loader.cache_clear()
