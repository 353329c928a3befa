"""The models that a call can name: those installed with the package, a record's, or a user's."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.errors import RecipeplanError
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.models.model_card import CARD, check_schema, read_card
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.recipes.words import Separator
from recipeplan.runtime.devices import AUTO, FLOAT32, Placement
from recipeplan.runtime.files import read_json
from recipeplan.settings import DEFAULT_MODEL, PROFILES, Settings
from recipeplan.settings import STUDY as SHIPPED
from recipeplan.store.jobs import MANIFEST, damage, read_manifest, siblings
from recipeplan.store.results import Results as Record

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Guide
    from recipeplan.metrics.task_order import BertScoreSettings, Match
    from recipeplan.models.classifier import StageClassifier
    from recipeplan.models.generator import Generator
    from recipeplan.models.similar_plans import SimilarPlanner
    from recipeplan.translation.translator import Translator

SMALL = "small"  # the name of the shipped generator
BART = "bart"  # and of the shipped translators
FAST = "fast"  # and of the distilled classifier

Model = str | Path | tuple[Any, Any]  # a name, a folder, or a loaded model and its tokenizer
Source = str | Path | None  # of a schema, a planner or a classifier; None for the shipped one
# The public form of a guide: partial steps, and a stage's name for each -> probabilities.
Scorer = Callable[[list[str], list[str]], Sequence[float]]
Planning = Callable[[Sequence[Procedure]], list[list[int]]]
_DECODING = ("alpha", "max_new_tokens", "no_repeat", "top_k", "beams")
_PLANNING = ("plan_beams", "plan_samples")

log = logging.getLogger(__name__)


def folder(job: str) -> Path:
    found = [manifest.parent for manifest in SHIPPED.glob(f"{job}/*/{MANIFEST}")]
    problem = damage(found[0]) if len(found) == 1 else f"{len(found)} copies were found"
    if problem:
        raise RecipeplanError(f"the shipped {job} is damaged ({problem}); reinstall recipeplan")
    return found[0]


@cache
def lexicon() -> Lexicon:
    return Lexicon(read_json(folder("ingredients") / "names.json"))


@cache
def _similar_planner() -> "SimilarPlanner":
    from recipeplan.models.similar_plans import SimilarPlanner

    return SimilarPlanner(folder("similar_plans"), cooking_schema())


@cache
def classifier(job: str = "classifier", placement: Placement = FLOAT32) -> "StageClassifier":
    from recipeplan.models.classifier import StageClassifier

    return StageClassifier.load(folder(job), cooking_schema(), placement)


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


def run_settings(model: Model) -> Settings | None:
    """How its run decodes, if ``model`` is a record's folder or a run store's generator."""
    if not isinstance(model, str | Path):
        return None
    if Record.is_at(Path(model)):
        settings = Record(Path(model)).manifest["settings"]
        return Settings().changed({name: settings[name] for name in _DECODING + _PLANNING})
    if Path(model, MANIFEST).is_file() and Path(model).resolve().parent.name == "generator":
        return PROFILES[read_manifest(Path(model)).get("run", {}).get("profile", "small")]
    return None


def part_of_run(model: Model, role: str) -> Path | None:
    """The generator, the planner or the classifier of such a run."""
    if not (settings := run_settings(model)):
        return None
    if Record.is_at(folder := Path(str(model))):
        return Record(folder).files(role)[CARD].parent
    if role == "generator":
        return folder
    found = siblings(folder, role)
    if role == "planner" and (settings.plans_from == "similar" or not found):
        found = siblings(folder, "similar_plans") or found
    if len(found) > 1:
        choices = " or ".join(map(str, found))
        raise RecipeplanError(f"{model} has several {role}s: name {choices} with --{role}")
    if not found:
        log.warning("The run of %s has no %s, so the shipped one is used", model, role)
    return found[0] if found else None


def _is_loaded(pair: object) -> bool:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        return False
    model, tokenizer = pair
    is_causal = hasattr(model, "generate") and not model.config.is_encoder_decoder
    return is_causal and hasattr(tokenizer, "get_added_vocab")


def generator(model: Model = SMALL, placement: Placement = FLOAT32) -> "Generator":
    """The shipped model or any other. A folder is read afresh, since its weights may change."""
    from recipeplan.models.generator import Generator

    if not isinstance(model, str | Path):
        return Generator(model[0].eval(), model[1])
    if model == SMALL or not Path(model).exists():
        return _kept_generator(str(model), placement)
    return Generator.load(model, placement)


def kind_of(model: Model) -> str:
    """One of translator, trained (in Liu et al.'s layout), chat and plain. Loads no model."""
    from recipeplan.models.loading import load_tokenizer

    if isinstance(model, str | Path):
        card = read_card(Path(model))
        if "problem" in card or (model == BART and not Path(BART).exists()):
            return "translator"
        if card or model == SMALL:
            return "trained"
    tokenizer = load_tokenizer(str(model)) if isinstance(model, str | Path) else model[1]
    if Separator.INSTR_NEXT.value in tokenizer.get_added_vocab():
        return "trained"
    return "chat" if getattr(tokenizer, "chat_template", None) else "plain"


def translator(model: Model, placement: Placement, has_titles: bool = True) -> "Translator | None":
    """The model, if it is one of Geluykens et al.'s: a folder, or the shipped BART that suits."""
    if model == BART and not Path(BART).exists():
        return bart("P1" if has_titles else "P2", placement)
    if not isinstance(model, str | Path) or "problem" not in read_card(Path(model)):
        return None
    from recipeplan.translation.translator import Translator

    return Translator.load(Path(model), placement)


@cache
def bart(problem: str, placement: Placement = FLOAT32) -> "Translator":
    from recipeplan.translation.translator import Translator

    return Translator.load(folder(f"bart_{problem.lower()}"), placement)


def guide(
    schema: Schema, source: Source, scorer: Scorer | str | None, placement: Placement = FLOAT32
) -> "Guide":
    """A user's scorer, the fast guide, or else the classifier."""
    from recipeplan.models.classifier import FastGuide, ScorerGuide, StageClassifier

    if callable(scorer):
        return ScorerGuide(scorer, schema)
    if scorer not in (None, FAST):
        raise RecipeplanError(f"scorer must be {FAST!r} or a function, not {scorer!r}")
    if source and scorer:
        raise RecipeplanError("the fast guide works only with the shipped classifier")
    if source:
        return StageClassifier.load(source, schema, placement)
    _check_shipped("classifier", "classifier", schema)
    exact = classifier("classifier", placement)
    return FastGuide(exact, classifier("fast_guide", placement)) if scorer else exact


def planner(schema: Schema, source: Source, placement: Placement, settings: Settings) -> Planning:
    """The settings say how a BART planner searches."""
    from recipeplan.models.similar_plans import INDEX, SimilarPlanner

    if not source:
        _check_shipped("planner", "similar_plans", schema)
        return _similar_planner().plan
    if Path(source, INDEX).is_file():
        return SimilarPlanner(Path(source), schema).plan
    from recipeplan.models.planner import Planner

    model = Planner(source, schema, placement)
    if settings.plan_beams > 1:
        return partial(model.search, beams=settings.plan_beams)
    priors = siblings(Path(source), "prior")  # the training split's plan statistics
    prior = read_json(priors[0] / "shares.json") if priors else {}
    return partial(model.plan, samples=settings.plan_samples if prior else 0, prior=prior)


def check_job(source: Source, schema: Schema, *jobs: str) -> None:
    """Refuse a stored job's folder that is of another kind, or for other stages."""
    if source and (Path(source) / MANIFEST).is_file():
        if (found := read_manifest(Path(source)).get("stage")) not in jobs:
            raise RecipeplanError(f"{source} holds the job {found!r}, not a {jobs[0]}")
        check_schema(Path(source), schema)


def _check_shipped(role: str, job: str, schema: Schema) -> None:
    try:
        check_schema(folder(job), schema, f"the shipped {role}'s weights")
    except RecipeplanError as error:
        raise RecipeplanError(
            f"{error}. Train one with `make reproduce SCHEMA=...`, and name it with --{role}"
        ) from None


@lru_cache(maxsize=2)
def bertscorer(settings: "BertScoreSettings", device: str = AUTO) -> "Match":
    from recipeplan.models.bertscore import BertScorer

    return BertScorer(settings, device)


@lru_cache(maxsize=2)
def _kept_generator(name: str, placement: Placement) -> "Generator":
    from recipeplan.models.generator import Generator

    return Generator.load(folder("generator") if name == SMALL else name, placement)


def forget_models() -> None:
    for loader in (classifier, bart, bertscorer, _kept_generator):
        loader.cache_clear()
