"""The stages of the recorded run that are installed with the package."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.cards import read_card
from recipeplan.errors import RecipeplanError
from recipeplan.files import read_json
from recipeplan.locations import SHIPPED
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.matching import Match, MatcherSettings
from recipeplan.scorers import Guide, Scorer, classifier_guide, fast_guide, own_guide
from recipeplan.stages import cooking_schema
from recipeplan.store import MANIFEST, damage

if TYPE_CHECKING:
    from recipeplan.models.classifier import StageClassifier
    from recipeplan.models.generator import Generator
    from recipeplan.models.planner import Planner
    from recipeplan.translation.translator import Translator

SMALL = "small"  # the name of the shipped generator
FAST = "fast"  # and of the distilled classifier


def folder(stage: str) -> Path:
    found = [manifest.parent for manifest in SHIPPED.glob(f"{stage}/*/{MANIFEST}")]
    problem = damage(found[0]) if len(found) == 1 else f"{len(found)} copies were found"
    if problem:
        raise RecipeplanError(f"the shipped {stage} is damaged ({problem}); reinstall recipeplan")
    return found[0]


def alpha() -> float:
    return float(read_json(folder("alpha") / "alpha.json"))


@cache
def lexicon() -> Lexicon:
    return Lexicon(read_json(folder("ingredients") / "names.json"))


@cache
def planner() -> "Planner":
    from recipeplan.models.planner import Planner

    return Planner(folder("planner"), cooking_schema(), "auto")


@cache
def prior() -> dict[str, float]:
    return dict(read_json(folder("prior") / "shares.json"))


@cache
def classifier(stage: str = "classifier") -> "StageClassifier":
    from recipeplan.models.classifier import StageClassifier

    return StageClassifier(folder(stage), cooking_schema(), "auto")


def guide(scorer: Scorer | str | None = None) -> Guide:
    """A user's scorer, the fast guide, or else the classifier."""
    if callable(scorer):
        return own_guide(scorer, cooking_schema())
    if scorer not in (None, FAST):
        raise RecipeplanError(f"scorer must be {FAST!r} or a function, not {scorer!r}")
    if scorer:
        return fast_guide(classifier("fast_guide"), classifier())
    return classifier_guide(classifier())


def generator(model: str | Path = SMALL) -> "Generator":
    """The shipped model or any other. A folder is read afresh, since its weights may change."""
    from recipeplan.models.generator import Generator

    if model == SMALL or not Path(model).exists():
        return _kept_generator(str(model))
    return Generator(model, "auto")


def translator(model: str | Path) -> "Translator | None":
    """The model in a folder, if it is one of Geluykens et al.'s."""
    if "problem" not in read_card(Path(model)):
        return None
    from recipeplan.translation.translator import Translator

    return Translator.load(Path(model), "auto")


@lru_cache(maxsize=2)
def matcher(settings: MatcherSettings) -> Match:
    from recipeplan.models.matcher import Matcher

    return Matcher(settings)


@lru_cache(maxsize=2)
def _kept_generator(name: str) -> "Generator":
    from recipeplan.models.generator import Generator

    return Generator(folder("generator") if name == SMALL else name, "auto")
