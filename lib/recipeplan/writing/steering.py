"""A schema with its planner and classifier: the shipped ones, or a user's own."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

from recipeplan.decoding.guidance import Guide
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.models.model_card import check_schema
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import cooking_schema, open_schema
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.runtime.files import read_json
from recipeplan.settings import Settings
from recipeplan.store.jobs import MANIFEST, read_manifest
from recipeplan.writing import shipped
from recipeplan.writing.guides import ClassifierGuide, FastGuide, Scorer, ScorerGuide

FAST = "fast"  # the name of the distilled classifier

Source = str | Path | None  # None stands for the shipped one


class Steering:
    def __init__(
        self,
        schema: Source = None,
        planner: Source = None,
        classifier: Source = None,
        placement: Placement = FLOAT32,
        plan_beams: int = 1,  # more make a BART planner search as the authors' code does
    ) -> None:
        self._plan_beams = plan_beams
        self.schema, self.placement = open_schema(schema), placement
        self._planner, self._classifier = planner, classifier
        self._check(planner, "planner", "similar_plans")
        self._check(classifier, "classifier", "fast_guide")

    def check_guide(self, scorer: Scorer | str | None = None) -> None:
        """Loads no model, so that a mistake need not wait for one."""
        if callable(scorer):
            return
        if scorer not in (None, FAST):
            raise RecipeplanError(f"scorer must be {FAST!r} or a function, not {scorer!r}")
        if not self._classifier:
            self._check_shipped("classifier", "classifier")
        elif scorer:
            raise RecipeplanError("the fast guide works only with the shipped classifier")

    def guide(self, scorer: Scorer | str | None = None) -> Guide:
        """A user's scorer, the fast guide, or else the classifier."""
        self.check_guide(scorer)
        if callable(scorer):
            return ScorerGuide(scorer, self.schema)
        if self._classifier:
            from recipeplan.models.classifier import StageClassifier

            return ClassifierGuide(
                StageClassifier.load(self._classifier, self.schema, self.placement)
            )
        classifier = shipped.classifier("classifier", self.placement)
        if scorer:
            return FastGuide(classifier, shipped.classifier("fast_guide", self.placement))
        return ClassifierGuide(classifier)

    def lexicon(self) -> Lexicon:
        """What a step must not invent. The shipped list is of foods."""
        is_cooking = self.schema.domain.requirements == cooking_schema().domain.requirements
        return shipped.lexicon() if is_cooking else Lexicon([])

    def planning(self) -> Callable[[Sequence[Procedure], Sequence[list[int]]], list[list[int]]]:
        """A function that puts the planner's plans in place of the empty ones."""
        planned = self._planned()

        def filled(recipes: Sequence[Procedure], plans: Sequence[list[int]]) -> list[list[int]]:
            progress = tqdm(recipes, "planning", unit="recipe", disable=None, leave=False)
            return [
                plan or planned([recipe])[0] for recipe, plan in zip(progress, plans, strict=True)
            ]

        return filled

    def _planned(self) -> Callable[[Sequence[Procedure]], list[list[int]]]:
        from recipeplan.models.similar_plans import INDEX, SimilarPlanner

        if not self._planner:
            self._check_shipped("planner", "similar_plans")
            return shipped.planner().plan
        if Path(self._planner, INDEX).is_file():
            return SimilarPlanner(Path(self._planner), self.schema).plan
        from recipeplan.models.planner import Planner

        bart = Planner(self._planner, self.schema, self.placement)
        if self._plan_beams > 1:
            return partial(bart.search, beams=self._plan_beams)
        prior = _prior_beside(Path(self._planner))
        return lambda recipes: bart.plan(recipes, Settings.plan_samples if prior else 0, prior)

    def _check(self, source: Source, *jobs: str) -> None:
        if source and (Path(source) / MANIFEST).is_file():
            if (found := read_manifest(Path(source)).get("stage")) not in jobs:
                raise RecipeplanError(f"{source} holds the job {found!r}, not a {jobs[0]}")
            check_schema(Path(source), self.schema)

    def _check_shipped(self, role: str, job: str) -> None:
        try:
            check_schema(shipped.folder(job), self.schema, f"the shipped {role}'s weights")
        except RecipeplanError as error:
            raise RecipeplanError(
                f"{error}. Train one with `make reproduce SCHEMA=...`, and name it with --{role}"
            ) from None


def _prior_beside(planner: Path) -> dict[str, float]:
    """The training split's plan statistics, if the planner is still in its run store."""
    if (planner / MANIFEST).is_file():
        parents = read_manifest(planner)["parents"]
        for manifest in planner.resolve().parent.parent.glob(f"prior/*/{MANIFEST}"):
            if read_json(manifest)["parents"] == parents:
                return dict(read_json(manifest.with_name("shares.json")))
    return {}
