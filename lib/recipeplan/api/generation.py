"""From a call to its recipes: the `Options`, the method that they come to, and `write`.

Heavy libraries load on first use, so importing this is quick.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import chain, groupby
from json import JSONDecodeError
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from recipeplan.errors import RecipeplanError, check_positive, first_line
from recipeplan.recipes import Procedure
from recipeplan.recipes.names import banned_phrases
from recipeplan.recipes.schema import Schema, open_schema
from recipeplan.runtime.devices import AUTO, Placement
from recipeplan.settings import DEFAULT_MODEL, RELEASED_ALPHA, Decoding, Settings

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Rule
    from recipeplan.models.generator import Completion
    from recipeplan.shipped import Model, Scorer, Source

Plans = Sequence[Sequence[str] | None]  # one for each recipe; None or empty where it has none


log = logging.getLogger(__name__)


def plan_ids(plans: Plans | None, count: int, schema: Schema) -> list[list[int]]:
    """Label ids; empty where no plan is given."""
    plans = [None] * count if plans is None else plans
    if len(plans) != count:
        raise RecipeplanError(f"there are {len(plans)} plans for {count} recipes")
    return [schema.ids(not_one_string("a plan", plan or ())) for plan in plans]


def not_one_string(name: str, items: Iterable[str]) -> Iterable[str]:
    if isinstance(items, str):
        raise RecipeplanError(f"{name} must be a list of strings, not one string")
    return items


@contextmanager
def naming_damage(*sources: object) -> Iterator[None]:
    """For loading from these, of which any folder may hold a file that is damaged."""
    from safetensors import SafetensorError

    try:
        yield
    except (JSONDecodeError, KeyError, SafetensorError, BadZipFile) as error:
        folders = [
            str(one) for one in sources if isinstance(one, str | Path) and Path(one).is_dir()
        ]
        if not folders:
            raise
        message = f"a file in {' or '.join(folders)} is damaged: {first_line(error)}"
        raise RecipeplanError(message) from error


def warn_of_idle(options: Any, idle: Mapping[str, str]) -> None:
    """``idle`` says why an option has no effect. Those left at their defaults are passed over."""
    for field in fields(options):
        if field.name in idle and getattr(options, field.name) != field.default:
            log.warning("%s has no effect %s", field.name, idle[field.name])


_UNTRAINED = Settings(max_new_tokens=512)  # the defaults for a model that we did not train
_TOKENS_PER_STAGE = 64  # strict decoding's length cap grows with the longest plan
_CPU_ROWS = 16  # a CPU gains little from a larger batch, whose recipes all end late
_NEAREST_EXAMPLES = 3  # among which one is looked for that is not the recipe itself

# Gets the position of a recipe that cannot be written. If it returns, that recipe is passed over.
OnError = Callable[[int, RecipeplanError], None]


@dataclass(frozen=True)
class Generation:
    """A generated recipe."""

    title: str
    ingredients: list[str]
    plan: list[str]  # the stages that it was given, by the caller or the planner; else empty
    instructions: list[str]
    truncated: bool  # it was cut off at the length cap
    unused: list[str]  # the ingredients that the instructions do not name
    id: str = ""

    @property
    def planned(self) -> bool:
        return bool(self.plan)


@dataclass(frozen=True)
class PlannedProcedure(Procedure):
    """A procedure with the plan that its file gave it."""

    plan: tuple[str, ...] = ()


@dataclass(frozen=True)
class Options:
    """The options of `generate`, `generate_all` and the command. None leaves one to the model."""

    model: "Model" = DEFAULT_MODEL
    method: str | None = None
    alpha: float | None = None  # the plan's weight in plan-aware decoding
    candidates: int = Settings.candidates  # the likeliest tokens that it or a rule chooses among
    seed: int = Decoding.seed  # for top-k
    max_new_tokens: int | None = None
    no_repeat: int | None = None  # no run of so many words twice; 0 allows any
    avoid: Sequence[str] = ()
    rule: "Rule | None" = None  # scores the candidates, in place of a method
    scorer: "Scorer | str | None" = None  # in place of the stage classifier; or "fast"
    plan_in_prompt: bool = False
    examples: Sequence[Procedure] | None = None  # the model is shown the most similar one
    schema: "Source" = None
    planner: "Source" = None
    classifier: "Source" = None
    batch_size: int | None = None
    device: str = AUTO
    dtype: str = AUTO
    on_step: Callable[[str], None] | None = None  # gets each step as soon as it is final


def generate(
    title: str | None,
    ingredients: Iterable[str],
    *,
    plan: Sequence[str] | None = None,
    **options: Any,
) -> Generation:
    """One recipe. Without a ``title`` BART writes one. `Options` lists the ``options``."""
    recipe = Procedure.from_text(title or "", ingredients)
    (generation,) = generate_all([recipe], plans=[plan], **options)
    return generation


def generate_all(
    recipes: Sequence[Procedure], *, plans: Plans | None = None, **options: Any
) -> Iterator[Generation]:
    """Many recipes, in order, as they are ready. Every input is checked before any is decoded.

    Without ``plans``, each recipe has the plan that it was read with, if any.
    """
    plans = [getattr(recipe, "plan", None) for recipe in recipes] if plans is None else plans
    given = Options(**options)
    decoding = choose_decoding(given, plans)
    written = write(recipes, plans, given, decoding)
    warn_of_idle(given, unused_options(given, decoding, plans))
    return (generation for _, generation in written)


def procedure(row: Mapping[str, Any]) -> Procedure:
    """Of a record that the reader gave."""
    found = Procedure.from_text(row["title"], row["ingredients"], row["instructions"], row["id"])
    plan = tuple(row.get("plan", ()))
    return PlannedProcedure(found.title, found.methods, found.id, plan) if plan else found


def choose_decoding(options: Options, plans: Plans) -> Decoding:
    """The method and its settings. What the options leave open follows from the model."""
    from recipeplan import shipped
    from recipeplan.decoding.methods import check_method

    check_positive(batch_size=options.batch_size, candidates=options.candidates)
    shipped.check_model(options.model)
    if options.method is not None:
        check_method(options.method)
    if options.rule is not None and (options.method or not callable(options.rule)):
        raise RecipeplanError("a rule is a function that takes the place of a method; give one")
    with naming_damage(options.model):
        own = shipped.run_settings(options.model)
        kind = "trained" if own else shipped.kind_of(options.model)
    method = options.method or _default_method(options, kind, any(plans))
    if kind == "translator" and (method != "beam" or options.plan_in_prompt):
        raise RecipeplanError(
            f"{options.model} is a translation model: it takes only the method beam"
        )
    if kind == "translator" and options.examples is not None:
        raise RecipeplanError(
            f"{options.model} is a translation model: it cannot be shown an example"
        )

    usual = own or (Settings() if kind == "trained" else _UNTRAINED)
    defaults: dict[str, Any] = {}
    if method == "plan-aware":
        defaults["alpha"] = RELEASED_ALPHA if usual.alpha is None else usual.alpha
    if method == "plan-aware" or options.rule:
        defaults["width"] = options.candidates
    if method == "strict":
        stages = max(
            [open_schema(options.schema).step_filter.max_steps, *map(len, filter(None, plans))]
        )
        defaults["max_new_tokens"] = _TOKENS_PER_STAGE * stages
    if kind == "translator":
        defaults |= {"width": usual.translation_beams, "no_repeat": usual.translation_no_repeat}
    if kind == "chat" and (method == "strict" or _is_left_alone(options)):
        defaults["no_repeat"] = 0
    names = ("alpha", "seed", "max_new_tokens", "no_repeat")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    return usual.decoding(method, **defaults | given)


def _default_method(options: Options, kind: str, has_plans: bool) -> str:
    if options.rule:
        return "greedy"
    if kind == "translator":
        return "beam"
    if kind == "trained" or options.alpha is not None or options.scorer or options.classifier:
        return "plan-aware"
    return "strict" if has_plans or not _is_left_alone(options) else "greedy"


def _is_left_alone(options: Options) -> bool:
    """Whether no option asks for a method or for the planner's plans."""
    asking = options.method, options.rule, options.planner, options.classifier, options.scorer
    return options.alpha is None and not options.plan_in_prompt and not any(asking)


def unused_options(options: Options, decoding: Decoding, plans: Plans) -> dict[str, str]:
    """The options that can change nothing, and why."""
    method, unused = decoding.method, []
    if method != "plan-aware":
        unused += ["alpha"] if options.rule else ["alpha", "candidates", "classifier", "scorer"]
    if method != "top-k":
        unused.append("seed")
    found = dict.fromkeys(unused, "with a rule" if options.rule else f"with the method {method}")
    if callable(options.scorer):
        found["classifier"] = "with a scorer"
    if all(plans):
        found["planner"] = "when every plan is given"
    return found


def write(
    recipes: Sequence[Procedure],
    plans: Plans,
    options: Options,
    decoding: Decoding,
    on_error: OnError | None = None,
) -> Iterator[tuple[int, Generation]]:
    """Each recipe with its position, in order. All are titled, planned and checked first."""
    from recipeplan import shipped

    schema, placement = open_schema(options.schema), Placement.of(options.device, options.dtype)
    ids = plan_ids(plans, len(recipes), schema)
    options = replace(options, avoid=list(not_one_string("avoid", options.avoid)))
    banned_phrases(options.avoid)
    todo = dict(enumerate(map(schema.parsed, recipes)))
    for recipe in todo.values():
        recipe.check_prompt(needs_title=False)

    def checked(function: Callable[[int], Any], positions: Iterable[int]) -> dict[int, Any]:
        """Its value at each position. A recipe that it refuses is no longer to be written."""
        found = {}
        for position in list(positions):
            try:
                found[position] = function(position)
            except RecipeplanError as error:
                if not on_error:
                    raise
                on_error(position, error)
                del todo[position]
        return found

    with naming_damage(options.model, options.planner, options.classifier):
        has_titles = any(recipe.title for recipe in recipes)
        translator = shipped.translator(options.model, placement, has_titles)
        writes_titles = translator and translator.layout.writes_title
        if not writes_titles and not all(recipe.title for recipe in recipes):
            bart = shipped.bart("P2", placement)
            untitled = checked(
                lambda n: bart.check_length(todo[n]), [n for n in todo if not todo[n].title]
            )
            titles = bart.titles([todo[n] for n in untitled], options.batch_size, options.avoid)
            for position, title in zip(untitled, titles, strict=True):
                todo[position] = replace(todo[position], title=title)
        if translator:
            positions = list(checked(lambda n: translator.check_length(todo[n]), todo))
            search = decoding.width, decoding.max_new_tokens, options.batch_size, decoding.no_repeat
            batches = translator.translate(list(todo.values()), *search, options.avoid)
            completions = _in_order(batches, positions)
        else:
            shipped.check_job(options.classifier, schema, "classifier", "fast_guide")
            ids = _with_predicted_plans(todo, ids, options, decoding, schema)
            completions = _by_language_model(todo, ids, options, decoding, schema, checked)

    def generation(completion: "Completion") -> tuple[int, Generation]:
        position, steps, truncated, _, title = completion
        recipe, plan = todo[position], schema.named(ids[position])
        steps = steps if translator else list(map(_capitalised, steps))
        if translator and options.on_step:
            for step in steps:
                options.on_step(step)
        unused = shipped.lexicon().unnamed(recipe.requirements, " ".join(steps))
        title = title if writes_titles else recipe.title
        return position, Generation(
            title, recipe.ingredients, plan, steps, truncated, unused, recipe.id
        )

    return map(generation, completions)


def _with_predicted_plans(
    recipes: Mapping[int, Procedure],
    plans: list[list[int]],
    options: Options,
    decoding: Decoding,
    schema: Schema,
) -> list[list[int]]:
    """The planner fills in each missing plan, unless the model is to be left alone."""
    from tqdm import tqdm

    from recipeplan import shipped

    shipped.check_job(options.planner, schema, "planner", "similar_plans")
    unplanned = [position for position in recipes if not plans[position]]
    if not unplanned or (decoding.method != "plan-aware" and _is_left_alone(options)):
        return plans
    source, settings = options.planner, Settings()
    if not source and (own := shipped.run_settings(options.model)):
        source, settings = shipped.part_of_run(options.model, "planner"), own
    plan = shipped.planner(schema, source, Placement.of(options.device, options.dtype), settings)
    shown = tqdm(unplanned, "planning", unit="recipe", disable=None, leave=False)
    predicted = {position: plan([recipes[position]])[0] for position in shown}
    return [predicted.get(position, given) for position, given in enumerate(plans)]


def _by_language_model(
    recipes: Mapping[int, Procedure],
    plans: list[list[int]],
    options: Options,
    decoding: Decoding,
    schema: Schema,
    checked: Callable[..., dict[int, Any]],
) -> Iterator["Completion"]:
    from recipeplan import shipped
    from recipeplan.decoding.engines import StatelessModel

    placement = Placement.of(options.device, options.dtype)
    model = shipped.part_of_run(options.model, "generator") or options.model
    generator = shipped.generator(model, placement)

    @cache
    def guide() -> Any:
        source = options.classifier
        if not (source or callable(options.scorer)):
            source = shipped.part_of_run(options.model, "classifier")
        return shipped.guide(schema, source, options.scorer, placement)

    if decoding.method == "plan-aware":
        guide()  # after the generator, since loading that briefly takes twice its size
    example = _nearest_example(options.examples)

    def prompt(position: int) -> Any:
        recipe, plan = recipes[position], plans[position]
        return generator.prompt(
            recipe, plan, decoding, schema, options.plan_in_prompt, example(recipe)
        )

    prompts, rows, tell = checked(prompt, recipes), options.batch_size, options.on_step
    if generator.model.device.type == "cpu" and not isinstance(generator.model, StatelessModel):
        rows = rows or _CPU_ROWS
    on_step = (lambda step: tell(_capitalised(step))) if tell else None

    def written(positions: list[int], how: Decoding) -> Iterator["Completion"]:
        own = [prompts[position] for position in positions]
        batches = generator.write(
            own, how, guide, schema, options.rule, options.avoid, rows, on_step
        )
        return _in_order(batches, positions)

    # A recipe that has no plan is left to the model, also among others that have one.
    greedy = replace(decoding, method="greedy")
    runs = groupby(prompts, lambda position: decoding if plans[position] else greedy)
    return chain.from_iterable(written(list(positions), how) for how, positions in runs)


def _nearest_example(
    examples: Sequence[Procedure] | None,
) -> Callable[[Procedure], Procedure | None]:
    """Finds the most similar one that has steps, with a sentence to a step; never the recipe."""
    if examples is None:
        return lambda recipe: None
    if not len(examples):
        raise RecipeplanError("there are no examples to choose from")
    from recipeplan.corpora.lines import cut_steps
    from recipeplan.corpora.similar import Index

    index = Index.of((one.title, one.ingredients) for one in examples)

    def nearest(recipe: Procedure) -> Procedure | None:
        wanted = recipe.title, recipe.ingredients
        found, _ = index.nearest([wanted], _NEAREST_EXAMPLES)
        for one in map(examples.__getitem__, found[0].tolist()):
            if one.instructions and (one.title, one.ingredients) != wanted:
                return Procedure.from_text(one.title, one.ingredients, cut_steps(one.instructions))
        return None

    return nearest


def _in_order(
    batches: Iterable[list["Completion"]], positions: list[int]
) -> Iterator["Completion"]:
    """Each under its position in the whole call, as soon as it and all before it have ended."""
    waiting, wanted = {}, 0
    for one in chain.from_iterable(batches):
        waiting[one.position] = one
        while wanted in waiting:
            yield waiting.pop(wanted)._replace(position=positions[wanted])
            wanted += 1


def _capitalised(step: str) -> str:
    return step[:1].upper() + step[1:]
