"""Writing a user's recipes. Heavy libraries load on first use, so importing this is quick."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from recipeplan.api.arguments import Plans, naming_damage, not_one_string, plan_ids
from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.recipes import Procedure
from recipeplan.recipes.phrases import banned_phrases
from recipeplan.runtime.devices import AUTO, Placement
from recipeplan.settings import DEFAULT_MODEL, GUIDED_METHODS, Decoding, Settings
from recipeplan.writing.guides import Scorer

if TYPE_CHECKING:
    from recipeplan.decoding.stepwise import Rule
    from recipeplan.writing.drafters import Draft, Drafter
    from recipeplan.writing.shipped import Model

_DEFAULTS = Settings()
_BATCHES = 4  # in a chunk, which is planned, then written, and then returned in order
_FEW_ROWS = 16  # a CPU gains little from a larger batch, whose recipes all end late
_DEFAULT_TOKENS, _TOKENS_PER_STAGE = 512, 32  # the default cap grows with a very long plan

# Gets the position of a recipe that cannot be written. If it returns, that recipe is passed over.
OnError = Callable[[int, RecipeplanError], None]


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


@dataclass
class Generating:
    """The arguments of `generate_all`, checked, and the method that they come to."""

    recipes: Sequence[Procedure]
    plans: Plans | None = None
    method: str | None = None
    model: "Model" = DEFAULT_MODEL
    alpha: float | None = None
    avoid: Sequence[str] = ()
    seed: int = 0
    max_new_tokens: int | None = None
    scorer: Scorer | str | None = None
    plan_in_prompt: bool = False
    schema: str | Path | None = None
    planner: str | Path | None = None
    classifier: str | Path | None = None
    no_repeat: int | None = None
    batch_size: int | None = None
    rule: "Rule | None" = None
    candidates: int = Settings.candidates
    device: str = AUTO
    dtype: str = AUTO
    examples: Sequence[Procedure] | None = None
    on_step: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        with naming_damage(self.model, self.planner, self.classifier):
            self._prepare()

    def _prepare(self) -> None:
        from recipeplan.writing import shipped
        from recipeplan.writing.steering import Steering

        check_positive(batch_size=self.batch_size, candidates=self.candidates)
        shipped.check_model(self.model)
        self._placement = Placement.of(self.device, self.dtype)
        self._recorded: Settings | None = None
        planner, classifier, beams = self.planner, self.classifier, 1
        if system := shipped.recorded_system(self.model):
            self.model, self._recorded = system.generator, system.settings
            beams = 1 if planner else system.settings.plan_beams
            planner = planner or system.planner
            classifier = classifier or (None if callable(self.scorer) else system.classifier)
        model = self.model
        self._steering = Steering(self.schema, planner, classifier, self._placement, beams)
        self._given = plan_ids(self.plans, len(self.recipes), self._steering.schema)
        self.avoid = list(not_one_string("avoid", self.avoid))
        banned_phrases(self.avoid)
        self.recipes = list(map(self._steering.schema.parsed, self.recipes))
        for recipe in self.recipes:
            recipe.check_prompt(needs_title=False)
        if (method := self.method) is None and callable(self.rule):
            method = "greedy"
        elif self.rule is not None:
            raise RecipeplanError("a rule is a function that takes the place of a method; give one")
        has_titles = any(recipe.title for recipe in self.recipes)
        self._translator = translator = shipped.translator(model, self._placement, has_titles)
        if method is None and self._recorded:
            method = "plan-aware"
        elif method is None:
            method = "beam" if translator else shipped.default_method(model)
        self.decoding = self._decoding(method)
        if self.scorer is not None and method not in GUIDED_METHODS:
            raise RecipeplanError(f"{method} uses no scorer; choose {' or '.join(GUIDED_METHODS)}")
        if translator and (method != "beam" or self.plan_in_prompt):
            raise RecipeplanError(f"{model} is a translation model: it takes only the method beam")
        if translator and self.examples is not None:
            raise RecipeplanError(f"{model} is a translation model: it cannot be shown an example")

    def _decoding(self, method: str) -> Decoding:
        from recipeplan.writing import shipped

        alpha, cap, no_repeat = self.alpha, self.max_new_tokens, self.no_repeat
        defaults = self._recorded or replace(_DEFAULTS, max_new_tokens=_DEFAULT_TOKENS)
        if cap is None:
            cap = max(
                [defaults.max_new_tokens, *(_TOKENS_PER_STAGE * len(plan) for plan in self._given)]
            )
        if no_repeat is None and self._translator:
            no_repeat = _DEFAULTS.translation_no_repeat
        if alpha is None and method == "plan-aware":
            alpha = shipped.alpha() if defaults.alpha is None else defaults.alpha
        return defaults.decoding(
            method,
            width=self.candidates if self.rule or method == "plan-aware" else None,
            max_new_tokens=cap,
            alpha=alpha,
            seed=self.seed,
            no_repeat=no_repeat,
        )

    @property
    def uses_planner(self) -> bool:
        """Checked decoding has a plan only if something asks for one."""
        steering = self.alpha, self.scorer, self.planner, self.classifier
        asks = self.plan_in_prompt or any(one is not None for one in steering)
        wants_plans = asks or self.decoding.method != "checked"
        return wants_plans and not self._translator and not all(self._given)

    def idle(self) -> dict[str, str]:
        """The options that could change nothing, and why."""
        method = self.decoding.method
        is_idle = {
            "alpha": method not in GUIDED_METHODS,
            "classifier": method not in GUIDED_METHODS,
            "seed": method != "top-k",
            "no_repeat": method in ("strict", "checked"),
            "candidates": not self.rule and method != "plan-aware",
            "on_step": method != "checked",
        }
        why = "with a rule" if self.rule else f"with the method {method}"
        idle = {name: why for name, flag in is_idle.items() if flag}
        if callable(self.scorer):
            idle["classifier"] = "with a scorer"
        if self._translator:
            idle["planner"] = "with a translation model"
        elif all(self._given):
            idle["planner"] = "when every plan is given"
        return idle

    def write(
        self, positions: Sequence[int], on_error: OnError | None = None, promptly: bool = False
    ) -> Iterator[tuple[int, Generation]]:
        """These recipes, in order. Each is checked against the model before any is decoded.

        ``promptly`` gives up a little speed, so that few recipes are ever in hand.
        """
        from recipeplan.decoding.loop import most_rows

        device, rows = self._placement.torch_device(), self.batch_size
        if self.on_step and len(positions) > 1:
            rows = 1  # so that the steps come in order
        if promptly and device.type == "cpu":
            rows = rows or _FEW_ROWS
        size = (rows or most_rows(device)) * _BATCHES
        try:
            draft = self._drafter(positions, rows)
        except RecipeplanError as error:
            if not on_error or error.__cause__:  # which a failure to load has
                raise
            if (fitting := self._fitting(positions, on_error)) == list(positions):
                raise
            positions, draft = fitting, self._drafter(fitting, rows)
        return (
            (position, self._generation(self.recipes[position], one))
            for start in range(0, len(positions), size)
            for position, one in self._drafts(
                draft, positions[start : start + size], rows, on_error
            )
        )

    def _drafter(self, positions: Sequence[int], rows: int | None) -> "Drafter":
        from recipeplan.writing.drafters import Options, by_language_model, by_translator

        how = self.decoding, rows, self.avoid
        if self._translator:
            return by_translator(self._translator, *how)
        shown = self.plan_in_prompt, self.examples
        options = Options(self.scorer, self.rule, *shown, self.on_step, self.uses_planner)
        recipes, plans = [self.recipes[n] for n in positions], [self._given[n] for n in positions]
        with naming_damage(self.model, self.planner, self.classifier):
            return by_language_model(self.model, self._steering, options, recipes, plans, *how)

    def _fitting(self, positions: Sequence[int], on_error: OnError) -> list[int]:
        """Those whose prompts leave the model room to write."""
        from recipeplan.writing import shipped
        from recipeplan.writing.writer import Writer

        generator, schema = shipped.generator(self.model, self._placement), self._steering.schema
        names = schema.names if self.plan_in_prompt else ()
        writer, fitting = Writer(generator, stage_names=names, domain=schema.domain), []
        for position in positions:
            try:
                writer.order(self.recipes[position], self._given[position], self.decoding)
                fitting.append(position)
            except RecipeplanError as error:
                on_error(position, error)
        return fitting

    def _drafts(
        self, draft: "Drafter", chunk: Sequence[int], rows: int | None, on_error: OnError | None
    ) -> Iterator[tuple[int, "Draft"]]:
        """A new title or the planner's plan can still leave a recipe too little room."""
        from recipeplan.writing.drafters import with_titles

        recipes, left = [self.recipes[n] for n in chunk], list(chunk)
        if not (self._translator and self._translator.layout.writes_title):
            recipes = with_titles(recipes, rows, self.avoid, self._placement)
        try:
            for one in draft(recipes, [self._given[n] for n in chunk]):
                yield left.pop(0), one
        except RecipeplanError as error:
            if not on_error:
                raise
            if len(chunk) == 1:
                return on_error(chunk[0], error)
            for position in left:
                yield from self._drafts(draft, [position], rows, on_error)

    def _generation(self, recipe: Procedure, draft: "Draft") -> Generation:
        from recipeplan.writing import shipped

        title, ids, steps, truncated, planned = draft
        unused = shipped.lexicon().unnamed(recipe.requirements, " ".join(steps))
        kind, plan = Generation if planned else _Unplanned, self._steering.schema.named(ids)
        return kind(title, recipe.ingredients, plan, steps, truncated, unused, recipe.id)
