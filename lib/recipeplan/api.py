"""The public functions. Heavy libraries load on first use, so importing this is quick."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.score import Score
from recipeplan.recipes import Procedure
from recipeplan.scorers import Scorer
from recipeplan.settings import (
    DEFAULT_MATCHER,
    DEFAULT_METHOD,
    DEFAULT_MODEL,
    GUIDED_METHODS,
    STRICT_ALPHA,
    STRICT_BEAMS,
    Decoding,
    Settings,
    check_positive,
)
from recipeplan.stages import cooking_schema
from recipeplan.tagging.tagger import Tagger
from recipeplan.wording import banned_phrases

if TYPE_CHECKING:
    from recipeplan.translation.translator import Translator

_DEFAULTS = Settings()
_BATCHES_PER_CHUNK = 4  # recipes are sorted by length within a chunk, and returned in order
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


def read_recipes(
    path: str | Path, *, columns: Mapping[str, str] | None = None, skip_bad: bool = False
) -> list[Procedure]:
    """The recipes in a file of any supported layout or a hub data set, unfiltered."""
    return [
        Procedure.from_text(row["title"], row["ingredients"], row["instructions"], row["id"])
        for row in read_records(path, columns=columns or {}, skip_bad=skip_bad)
    ]


def tag(instructions: Iterable[str]) -> list[str]:
    """The stage of each instruction."""
    return Tagger().stages(_not_one_string("instructions", instructions))


def generate(
    title: str,
    ingredients: Iterable[str],
    *,
    plan: Sequence[str] | None = None,
    method: str = DEFAULT_METHOD,
    model: str | Path = DEFAULT_MODEL,
    alpha: float | None = None,
    avoid: Sequence[str] = (),
    seed: int = 0,
    max_new_tokens: int | None = None,
    scorer: Scorer | str | None = None,
    plan_in_prompt: bool = False,
) -> Generation:
    """One recipe. Without a ``plan``, the planner makes one.

    ``scorer(steps, stages)`` replaces the stage classifier: it gives the probability that each
    partial step is of its stage. ``scorer="fast"`` leaves most steps to a small distilled one.
    """
    (generation,) = generate_all(
        [Procedure.from_text(title, ingredients)],
        plans=[plan],
        method=method,
        model=model,
        alpha=alpha,
        avoid=avoid,
        seed=seed,
        max_new_tokens=max_new_tokens,
        scorer=scorer,
        plan_in_prompt=plan_in_prompt,
    )
    return generation


def generate_all(
    recipes: Sequence[Procedure],
    *,
    plans: Sequence[Sequence[str] | None] | None = None,
    method: str = DEFAULT_METHOD,
    model: str | Path = DEFAULT_MODEL,
    alpha: float | None = None,
    avoid: Sequence[str] = (),
    seed: int = 0,
    max_new_tokens: int | None = None,
    scorer: Scorer | str | None = None,
    plan_in_prompt: bool = False,
    batch_size: int = _DEFAULTS.decode_batch_size,
) -> Iterator[Generation]:
    """Many recipes, in order, as they are ready. Every input is checked before any is decoded."""
    from recipeplan import shipped

    check_positive(batch_size=batch_size)
    given = _plan_ids(plans, len(recipes))
    if max_new_tokens is None:
        max_new_tokens = max([_DEFAULT_TOKENS, *(_TOKENS_PER_STAGE * len(plan) for plan in given)])
    decoding = _decoding(method, max_new_tokens, alpha, seed)
    if scorer is not None and method not in GUIDED_METHODS:
        raise RecipeplanError(f"{method} uses no scorer; choose {' or '.join(GUIDED_METHODS)}")
    avoid = list(_not_one_string("avoid", avoid))
    banned_phrases(avoid)
    translator = shipped.translator(model)
    for recipe in recipes:
        recipe.check_prompt(needs_title=not (translator and translator.layout.writes_title))
    if translator:
        if method != "beam" or plan_in_prompt:
            raise RecipeplanError(f"{model} is a translation model: it takes only the method beam")
        return _translated(translator, recipes, given, max_new_tokens, batch_size, avoid)

    from recipeplan.generation import Writer

    writer = Writer(
        shipped.generator(model),
        shipped.guide(scorer) if method in GUIDED_METHODS else None,
        shipped.lexicon(),
        cooking_schema().names if plan_in_prompt else (),
    )
    for recipe, plan in zip(recipes, given, strict=True):
        writer.order(recipe, plan, decoding)

    def chunks() -> Iterator[Generation]:
        size = batch_size * _BATCHES_PER_CHUNK
        for start in range(0, len(recipes), size):
            chunk, known = recipes[start : start + size], given[start : start + size]
            planned = _with_planner(chunk, known)
            written = writer.write_all(chunk, planned, decoding, batch_size, avoid=avoid)
            for position, steps, truncated, _ in written:
                recipe, plan = chunk[position], cooking_schema().named(planned[position])
                steps = [step[:1].upper() + step[1:] for step in steps]
                unused = shipped.lexicon().unnamed(recipe.requirements, " ".join(steps))
                yield Generation(
                    recipe.title, recipe.ingredients, plan, steps, truncated, unused, recipe.id
                )

    return chunks()


def score(
    references: Sequence[Procedure],
    predictions: Sequence[Sequence[str]],
    *,
    plans: Sequence[Sequence[str] | None] | None = None,
    metrics: Sequence[str] | None = None,
    model: str | Path | None = None,
    bertscore_model: str = DEFAULT_MATCHER,
) -> dict[str, Score]:
    """Scores for one list of instructions for each reference.

    Plan match is measured against ``plans``, and against the tagged reference where one is None.
    Perplexity is that of ``model`` on the references. Without ``metrics``, one whose model or data
    cannot be had is left out with a warning.
    """
    from recipeplan.evaluation import evaluate
    from recipeplan.metrics.catalogue import METRICS, check_metrics
    from recipeplan.metrics.scoring import Pair

    if not references or len(references) != len(predictions):
        raise RecipeplanError(
            f"there are {len(references)} references and {len(predictions)} predictions; "
            "scoring needs one of each for every recipe"
        )
    pairs = []
    for number, ids in enumerate(_plan_ids(plans, len(references))):
        if not references[number].instructions:
            raise RecipeplanError(f"reference {number + 1} has no instructions")
        steps = list(_not_one_string("a prediction", predictions[number]))
        pairs.append(Pair(references[number], steps, cooking_schema().named(ids)))
    names = METRICS if metrics is None else list(_not_one_string("metrics", metrics))
    check_metrics(names)
    return evaluate(pairs, names, metrics is not None, model, bertscore_model, Tagger())


def _translated(
    translator: "Translator",
    recipes: Sequence[Procedure],
    plans: list[list[int]],
    max_new_tokens: int,
    batch_size: int,
    avoid: Sequence[str],
) -> Iterator[Generation]:
    from recipeplan import shipped

    size = batch_size * _BATCHES_PER_CHUNK
    for start in range(0, len(recipes), size):
        chunk = recipes[start : start + size]
        batches = translator.translate(
            chunk, _DEFAULTS.translation_beams, max_new_tokens, batch_size, avoid
        )
        for position, title, steps, truncated in sorted(chain.from_iterable(batches)):
            recipe, plan = chunk[position], cooking_schema().named(plans[start + position])
            unused = shipped.lexicon().unnamed(recipe.requirements, " ".join(steps))
            title = title if translator.layout.writes_title else recipe.title
            yield Generation(title, recipe.ingredients, plan, steps, truncated, unused, recipe.id)


def _decoding(method: str, max_new_tokens: int, alpha: float | None, seed: int) -> Decoding:
    from recipeplan import shipped

    if method == "strict":
        return Decoding(
            method, max_new_tokens, STRICT_BEAMS, STRICT_ALPHA if alpha is None else alpha
        )
    if alpha is None:
        alpha = shipped.alpha() if method == "plan-aware" else 0.0
    return Decoding(method, max_new_tokens, alpha=alpha, seed=seed)


def _with_planner(recipes: Sequence[Procedure], plans: list[list[int]]) -> list[list[int]]:
    """The plans, with the planner's in place of the empty ones."""
    from tqdm import tqdm

    from recipeplan import shipped

    progress = tqdm(recipes, "planning", unit="recipe", disable=None, leave=False)
    return [
        plan or shipped.planner().plan([recipe], _DEFAULTS.plan_samples, shipped.prior())[0]
        for recipe, plan in zip(progress, plans, strict=True)
    ]


def _plan_ids(plans: Sequence[Sequence[str] | None] | None, count: int) -> list[list[int]]:
    """Label ids; empty where no plan is given."""
    plans = [None] * count if plans is None else plans
    if len(plans) != count:
        raise RecipeplanError(f"there are {len(plans)} plans for {count} recipes")
    if any(plan is not None and not plan for plan in plans):
        raise RecipeplanError("a plan needs at least one stage")
    return [cooking_schema().ids(_not_one_string("a plan", plan or ())) for plan in plans]


def _not_one_string(name: str, items: Iterable[str]) -> Iterable[str]:
    if isinstance(items, str):
        raise RecipeplanError(f"{name} must be a list of strings, not one string")
    return items
