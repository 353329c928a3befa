"""The jobs of the recorded run that are installed with the package."""

from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from recipeplan.errors import RecipeplanError
from recipeplan.locations import SHIPPED
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.task_order import BertScoreSettings, Match
from recipeplan.models.model_card import CARD, read_card
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.devices import AUTO, FLOAT32, Placement
from recipeplan.runtime.files import read_json
from recipeplan.settings import DEFAULT_MODEL, Settings
from recipeplan.store.jobs import MANIFEST, damage
from recipeplan.store.records import Record

if TYPE_CHECKING:
    from recipeplan.models.classifier import StageClassifier
    from recipeplan.models.generator import Generator
    from recipeplan.models.similar_plans import SimilarPlanner
    from recipeplan.translation.translator import Translator

SMALL = "small"  # the name of the shipped generator
BART = "bart"  # and of the shipped translators

Model = str | Path | tuple[Any, Any]  # a name, a folder, or a loaded model and its tokenizer


def folder(job: str) -> Path:
    found = [manifest.parent for manifest in SHIPPED.glob(f"{job}/*/{MANIFEST}")]
    problem = damage(found[0]) if len(found) == 1 else f"{len(found)} copies were found"
    if problem:
        raise RecipeplanError(f"the shipped {job} is damaged ({problem}); reinstall recipeplan")
    return found[0]


def alpha() -> float:
    return float(read_json(folder("alpha") / "alpha.json"))


@cache
def lexicon() -> Lexicon:
    return Lexicon(read_json(folder("ingredients") / "names.json"))


@cache
def planner() -> "SimilarPlanner":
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


class RecordedSystem(NamedTuple):
    generator: Path
    planner: Path
    classifier: Path
    settings: Settings  # with the record's way of decoding


def recorded_system(model: Model) -> RecordedSystem | None:
    """Liu et al.'s three models, if ``model`` is a record's folder, such as results/study."""
    if not (isinstance(model, str | Path) and Record.is_at(Path(model))):
        return None
    record, roles = Record(Path(model)), RecordedSystem._fields[:3]
    generator, planner, classifier = (record.files(role)[CARD].parent for role in roles)
    decoding = ("alpha", "max_new_tokens", "no_repeat", "plan_beams", "top_k", "beams")
    settings = Settings().changed({name: record.manifest["settings"][name] for name in decoding})
    return RecordedSystem(generator, planner, classifier, settings)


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


def default_method(model: Model) -> str:
    """Checked decoding leaves the ending to the model, which must be able to follow a request."""
    from recipeplan.models.loading import load_tokenizer

    if not isinstance(model, str | Path):
        return "checked" if getattr(model[1], "chat_template", None) else "strict"
    if model == SMALL or read_card(Path(model)):
        return "strict"
    is_chat = model == DEFAULT_MODEL or load_tokenizer(str(model)).chat_template
    return "checked" if is_chat else "strict"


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


@lru_cache(maxsize=2)
def bertscorer(settings: BertScoreSettings, device: str = AUTO) -> Match:
    from recipeplan.models.bertscore import BertScorer

    return BertScorer(settings, device)


@lru_cache(maxsize=2)
def _kept_generator(name: str, placement: Placement) -> "Generator":
    from recipeplan.models.generator import Generator

    return Generator.load(folder("generator") if name == SMALL else name, placement)


def forget_models() -> None:
    for loader in (classifier, bart, bertscorer, _kept_generator):
        loader.cache_clear()
