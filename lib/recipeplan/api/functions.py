"""Reading, tagging and scoring. Heavy libraries load on first use, so importing this is quick."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.api.arguments import Plans, not_one_string, warn_of_idle
from recipeplan.api.generation import procedure
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.score import Comparison, Score
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.devices import AUTO
from recipeplan.settings import DEFAULT_BERTSCORE_MODEL
from recipeplan.tagging.tagger import Tagger

if TYPE_CHECKING:
    from recipeplan.shipped import Model


def read_recipes(
    path: str | Path, *, columns: Mapping[str, str] | None = None, skip_bad: bool = False
) -> list[Procedure]:
    """The recipes in a file of any supported layout or a hub data set, unfiltered.

    One that has a plan in the file keeps it as ``plan``, and `generate_all` follows it.
    """
    return list(map(procedure, read_records(path, columns=columns or {}, skip_bad=skip_bad)))


def tag(instructions: Iterable[str], *, schema: str | Path | None = None) -> list[str]:
    """The stage of each instruction."""
    return Tagger(open_schema(schema)).stages(not_one_string("instructions", instructions))


def score(
    references: Sequence[Procedure],
    predictions: Sequence[Sequence[str]],
    *,
    plans: Plans | None = None,
    metrics: Sequence[str] | None = None,
    model: "Model | None" = None,
    bertscore_model: str = DEFAULT_BERTSCORE_MODEL,
    schema: str | Path | None = None,
    keep_steps: bool = False,
    device: str = AUTO,
    dtype: str = AUTO,
) -> dict[str, Score]:
    """Scores for one list of instructions for each reference.

    Both sides are cut into sentences with no numbers, unless ``keep_steps``. Plan match is measured
    against ``plans``, and against the tagged reference where one is None. Perplexity is that of
    ``model`` on the references. Without ``metrics``, one whose model or data cannot be had is left
    out with a warning.
    """
    found = compare(
        references,
        {"": predictions},
        plans={"": plans},
        metrics=metrics,
        model=model,
        bertscore_model=bertscore_model,
        schema=schema,
        keep_steps=keep_steps,
        device=device,
        dtype=dtype,
    )
    return {name: one.score for name, one in found[""].items()}


def compare(
    references: Sequence[Procedure],
    predictions: Mapping[str, Sequence[Sequence[str]]],
    *,
    plans: Mapping[str, Plans | None] | None = None,
    metrics: Sequence[str] | None = None,
    model: "Model | None" = None,
    bertscore_model: str = DEFAULT_BERTSCORE_MODEL,
    schema: str | Path | None = None,
    keep_steps: bool = False,
    device: str = AUTO,
    dtype: str = AUTO,
) -> dict[str, dict[str, Comparison]]:
    """Scores for several systems, by name and then by metric, each tested against the first.

    ``predictions`` and ``plans`` hold what `score` takes, under each system's name.
    """
    from recipeplan.api.evaluation import Scoring

    if not (isinstance(predictions, Mapping) and predictions):
        raise RecipeplanError("predictions must be a dict from each system's name to its recipes")
    if not isinstance(plans := plans or {}, Mapping) or plans.keys() - predictions.keys():
        raise RecipeplanError("plans must be a dict whose names are among those of predictions")
    scoring = Scoring(metrics, model, bertscore_model, schema, keep_steps, device, dtype)
    warn_of_idle(scoring, scoring.idle())
    return scoring.compare(references, predictions, plans)
