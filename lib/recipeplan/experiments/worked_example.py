"""The procedure that a chapter works through: a reader's own, or one that suits the run."""

from collections.abc import Sequence

from recipeplan.experiments.data import sample
from recipeplan.experiments.labels import has_gold_labels
from recipeplan.experiments.planning import load_planner
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure

_RECIPE = Procedure.from_text(
    "Garlic Mushrooms", ["250 g mushrooms", "2 cloves garlic", "2 tbsp butter", "salt"]
)
_PLAN = ("cooking", "mixing", "mixing", "cooking", "final")


def example_recipe(run: Run, title: str = "", ingredients: Sequence[str] = ()) -> Procedure:
    """With neither given, a short recipe, or for other stages the first validation procedure."""
    if not title and not ingredients:
        return _RECIPE if has_gold_labels(run) else sample(run, "validation")[0]
    recipe = Procedure.from_text(title, ingredients)
    recipe.check_prompt()
    return run.schema.parsed(recipe)


def example_plan(run: Run, recipe: Procedure, plan: Sequence[str] | None = None) -> list[int]:
    """The given stages' ids. With none, the short recipe has its own; the planner does others."""
    if not plan and recipe is not _RECIPE:
        return load_planner(run)([recipe])[0]
    return run.schema.ids(plan.split(",") if isinstance(plan, str) else plan or _PLAN)
