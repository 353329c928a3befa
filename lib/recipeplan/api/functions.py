"""The public functions. Heavy libraries load on first use, so importing this is quick."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.metrics.score import Score
from recipeplan.recipes import Procedure
from recipeplan.recipes.phrases import banned_phrases
from recipeplan.recipes.schema import Schema, open_schema
from recipeplan.runtime.devices import AUTO, Placement
from recipeplan.settings import (
    DEFAULT_BERTSCORE_MODEL,
    DEFAULT_MODEL,
    GUIDED_METHODS,
    Settings,
)
from recipeplan.tagging.tagger import Tagger
from recipeplan.writing.guides import Scorer

if TYPE_CHECKING:
    from recipeplan.decoding.stepwise import Rule
    from recipeplan.writing.shipped import Model

_DEFAULTS = Settings()
_BATCHES_PER_CHUNK = 4  # a chunk is planned, then written, and then returned in order
_DEFAULT_TOKENS, _TOKENS_PER_STAGE = 512, 32  # the default cap grows with a very long plan


@dataclass(frozen=True)
class Generation:
    """A generated recipe."""

    title: str
    ingredients: list[str]
    plan: list[str]  # the stages that it was asked to follow
    instructions: list[str]
    truncated: bool  # it was cut off at the length cap
    unused: list[str]  # the ingredients that the instructions do not name
    id: str = ""

    planned: ClassVar[bool] = True  # no field, so that `asdict` keeps its keys


class _Unplanned(Generation):
    """It followed no plan, and its `plan` holds the stages of its own steps."""

    planned = False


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
    return Tagger(open_schema(schema)).stages(_not_one_string("instructions", instructions))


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
    plans: Sequence[Sequence[str] | None] | None = None,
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
    from recipeplan.writing import shipped
    from recipeplan.writing.steering import Steering

    check_positive(batch_size=batch_size, candidates=candidates)
    shipped.check_model(model)
    placement = Placement.of(device, dtype)
    steering = Steering(schema, planner, classifier, placement)
    given = _plan_ids(plans, len(recipes), steering.schema)
    if max_new_tokens is None:
        max_new_tokens = max([_DEFAULT_TOKENS, *(_TOKENS_PER_STAGE * len(plan) for plan in given)])
    avoid = list(_not_one_string("avoid", avoid))
    banned_phrases(avoid)
    for recipe in recipes:
        recipe.check_prompt(needs_title=False)
    if rule is not None:
        if method is not None or not callable(rule):
            raise RecipeplanError("a rule is a function that takes the place of a method; give one")
        method = "greedy"
    translator = shipped.translator(model, placement, any(recipe.title for recipe in recipes))
    if method is None:
        method = "beam" if translator else shipped.default_method(model)
    steers = any(one is not None for one in (alpha, scorer, planner, classifier)) or plan_in_prompt
    if on_step and len(recipes) > 1:
        batch_size = 1  # so that the steps come in order
    if no_repeat is None and translator:
        no_repeat = _DEFAULTS.translation_no_repeat
    if alpha is None and method == "plan-aware":
        alpha = shipped.alpha()
    width = candidates if rule or method == "plan-aware" else None
    decoding = _DEFAULTS.decoding(
        method,
        width=width,
        max_new_tokens=max_new_tokens,
        alpha=alpha,
        seed=seed,
        no_repeat=no_repeat,
    )
    if scorer is not None and method not in GUIDED_METHODS:
        raise RecipeplanError(f"{method} uses no scorer; choose {' or '.join(GUIDED_METHODS)}")
    if translator and (method != "beam" or plan_in_prompt):
        raise RecipeplanError(f"{model} is a translation model: it takes only the method beam")
    if translator and examples is not None:
        raise RecipeplanError(f"{model} is a translation model: it cannot be shown an example")

    from recipeplan.decoding.loop import most_rows
    from recipeplan.writing.drafters import Options, by_language_model, by_translator, with_titles

    if not (translator and translator.layout.writes_title):
        recipes = with_titles(recipes, batch_size, avoid, placement)
    if translator:
        draft = by_translator(translator, decoding, batch_size, avoid)
    else:
        wants_plans = steers or method != "checked"
        options = Options(scorer, rule, plan_in_prompt, examples, on_step, wants_plans)
        draft = by_language_model(
            model, steering, options, recipes, given, decoding, batch_size, avoid
        )

    def chunks() -> Iterator[Generation]:
        size = (batch_size or most_rows(placement.torch_device())) * _BATCHES_PER_CHUNK
        for start in range(0, len(recipes), size):
            chunk = recipes[start : start + size]
            drafts = draft(chunk, given[start : start + size])
            for recipe, (title, ids, steps, truncated, planned) in zip(chunk, drafts, strict=True):
                plan = steering.schema.named(ids)
                unused = shipped.lexicon().unnamed(recipe.requirements, " ".join(steps))
                kind = Generation if planned else _Unplanned
                yield kind(title, recipe.ingredients, plan, steps, truncated, unused, recipe.id)

    return chunks()


def score(
    references: Sequence[Procedure],
    predictions: Sequence[Sequence[str]],
    *,
    plans: Sequence[Sequence[str] | None] | None = None,
    metrics: Sequence[str] | None = None,
    model: "Model | None" = None,
    bertscore_model: str = DEFAULT_BERTSCORE_MODEL,
    schema: str | Path | None = None,
    device: str = AUTO,
    dtype: str = AUTO,
) -> dict[str, Score]:
    """Scores for one list of instructions for each reference.

    Plan match is measured against ``plans``, and against the tagged reference where one is None.
    Perplexity is that of ``model`` on the references. Without ``metrics``, one whose model or data
    cannot be had is left out with a warning.
    """
    from recipeplan.api.evaluation import evaluate
    from recipeplan.metrics.catalogue import check_metrics
    from recipeplan.metrics.metric import Pair
    from recipeplan.writing import shipped

    if not references or len(references) != len(predictions):
        raise RecipeplanError(
            f"there are {len(references)} references and {len(predictions)} predictions; "
            "scoring needs one of each for every recipe"
        )
    pairs, stages = [], open_schema(schema)
    for number, ids in enumerate(_plan_ids(plans, len(references), stages)):
        if not references[number].instructions:
            raise RecipeplanError(f"reference {number + 1} has no instructions")
        steps = list(_not_one_string("a prediction", predictions[number]))
        pairs.append(Pair(references[number], steps, stages.named(ids)))
    if metrics is not None:
        check_metrics(metrics := list(_not_one_string("metrics", metrics)))
    if model is not None:
        shipped.check_model(model)
    placement = Placement.of(device, dtype)
    return evaluate(pairs, metrics, model, bertscore_model, Tagger(stages), placement)


def _plan_ids(
    plans: Sequence[Sequence[str] | None] | None, count: int, schema: Schema
) -> list[list[int]]:
    """Label ids; empty where no plan is given."""
    plans = [None] * count if plans is None else plans
    if len(plans) != count:
        raise RecipeplanError(f"there are {len(plans)} plans for {count} recipes")
    if any(plan is not None and not plan for plan in plans):
        raise RecipeplanError("a plan needs at least one stage")
    return [schema.ids(_not_one_string("a plan", plan or ())) for plan in plans]


def _not_one_string(name: str, items: Iterable[str]) -> Iterable[str]:
    if isinstance(items, str):
        raise RecipeplanError(f"{name} must be a list of strings, not one string")
    return items
