"""From a call to its recipes: the `Options`, the method that they come to, and the `Writer`.

Heavy libraries load on first use, so importing this is quick.
"""

import inspect
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache, wraps
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from recipeplan import shipped
from recipeplan.errors import RecipeplanError, check_functions, check_positive, not_one_string
from recipeplan.recipes import Procedure
from recipeplan.recipes.ingredients import banned_phrases, check_conflicts
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.devices import AUTO, Placement
from recipeplan.settings import DEFAULT_MODEL, Decoding, Settings
from recipeplan.shipped import Model, Scorer, Source

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Rule
    from recipeplan.models.generator import Completion

Plans = Sequence[Sequence[str] | None]  # one for each recipe; None or empty where it has none

ADAPTER = "adapter"  # a method that is other weights, and no other decoder
_GUIDED, _IN_BEAMS = ("plan-aware", "plan-beam"), ("beam", "neurologic", "plan-beam")
_RULE = "a rule"
_READERS = {  # the methods that each option bears on
    "alpha": _GUIDED,
    "candidates": ("plan-aware", _RULE),
    "beams": (*_IN_BEAMS, ADAPTER, _RULE),
    "seed": ("top-k",),
    **dict.fromkeys(["classifier", "scorer"], (*_GUIDED, _RULE)),
}
# The defaults for a model that we did not train, which loops unless it is stopped.
_UNTRAINED = Settings(max_new_tokens=512, no_repeat=Settings.control_no_repeat)
_TOKENS_PER_STAGE = 64  # strict decoding's length cap grows with the longest plan
_CPU_ROWS = 16  # a CPU gains little from a larger batch, whose recipes all end late
_PLANS_AT_ONCE = 16
_NEAREST_EXAMPLES = 3  # among which one is looked for that is not the recipe itself

# Gets the position of a recipe that cannot be written. If it returns, that recipe is passed over.
OnError = Callable[[int, RecipeplanError], None]

log = logging.getLogger(__name__)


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


def taking(options: type) -> Callable[[Function], Function]:
    """The function's ``**options`` are that dataclass's fields, as `help` and Jupyter then show."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        shown = signature.replace(
            parameters=[*own, *inspect.signature(options).parameters.values()]
        )
        known = list(shown.parameters)

        @wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            for name in sorted(given.keys() - known):
                close = get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
                raise RecipeplanError(f"unknown option {name!r}; {hint}")
            return function(*arguments, **given)

        checked.__signature__ = shown  # type: ignore[attr-defined]
        return checked

    return decorate


@taking(Options)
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


@taking(Options)
def generate_all(
    recipes: Sequence[Procedure], *, plans: Plans | None = None, **options: Any
) -> Iterator[Generation]:
    """Many recipes, in order, as they are ready. Every input is checked before any is decoded.

    Without ``plans``, each recipe has the plan that it was read with, if any.
    """
    plans = [getattr(recipe, "plan", None) for recipe in recipes] if plans is None else plans
    writer = Writer(given := Options(**options), choose(given, plans))
    return (generation for _, generation in writer.write(recipes, plans))


class Choice(NamedTuple):
    """What the options come to."""

    model: Model  # the weights that write
    kind: str  # see `shipped.kind_of`
    method: str
    decoding: Decoding
    needs_planner: bool  # for the recipes that have no plan


def choose(options: Options, plans: Plans) -> Choice:
    """What the options leave open follows from the model."""
    _check(options)
    model = shipped.weights(options.model)
    if options.method == ADAPTER:
        model = _adapter_of(shipped.weights(shipped.SMALL) if model == DEFAULT_MODEL else model)
    kind, own = shipped.kind_of(model), shipped.run_settings(model)
    is_left_alone = _is_left_alone(options)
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
    if kind == "chat" and (method == "strict" or is_left_alone):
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
    needs_planner = not all(plans) and (method in (*_GUIDED, ADAPTER) or not is_left_alone)
    return Choice(model, kind, method, usual.decoding(search, **given), needs_planner)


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


class Writer:
    """One call. All of its recipes are titled, planned and checked before any is decoded."""

    def __init__(self, options: Options, choice: Choice, on_error: OnError | None = None) -> None:
        self._options, self._choice, self._on_error = options, choice, on_error
        self._schema, self._placement = open_schema(options.schema), options.placement
        self._avoid = list(not_one_string("avoid", options.avoid))
        banned_phrases(self._avoid)

    def write(self, recipes: Sequence[Procedure], plans: Plans) -> Iterator[tuple[int, Generation]]:
        """Each recipe with its position, in order."""
        if len(plans) != len(recipes):
            raise RecipeplanError(f"there are {len(plans)} plans for {len(recipes)} recipes")
        self._todo = dict(enumerate(map(self._schema.parsed, recipes)))
        self._checked(lambda n: self._todo[n].check_prompt(needs_title=False))
        self._plans = self._checked(lambda n: self._schema.ids(plans[n] or ()))
        if not self._todo:  # so that no model is loaded in vain
            return iter(())
        is_translator = self._choice.kind == "translator"
        completions = self._by_translator() if is_translator else self._by_language_model()
        self._warn_of_idle()
        return map(self._generation, completions)

    def _checked(self, function: Callable[[int], Any]) -> dict[int, Any]:
        """Its value at each position. A recipe that it refuses is no longer to be written."""
        found = {}
        for position in list(self._todo):
            try:
                found[position] = function(position)
            except RecipeplanError as error:
                if not self._on_error:
                    raise
                self._on_error(position, error)
                del self._todo[position]
        return found

    def _warn_of_idle(self) -> None:
        """A sweep over an option that the method never reads would pass for a result."""
        method = _RULE if self._options.rule else self._choice.method
        for name, readers in _READERS.items():
            if method not in readers and getattr(self._options, name) != getattr(Options, name):
                log.warning("%s has no effect with %s", name, method)

    def _add_titles(self) -> None:
        todo = self._todo
        if all(recipe.title for recipe in todo.values()):
            return
        bart = shipped.translator(shipped.BART, self._placement, "P2")
        self._checked(lambda n: None if todo[n].title else bart.check_length(todo[n]))
        untitled = [n for n in todo if not todo[n].title]
        titles = bart.titles([todo[n] for n in untitled], self._options.batch_size, self._avoid)
        for position, title in zip(untitled, titles, strict=True):
            todo[position] = replace(todo[position], title=title)

    def _add_plans(self) -> None:
        from tqdm import tqdm

        from recipeplan.models.loading import stages_of

        options, choice = self._options, self._choice
        source = shipped.part_for(choice.model, "planner", options.planner)
        is_wanted = options.planner or options.rule or options.plan_in_prompt
        is_needed = choice.method in (*_GUIDED, "strict") or choice.kind == ADAPTER
        if not (is_wanted or is_needed) and stages_of(Path(source)) != list(self._schema.names):
            return  # the plan would only be reported
        plan = shipped.planner(self._schema, source, self._placement)
        unplanned = [position for position in self._todo if not self._plans[position]]
        size = options.batch_size or _PLANS_AT_ONCE
        for start in tqdm(range(0, len(unplanned), size), "planning", disable=None, leave=False):
            batch = unplanned[start : start + size]
            self._plans.update(zip(batch, plan([self._todo[n] for n in batch]), strict=True))

    def _by_translator(self) -> Iterator["Completion"]:
        todo, model, how = self._todo, self._choice.model, self._choice.decoding
        problem = "P1" if any(recipe.title for recipe in todo.values()) else "P2"
        translator = shipped.translator(model, self._placement, problem)
        if not (writes_titles := translator.layout.writes_title):
            self._add_titles()
        self._checked(lambda n: translator.check_length(todo[n]))
        search = how.width, how.max_new_tokens, self._options.batch_size, how.no_repeat
        penalty = shipped.length_penalty(model, "P2" if writes_titles else "P1")
        batches = translator.translate(list(todo.values()), *search, self._avoid, penalty)

        def told(one: "Completion") -> "Completion":
            if writes_titles:
                todo[one.position] = replace(todo[one.position], title=one.title)
            if tell := self._options.on_step:
                for step in one.instructions:
                    tell(step)
            return one

        return map(told, _in_order(batches, list(todo)))

    def _by_language_model(self) -> Iterator["Completion"]:
        from recipeplan.decoding.engines import StatelessModel

        options, schema, decoding = self._options, self._schema, self._choice.decoding
        self._add_titles()
        if self._choice.needs_planner:
            self._add_plans()
        generator = shipped.generator(model := self._choice.model, self._placement)

        @cache
        def guide() -> Any:
            source = options.scorer or shipped.part_for(model, "classifier", options.classifier)
            return shipped.guide(schema, source, self._placement)

        if decoding.method in _GUIDED:
            guide()  # after the generator, since loading that briefly takes twice its size
        example = _nearest_example(options.examples)

        def prompt(position: int) -> Any:
            recipe, plan = self._todo[position], self._plans[position]
            if decoding.method == "neurologic" and self._avoid:
                check_conflicts(recipe, self._avoid)
            framing = options.plan_in_prompt, example(recipe)
            return generator.prompt(recipe, plan, decoding, schema, *framing)

        prompts, rows, tell = self._checked(prompt), options.batch_size, options.on_step
        if generator.model.device.type == "cpu" and not isinstance(generator.model, StatelessModel):
            rows = rows or _CPU_ROWS
        on_step = (lambda step: tell(_capitalised(step))) if tell else None

        def written(positions: list[int], how: Decoding) -> Iterator["Completion"]:
            own, rule = [prompts[position] for position in positions], options.rule
            batches = generator.write(own, how, guide, schema, rule, self._avoid, rows, on_step)
            for one in _in_order(batches, positions):
                yield one._replace(instructions=list(map(_capitalised, one.instructions)))

        # Among recipes that are held to their plans, one that has none is left to the model.
        free = replace(decoding, method="greedy") if decoding.method == "strict" else decoding
        runs = groupby(prompts, lambda position: decoding if self._plans[position] else free)
        return chain.from_iterable(written(list(positions), how) for how, positions in runs)

    def _generation(self, one: "Completion") -> tuple[int, Generation]:
        recipe, plan = self._todo[one.position], self._schema.named(self._plans[one.position])
        unused = shipped.lexicon().unnamed(recipe.requirements, " ".join(one.instructions))
        written = one.instructions, one.truncated, unused
        return one.position, Generation(recipe.title, recipe.ingredients, plan, *written, recipe.id)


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

    index = Index((one.title, one.ingredients) for one in examples)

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
