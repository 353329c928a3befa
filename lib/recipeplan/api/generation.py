"""From a call to its recipes: the `Options`, the method that they come to, and `write`.

Heavy libraries load on first use, so importing this is quick.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import cache
from itertools import chain, groupby
from json import JSONDecodeError
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from recipeplan import errors, shipped
from recipeplan.errors import RecipeplanError, check_functions, check_positive, first_line
from recipeplan.recipes import Procedure
from recipeplan.recipes.ingredients import banned_phrases, check_conflicts
from recipeplan.recipes.schema import Schema, open_schema
from recipeplan.runtime.devices import AUTO, Placement
from recipeplan.settings import DEFAULT_MODEL, Decoding, Settings
from recipeplan.shipped import Model, Scorer, Source

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Rule
    from recipeplan.models.generator import Completion

Plans = Sequence[Sequence[str] | None]  # one for each recipe; None or empty where it has none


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
    except (JSONDecodeError, KeyError, SafetensorError) as error:
        folders = [
            str(one) for one in sources if isinstance(one, str | Path) and Path(one).is_dir()
        ]
        if not folders:
            raise
        message = f"a file in {' or '.join(folders)} is damaged: {first_line(error)}"
        raise RecipeplanError(message) from error


def warn_of_idle(options: Any, idle: Mapping[str, str]) -> None:
    """Of a dataclass's fields. Those left at their defaults are passed over."""
    given = (one.name for one in fields(options) if getattr(options, one.name) != one.default)
    errors.warn_of_idle(given, idle)


ADAPTER = "adapter"  # a method that is other weights, and no other decoder
_GUIDED, _IN_BEAMS = ("plan-aware", "plan-beam"), ("beam", "neurologic", "plan-beam")
# The defaults for a model that we did not train, which loops unless it is stopped.
_UNTRAINED = Settings(max_new_tokens=512, no_repeat=Settings.control_no_repeat)
_TOKENS_PER_STAGE = 64  # strict decoding's length cap grows with the longest plan
_CPU_ROWS = 16  # a CPU gains little from a larger batch, whose recipes all end late
_PLANS_AT_ONCE = 16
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


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `generate`, `generate_all` and the command. None leaves one to the model."""

    model: Model = DEFAULT_MODEL
    method: str | None = None
    alpha: float | None = None  # the plan's weight, where a classifier guides
    candidates: int | None = None  # the likeliest tokens that Equation 3 or a rule chooses among
    beams: int | None = None  # of a beam search, or of a rule
    seed: int = Decoding.seed  # for top-k
    max_new_tokens: int | None = None
    no_repeat: int | None = None  # no run of so many words twice; 0 allows any
    avoid: Sequence[str] = ()
    rule: "Rule | None" = None  # scores the candidates, in place of a method
    scorer: Scorer | None = None  # in place of the stage classifier
    plan_in_prompt: bool = False
    examples: Sequence[Procedure] | None = None  # the model is shown the most similar one
    schema: Source = None
    planner: Source = None
    classifier: Source = None
    batch_size: int | None = None
    device: str = AUTO
    dtype: str = AUTO
    on_step: Callable[[str], None] | None = None  # gets each step as soon as it is final

    @property
    def placement(self) -> Placement:
        return Placement.of(self.device, self.dtype)


Function = TypeVar("Function", bound=Callable[..., Any])


def _showing_options(function: Function) -> Function:
    """Its signature, as `help` and Jupyter show it, lists the `Options` for ``**options``."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    shown = [*own, *inspect.signature(Options).parameters.values()]
    function.__signature__ = signature.replace(parameters=shown)  # type: ignore[attr-defined]
    return function


@_showing_options
def generate(
    title: str | None,
    ingredients: Iterable[str],
    *,
    plan: Sequence[str] | None = None,
    **options: Any,
) -> Generation:
    """One recipe. Without a ``title`` BART writes one."""
    recipe = Procedure.from_text(title or "", ingredients)
    (generation,) = generate_all([recipe], plans=[plan], **options)
    return generation


@_showing_options
def generate_all(
    recipes: Sequence[Procedure], *, plans: Plans | None = None, **options: Any
) -> Iterator[Generation]:
    """Many recipes, in order, as they are ready. Every input is checked before any is decoded.

    Without ``plans``, each recipe has the plan that it was read with, if any.
    """
    known = [field.name for field in fields(Options)]
    for name in sorted(options.keys() - known):
        close = get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
        raise RecipeplanError(f"unknown option {name!r}; {hint}")
    plans = [getattr(recipe, "plan", None) for recipe in recipes] if plans is None else plans
    choice = choose(given := Options(**options), plans)
    written = write(recipes, plans, given, choice)
    warn_of_idle(given, idle_options(given, choice, plans))
    return (generation for _, generation in written)


def procedure(row: Mapping[str, Any]) -> Procedure:
    """Of a record that the reader gave."""
    found = Procedure.from_text(row["title"], row["ingredients"], row["instructions"], row["id"])
    plan = tuple(row.get("plan", ()))
    return PlannedProcedure(found.title, found.methods, found.id, plan) if plan else found


class Choice(NamedTuple):
    """What the options come to."""

    model: Model  # the weights that write
    method: str
    decoding: Decoding


def choose(options: Options, plans: Plans) -> Choice:
    """What the options leave open follows from the model."""
    _check(options)
    model = shipped.weights(options.model)
    if options.method == ADAPTER:
        model = _adapter_of(shipped.weights(shipped.SMALL) if model == DEFAULT_MODEL else model)
    with naming_damage(model):
        kind, own = shipped.kind_of(model), shipped.run_settings(model)
    search = method = options.method or _default_method(options, kind, any(plans))
    usual = own or (_UNTRAINED if kind in ("chat", "plain") else Settings())
    if kind == "translator":
        if method != "beam" or options.plan_in_prompt or options.examples is not None:
            raise RecipeplanError(
                f"{options.model} is a translation model: it takes only the method beam, "
                "and cannot be told a plan or shown an example"
            )
        usual = replace(usual, beams=usual.translation_beams, no_repeat=0)
        usual = replace(usual, max_new_tokens=usual.translation_tokens)
    if kind == "chat" and (method == "strict" or _is_left_alone(options)):
        usual = replace(usual, no_repeat=0)
    if method == "strict":
        longest = map(len, filter(None, plans))
        stages = max([open_schema(options.schema).step_filter.max_steps, *longest])
        usual = replace(usual, max_new_tokens=_TOKENS_PER_STAGE * stages)
    if method == ADAPTER:
        search = "greedy" if options.beams == 1 else usual.adapter_search
        search = "beam" if search == "greedy" and (options.beams or 1) > 1 else search

    names = ("alpha", "seed", "max_new_tokens", "no_repeat")
    given = {name: getattr(options, name) for name in names}
    if options.rule:
        given |= {"width": options.candidates or usual.candidates, "beams": options.beams}
    elif search in (*_IN_BEAMS, "plan-aware"):
        given["width"] = options.beams if search in _IN_BEAMS else options.candidates
    return Choice(model, method, usual.decoding(search, **given))


def _check(options: Options) -> None:
    from recipeplan.decoding.methods import DECODERS

    check_positive(batch_size=options.batch_size, candidates=options.candidates)
    check_positive(beams=options.beams)
    check_functions(rule=options.rule, scorer=options.scorer, on_step=options.on_step)
    shipped.check_model(options.model)
    if options.classifier:  # which is loaded last
        shipped.part_for(options.model, "classifier", options.classifier)
    if options.method not in (None, *(methods := [*DECODERS, ADAPTER])):
        choices = ", ".join(methods)
        raise RecipeplanError(f"unknown method {options.method!r}; choose from {choices}")
    if options.rule and options.method:
        raise RecipeplanError("a rule takes the place of a method; give one of the two")


def _adapter_of(model: Model) -> Model:
    if shipped.kind_of(model) == ADAPTER:
        return model
    if found := shipped.part_of_run(model, ADAPTER):
        return found
    raise RecipeplanError(
        "the method adapter has weights of its own, which this model lacks. "
        f"Name the model {shipped.SMALL}, or a run that has trained an adapter"
    )


def _default_method(options: Options, kind: str, has_plans: bool) -> str:
    if options.rule:
        return "greedy"
    if kind in ("translator", ADAPTER):
        return "beam" if kind == "translator" else ADAPTER
    is_guided = options.alpha is not None or options.scorer or options.classifier
    is_planned = has_plans or not _is_left_alone(options)
    if (options.beams or 1) > 1:
        return "plan-beam" if kind == "trained" or is_planned else "beam"
    if kind == "trained" or is_guided:
        return "plan-aware"
    return "strict" if is_planned else "greedy"


def _is_left_alone(options: Options) -> bool:
    """Whether no option asks for a method or for the planner's plans."""
    asking = options.method, options.rule, options.planner, options.classifier, options.scorer
    return options.alpha is None and not options.plan_in_prompt and not any(asking)


def idle_options(options: Options, choice: Choice, plans: Plans) -> dict[str, str]:
    """The options that can change nothing, and why."""
    search, has_rule = choice.decoding.method, bool(options.rule)
    is_read = {
        "alpha": search in _GUIDED,
        "candidates": search == "plan-aware" or has_rule,
        "beams": search in _IN_BEAMS or has_rule or choice.method == ADAPTER,
        "seed": search == "top-k",
        **dict.fromkeys(["classifier", "scorer"], search in _GUIDED or has_rule),
    }
    why = "with a rule" if has_rule else f"with the method {choice.method}"
    found = {name: why for name in is_read if not is_read[name]}
    if options.scorer:
        found["classifier"] = "with a scorer"
    if all(plans):
        found["planner"] = "when every plan is given"
    return found


def write(
    recipes: Sequence[Procedure],
    plans: Plans,
    options: Options,
    choice: Choice,
    on_error: OnError | None = None,
) -> Iterator[tuple[int, Generation]]:
    """Each recipe with its position, in order. All are titled, planned and checked first."""
    schema, (model, _, decoding) = open_schema(options.schema), choice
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

    with naming_damage(model, options.planner, options.classifier):
        problem = "P1" if any(recipe.title for recipe in recipes) else "P2"
        translator = shipped.translator(model, options.placement, problem)
        writes_titles = translator and translator.layout.writes_title
        if not writes_titles and (untitled := [n for n in todo if not todo[n].title]):
            bart = shipped.translator(shipped.BART, options.placement, "P2")
            assert bart
            untitled = list(checked(lambda n: bart.check_length(todo[n]), untitled))
            titles = bart.titles([todo[n] for n in untitled], options.batch_size, options.avoid)
            for position, title in zip(untitled, titles, strict=True):
                todo[position] = replace(todo[position], title=title)
        if translator:
            positions = list(checked(lambda n: translator.check_length(todo[n]), todo))
            search = decoding.width, decoding.max_new_tokens, options.batch_size, decoding.no_repeat
            penalty = shipped.length_penalty(model, "P2" if writes_titles else "P1")
            batches = translator.translate(list(todo.values()), *search, options.avoid, penalty)
            completions = _in_order(batches, positions)
        else:
            ids = _with_predicted_plans(todo, ids, options, choice, schema)
            completions = _by_language_model(todo, ids, options, choice, schema, checked)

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
    choice: Choice,
    schema: Schema,
) -> list[list[int]]:
    """The planner fills in each missing plan, unless the model is to be left alone."""
    from tqdm import tqdm

    from recipeplan.models.loading import stages_of

    unplanned = [position for position in recipes if not plans[position]]
    is_steered = choice.method in (*_GUIDED, ADAPTER)
    if not unplanned or (_is_left_alone(options) and not is_steered):
        return plans
    source = shipped.part_for(choice.model, "planner", options.planner)
    is_wanted = options.planner or options.rule or options.plan_in_prompt
    is_needed = is_steered or choice.method == "strict" or shipped.kind_of(choice.model) == ADAPTER
    if not (is_wanted or is_needed) and stages_of(Path(source)) != list(schema.names):
        return plans  # the plan would only be reported
    plan, plans = shipped.planner(schema, source, options.placement), list(plans)
    size = options.batch_size or _PLANS_AT_ONCE
    for start in tqdm(range(0, len(unplanned), size), "planning", disable=None, leave=False):
        batch = unplanned[start : start + size]
        for position, predicted in zip(batch, plan([recipes[n] for n in batch]), strict=True):
            plans[position] = predicted
    return plans


def _by_language_model(
    recipes: Mapping[int, Procedure],
    plans: list[list[int]],
    options: Options,
    choice: Choice,
    schema: Schema,
    checked: Callable[..., dict[int, Any]],
) -> Iterator["Completion"]:
    from recipeplan.decoding.engines import StatelessModel

    generator, decoding = shipped.generator(choice.model, options.placement), choice.decoding

    @cache
    def guide() -> Any:
        source = options.scorer or shipped.part_for(choice.model, "classifier", options.classifier)
        return shipped.guide(schema, source, options.placement)

    if decoding.method in _GUIDED:
        guide()  # after the generator, since loading that briefly takes twice its size
    example = _nearest_example(options.examples)

    def prompt(position: int) -> Any:
        recipe, plan = recipes[position], plans[position]
        if decoding.method == "neurologic" and options.avoid:
            check_conflicts(recipe, options.avoid)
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

    # Among recipes that are held to their plans, one that has none is left to the model.
    free = replace(decoding, method="greedy") if decoding.method == "strict" else decoding
    runs = groupby(prompts, lambda position: decoding if plans[position] else free)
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
