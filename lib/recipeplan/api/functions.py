"""The public functions that read, tag, plan and score."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from recipeplan import shipped
from recipeplan.api.generation import Plans, taking
from recipeplan.corpora.lines import as_sentences
from recipeplan.corpora.reading import as_procedure, read_records
from recipeplan.errors import MissingResource, RecipeplanError, not_one_string
from recipeplan.metrics.scoring import (
    METRICS,
    Evaluators,
    Metric,
    Pair,
    check_metrics,
    score_recipes,
)
from recipeplan.metrics.statistics import Comparison, Score
from recipeplan.metrics.task_order import BertScoreSettings
from recipeplan.recipes import Method, Procedure
from recipeplan.recipes.ingredients import Lexicon
from recipeplan.recipes.schema import open_schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.runtime.devices import AUTO, INT8, Placement
from recipeplan.runtime.files import Row, checksum, digest
from recipeplan.settings import DEFAULT_BERTSCORE_MODEL
from recipeplan.shipped import Model

log = logging.getLogger(__name__)


def read_recipes(
    path: str | Path, *, columns: Mapping[str, str] | None = None, skip_bad: bool = False
) -> list[Procedure]:
    """The recipes in a file of any supported layout or a hub data set, unfiltered.

    One that has a plan in the file keeps it as ``plan``, and `generate_all` follows it.
    """
    return list(map(as_procedure, read_records(path, columns=columns or {}, skip_bad=skip_bad)))


def tag(instructions: Iterable[str], *, schema: str | Path | None = None) -> list[str]:
    """The stage of each instruction."""
    return Tagger(open_schema(schema)).stages(not_one_string("instructions", instructions))


AS_WRITTEN, SENTENCES = "as written", "sentences"  # how steps were cut, for a signature
LIKELIHOODS = {"perplexity", "bits_per_character"}
_BERTSCORES = {"bertscore", "kendall_tau", "kendall_tau_released"}


class Measured(NamedTuple):
    rows: list[Row]  # each recipe's statistics
    signatures: dict[str, str]  # by metric


def compared(systems: Mapping[str, Measured]) -> dict[str, dict[str, Comparison]]:
    """Each system's totals, and their tests against the first's where the signatures agree."""
    first, base = next(iter(systems.items()))

    def comparison(name: str, metric: Metric) -> Comparison:
        rows, signature = systems[name].rows, systems[name].signatures[metric.name]
        total = replace(metric.total([rows]), signature=signature)
        if signature != base.signatures[metric.name]:
            message = "%s: %s does not compare with that of %s, whose plans differ"
            log.warning(message, name, metric.name, first)
        elif name != first and (test := metric.difference([rows], [base.rows])):
            return Comparison(total, Score(test.value, test.low, test.high), test.p_value)
        return Comparison(total)

    return {name: {m: comparison(name, METRICS[m]) for m in base.signatures} for name in systems}


@dataclass(kw_only=True)
class Scoring:
    """The options of `score` and `compare`, checked."""

    metrics: Sequence[str] | None = None
    model: Model | None = None
    bertscore_model: str = DEFAULT_BERTSCORE_MODEL
    schema: str | Path | None = None
    keep_steps: bool = False
    device: str = AUTO
    dtype: str = AUTO

    def __post_init__(self) -> None:
        self.stages = open_schema(self.schema)
        if self.metrics is None:
            self.names = [name for name in METRICS if self.model or name not in LIKELIHOODS]
        else:
            self.names = list(dict.fromkeys(not_one_string("metrics", self.metrics)))
            check_metrics(self.names)
        if self.model is not None:
            shipped.check_model(self.model)

    def measure(
        self,
        references: Sequence[Procedure],
        predictions: Mapping[str, Sequence[Sequence[str]]],
        plans: Mapping[str, Plans | None],
        cut: str,
        ingredients: Sequence[str] = (),
    ) -> dict[str, Measured]:
        """A metric whose resource is missing is an error if it was named, and else is left out.

        ``cut`` tells the signatures how the steps were cut. ``ingredients`` are all known names,
        if not the study's.
        """
        references = list(map(self.stages.parsed, references))
        systems = {
            n: self._pairs(n, references, own, plans.get(n)) for n, own in predictions.items()
        }
        evaluators, insist = self._evaluators(cut, ingredients), self.metrics is not None
        metrics = [METRICS[n] for n in self.names if _is_ready(METRICS[n], evaluators, insist)]
        lacking = sum(not reference.requirements for reference in references)
        if lacking and any(metric.applies for metric in metrics):
            message = "%d of %d references have no ingredients, and so no coverage"
            log.warning(message, lacking, len(references))

        def measured(pairs: list[Pair]) -> Measured:
            own = replace(evaluators, plans=_plans_signature(pairs))
            signatures = {metric.name: metric.signature(own) for metric in metrics}
            return Measured(_rows(pairs, metrics, evaluators), signatures)

        return {name: measured(pairs) for name, pairs in systems.items()}

    def _pairs(
        self, name: str, references: list[Procedure], steps: Sequence[Any], plans: Plans | None
    ) -> list[Pair]:
        of, count = f"{name}: " if name else "", len(references)
        plans = [None] * count if plans is None else plans
        for noun, given in {"predictions": steps, "plans": plans}.items():
            if not count or count != len(given):
                raise RecipeplanError(
                    f"{of}there are {count} references and {len(given)} {noun}; "
                    "scoring needs one of each for every recipe"
                )
        if empty := sum(not own for own in steps):
            verb = "is" if empty == 1 else "are"
            log.warning("%s%d of %d predictions %s empty, and scored so", of, empty, count, verb)
        named = (self.stages.named(self.stages.ids(plan or ())) for plan in plans)
        return list(map(Pair, references, steps, named))

    def _evaluators(self, cut: str, ingredients: Sequence[str]) -> Evaluators:
        """Only what the metrics read is built, so that BLEU alone loads nothing."""
        placement = Placement.of(self.device, self.dtype)
        load = partial(shipped.bertscorer, device=placement.device)
        found: dict[str, Any] = dict.fromkeys(["lexicon", "tagger", "bertscore"])
        if any(METRICS[name].applies or name == "plan_match" for name in self.names):
            names = ingredients or shipped.study().json("ingredients")
            found |= {"lexicon": Lexicon(names), "names": digest(repr(names))}
            found["tagger"] = Tagger(self.stages)
        if not _BERTSCORES.isdisjoint(self.names):
            found["bertscore"] = BertScoreSettings.published(self.bertscore_model)
        if self.model is not None and not LIKELIHOODS.isdisjoint(self.names):
            is_translator = shipped.kind_of(model := shipped.weights(self.model)) == "translator"
            reader = (shipped.translator if is_translator else shipped.generator)(model, placement)
            found["likelihood"] = cache(reader.likelihood)
            found["model"] = _model_signature(self.model, model, reader.model)
        return Evaluators(**found, load=load, steps=cut)


@taking(Scoring)
def score(
    references: Sequence[Procedure],
    predictions: Sequence[Sequence[str]],
    *,
    plans: Plans | None = None,
    **options: Any,
) -> dict[str, Score]:
    """Scores for one list of instructions for each reference.

    Both sides are cut into sentences with no numbers, unless ``keep_steps``. Plan match is measured
    against ``plans``, and against the tagged reference where one is None. Perplexity is that of
    ``model`` on the references. Without ``metrics``, one whose model or data cannot be had is left
    out with a warning.
    """
    found = compare(references, {"": predictions}, plans={"": plans}, **options)
    return {name: one.score for name, one in found[""].items()}


@taking(Scoring)
def compare(
    references: Sequence[Procedure],
    predictions: Mapping[str, Sequence[Sequence[str]]],
    *,
    plans: Mapping[str, Plans | None] | None = None,
    **options: Any,
) -> dict[str, dict[str, Comparison]]:
    """Scores for several systems, by name and then by metric, each tested against the first.

    ``predictions`` and ``plans`` hold what `score` takes, under each system's name.
    """
    if not (isinstance(predictions, Mapping) and predictions):
        raise RecipeplanError("predictions must be a dict from each system's name to its recipes")
    if not isinstance(plans := plans or {}, Mapping) or plans.keys() - predictions.keys():
        raise RecipeplanError("plans must be a dict whose names are among those of predictions")
    scoring = Scoring(**options)

    def reference(number: int, recipe: Procedure) -> Procedure:
        steps = recipe.instructions if scoring.keep_steps else as_sentences(recipe.instructions)
        if not steps:
            raise RecipeplanError(f"reference {number} has no instructions")
        return replace(recipe, methods=(Method(recipe.requirements, tuple(steps)),))

    def prediction(given: Sequence[str]) -> list[str]:
        steps = [step for step in not_one_string("a prediction", given) if step.strip()]
        return steps if scoring.keep_steps else as_sentences(steps, is_reply=True)

    references = [reference(*numbered) for numbered in enumerate(references, 1)]
    steps = {name: list(map(prediction, own)) for name, own in predictions.items()}
    cut = AS_WRITTEN if scoring.keep_steps else SENTENCES
    return compared(scoring.measure(references, steps, plans, cut))


def _rows(pairs: Sequence[Pair], metrics: Sequence[Metric], evaluators: Evaluators) -> list[Row]:
    rows = score_recipes(pairs, [metric.name for metric in metrics], evaluators)
    return [
        row | {m.name: None for m in metrics if m.applies and not m.applies(pair.usage[0])}
        for pair, row in zip(pairs, rows, strict=True)
    ]


def _plans_signature(pairs: Sequence[Pair]) -> str:
    if not any(plans := [pair.plan for pair in pairs]):
        return "references"
    return f"{'given' if all(plans) else 'partly given'} {digest(repr(plans))}"


def _model_signature(model: Model, source: Model, loaded: Any) -> str:
    """A name is not enough: a folder's weights can change, and so can those on the hub."""
    weights = str(getattr(loaded.config, "_commit_hash", None) or "unknown")
    name = str(model) if isinstance(model, str | Path) else model[0].name_or_path
    if isinstance(source, str | Path) and Path(source).is_dir():
        weights = checksum(Path(source))
    dtype = str(loaded.dtype).removeprefix("torch.") if hasattr(loaded, "parameters") else INT8
    return f"{name}|weights:{weights[:12]}|dtype:{dtype}"


def _is_ready(metric: Metric, evaluators: Evaluators, insist: bool) -> bool:
    try:
        if metric.resource:
            metric.resource(evaluators)
    except MissingResource as error:
        if insist:
            raise MissingResource(f"{metric.name}: {error}") from error
        log.warning("%s is left out: %s", metric.name, error)
        return False
    return True
