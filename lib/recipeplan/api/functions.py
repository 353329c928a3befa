"""The public functions. Heavy libraries load on first use, so importing this is quick."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.api.arguments import Plans, not_one_string, warn_of_idle
from recipeplan.api.generation import Generating, Generation
from recipeplan.api.generation import _Unplanned as _Unplanned  # which pickles look for here
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.score import Comparison, Score
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.devices import AUTO
from recipeplan.settings import DEFAULT_BERTSCORE_MODEL, DEFAULT_MODEL, Settings
from recipeplan.tagging.tagger import Tagger
from recipeplan.writing.guides import Scorer

if TYPE_CHECKING:
    from recipeplan.decoding.stepwise import Rule
    from recipeplan.writing.shipped import Model


def read_recipes(
    path: str | Path, *, columns: Mapping[str, str] | None = None, skip_bad: bool = False
) -> list[Procedure]:
    """The recipes in a file of any supported layout or a hub data set, unfiltered."""
    return [
        Procedure.from_text(row["title"], row["ingredients"], row["instructions"], row["id"])
        for row in read_records(path, columns=columns or {}, skip_bad=skip_bad)
    ]


def tag(instructions: Iterable[str], *, schema: str | Path | None = None) -> list[str]:
    """The stage of each instruction."""
    return Tagger(open_schema(schema)).stages(not_one_string("instructions", instructions))


def generate(
    title: str | None,
    ingredients: Iterable[str],
    *,
    plan: Sequence[str] | None = None,
    method: str | None = None,
    model: "Model" = DEFAULT_MODEL,
    alpha: float | None = None,
    avoid: Sequence[str] = (),
    seed: int = 0,
    max_new_tokens: int | None = None,
    scorer: Scorer | str | None = None,
    plan_in_prompt: bool = False,
    schema: str | Path | None = None,
    planner: str | Path | None = None,
    classifier: str | Path | None = None,
    no_repeat: int | None = None,
    rule: "Rule | None" = None,
    candidates: int = Settings.candidates,
    device: str = AUTO,
    dtype: str = AUTO,
    examples: Sequence[Procedure] | None = None,
    on_step: Callable[[str], None] | None = None,
) -> Generation:
    """One recipe. Without a ``title`` BART writes one.

    Checked decoding, a chat model's default, needs no ``plan``. It calls ``on_step`` with each step
    as that is settled. Other methods take the planner's plan if none is given. The model is shown
    the likest of the ``examples``.
    ``scorer(steps, stages)`` replaces the stage classifier: it gives the probability that each
    partial step is of its stage. ``scorer="fast"`` leaves most steps to a small distilled one.
    No run of ``no_repeat`` words (for a translator, tokens) may come twice, and 0 allows any.
    Strict decoding has rules of its own. ``rule(candidates)`` takes the place of a method: it
    scores each recipe's ``candidates`` likeliest next tokens, and the best is written.
    """
    (generation,) = generate_all(
        [Procedure.from_text(title or "", ingredients)],
        plans=[plan],
        method=method,
        model=model,
        alpha=alpha,
        avoid=avoid,
        seed=seed,
        max_new_tokens=max_new_tokens,
        scorer=scorer,
        plan_in_prompt=plan_in_prompt,
        schema=schema,
        planner=planner,
        classifier=classifier,
        no_repeat=no_repeat,
        rule=rule,
        candidates=candidates,
        device=device,
        dtype=dtype,
        examples=examples,
        on_step=on_step,
    )
    return generation


def generate_all(
    recipes: Sequence[Procedure],
    *,
    plans: Plans | None = None,
    method: str | None = None,
    model: "Model" = DEFAULT_MODEL,
    alpha: float | None = None,
    avoid: Sequence[str] = (),
    seed: int = 0,
    max_new_tokens: int | None = None,
    scorer: Scorer | str | None = None,
    plan_in_prompt: bool = False,
    schema: str | Path | None = None,
    planner: str | Path | None = None,
    classifier: str | Path | None = None,
    no_repeat: int | None = None,
    batch_size: int | None = None,
    rule: "Rule | None" = None,
    candidates: int = Settings.candidates,
    device: str = AUTO,
    dtype: str = AUTO,
    examples: Sequence[Procedure] | None = None,
    on_step: Callable[[str], None] | None = None,
) -> Iterator[Generation]:
    """Many recipes, in order, as they are ready. Every input is checked before any is decoded."""
    generating = Generating(**locals())
    written = generating.write(range(len(recipes)))
    warn_of_idle(generating, generating.idle())
    return (generation for _, generation in written)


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
