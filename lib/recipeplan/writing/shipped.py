"""The jobs of the recorded run that are installed with the package."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.errors import RecipeplanError
from recipeplan.locations import SHIPPED
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.task_order import BertScoreSettings, Match
from recipeplan.models.model_card import read_card
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.files import read_json
from recipeplan.store.jobs import MANIFEST, damage

if TYPE_CHECKING:
    from recipeplan.models.classifier import StageClassifier
    from recipeplan.models.generator import Generator
    from recipeplan.models.similar_plans import SimilarPlanner
    from recipeplan.translation.translator import Translator

SMALL = "small"  # the name of the shipped generator
BART = "bart"  # and of the shipped translators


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
def classifier(job: str = "classifier") -> "StageClassifier":
    from recipeplan.models.classifier import StageClassifier

    return StageClassifier(folder(job), cooking_schema(), "auto")


def generator(model: str | Path = SMALL) -> "Generator":
    """The shipped model or any other. A folder is read afresh, since its weights may change."""
    from recipeplan.models.generator import Generator

    if model == SMALL or not Path(model).exists():
        return _kept_generator(str(model))
    return Generator(model, "auto")


def translator(model: str | Path, has_titles: bool = True) -> "Translator | None":
    """The model, if it is one of Geluykens et al.'s: a folder, or the shipped BART that suits."""
    if model == BART and not Path(model).exists():
        return bart("P1" if has_titles else "P2")
    if "problem" not in read_card(Path(model)):
        return None
    from recipeplan.translation.translator import Translator

    return Translator.load(Path(model), "auto")


@cache
def bart(problem: str) -> "Translator":
    from recipeplan.translation.translator import Translator

    return Translator.load(folder(f"bart_{problem.lower()}"), "auto")


@lru_cache(maxsize=2)
def bertscorer(settings: BertScoreSettings) -> Match:
    from recipeplan.models.bertscore import BertScorer

    return BertScorer(settings)


@lru_cache(maxsize=2)
def _kept_generator(name: str) -> "Generator":
    from recipeplan.models.generator import Generator

    return Generator(folder("generator") if name == SMALL else name, "auto")
