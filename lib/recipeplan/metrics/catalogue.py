"""Every metric's one definition."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import metadata

from recipeplan.errors import MissingResource, RecipeplanError
from recipeplan.metrics import ingredients, overlap, task_order
from recipeplan.metrics import requirement_coverage as requirements
from recipeplan.metrics.metric import Evaluators, Metric, Pair
from recipeplan.metrics.plans import plan_match
from recipeplan.metrics.wordnet import wordnet
from recipeplan.recipes import Requirement
from recipeplan.recipes.names import ingredients_of
from recipeplan.runtime.files import digest
from recipeplan.tagging import english, tagger

_ANY_TOKEN = "match:any token|case:lower"


def _matching(kind: str) -> Callable[[Evaluators], str]:
    def signature(e: Evaluators) -> str:
        units = digest(repr(sorted(e.tagger.schema.units))) if e.tagger.schema.units else "kitchen"
        return f"match:{kind}|list:{e.names}|parser:{ingredients.MATCHER}|units:{units}|case:lower"

    return signature


def _plan_signature(e: Evaluators) -> str:
    rules = f"tagger:{tagger.VERSION}|{english.MODEL}:{english.VERSION}"
    return f"plans:{e.plans}|steps:{e.steps}|schema:{e.tagger.schema.checksum[:12]}|{rules}"


def _has_names(lines: Sequence[Requirement]) -> bool:
    return bool(ingredients_of(lines))


def _has_essentials(lines: Sequence[Requirement]) -> bool:
    return not all(line.optional for line in lines)


def _of(package: str, settings: str) -> Callable[[Evaluators], str]:
    return lambda _: f"{package}:{metadata.version(package)}|{settings}"


def _released_matcher(e: Evaluators) -> task_order.Match:
    return e.load(e.bertscore if e.bertscore.tiny else task_order.RELEASED_TAU_MODEL)


def _language_model(e: Evaluators) -> Callable[..., Sequence[float]]:
    if not e.likelihood:
        raise MissingResource("it needs a model; name one with --model")
    return e.likelihood


def _bertscore(pair: Pair, e: Evaluators) -> float:
    ((f1,),) = e.load(e.bertscore)(*([text.lower()] for text in pair.texts))
    return e.bertscore.rescaled(f1)


_usage = partial(Metric, needs_ingredients=True, applies=bool)
_likelihood = partial(
    Metric,
    statistics=lambda pair, e: _language_model(e)(pair.reference),
    signature=lambda e: f"model:{e.model}|text:references|steps:{e.steps}",
    field="surprise",
    needs_ingredients=True,
    resource=_language_model,
)

_LIU = [
    Metric(
        "bleu",
        "BLEU",
        lambda pair, _: overlap.bleu_statistics(*pair.texts),
        _of("sacrebleu", "case:lower|tok:13a|smooth:exp"),
        overlap.bleu_from_statistics,
        alone=partial(overlap.bleu_from_statistics, sentence=True),
    ),
    Metric(
        "rouge_l",
        "ROUGE-L",
        lambda pair, _: overlap.rouge_l(*pair.texts),
        _of("rouge-score", "f1|stem:no"),
    ),
    Metric(
        "rouge_l_released",
        "ROUGE-L",
        lambda pair, _: overlap.rouge_l_released(*pair.texts),
        _of("rouge", "f1|case:lower"),
    ),
    Metric(
        "plan_match",
        "Plan match",
        lambda pair, _: plan_match(pair.stages, pair.plan or ()),
        _plan_signature,
    ),
    _usage(
        "coverage",
        "Coverage",
        lambda pair, e: e.lexicon.usage(*pair.usage).coverage,
        _matching("whole words"),
        applies=_has_names,
    ),
    _usage(
        "extra",
        "Extra",
        lambda pair, e: e.lexicon.usage(*pair.usage).extra_share,
        _matching("whole words"),
        applies=_has_names,
    ),
    _usage(
        "coverage_released",
        "Coverage",
        lambda pair, e: e.lexicon.usage_released(*pair.usage).coverage,
        _matching("substring"),
    ),
    _usage(
        "extra_released",
        "Extra",
        lambda pair, e: e.lexicon.usage_released(*pair.usage).extra_share,
        _matching("substring"),
    ),
]
_GELUYKENS = [
    _likelihood(
        "perplexity", "Perplexity", aggregate=lambda sums: 2 ** (sums[0] / max(1, sums[1]))
    ),
    _likelihood(
        "bits_per_character",
        "Bits a character",
        aggregate=lambda sums: sums[0] / max(1, sums[2]),
        decimals=3,
    ),
    _LIU[0],
    Metric(
        "rouge_1",
        "ROUGE-1",
        lambda pair, _: overlap.rouge_1(*pair.texts),
        _of("rouge-score", "recall|stem:no"),
        decimals=3,
    ),
    Metric(
        "rouge_1_released",
        "ROUGE-1",
        lambda pair, _: overlap.rouge_1_released(*pair.texts),
        _of("rouge-score", f"f1|stem:yes|characters:{overlap.RELEASED_CHARACTERS}"),
        decimals=3,
    ),
    Metric(
        "meteor",
        "METEOR",
        lambda pair, _: overlap.meteor(*pair.texts),
        lambda e: _of("nltk", f"wordnet:{wordnet().get_version()}|case:lower|tokens:words")(e),
        resource=lambda _: wordnet(),
        decimals=3,
    ),
    Metric(
        "bertscore",
        "BERTScore",
        _bertscore,
        lambda e: f"{e.bertscore}|f1|idf:no|case:lower",
        resource=lambda e: e.load(e.bertscore),
        decimals=3,
    ),
    _usage(
        "requirement_coverage",
        "Requirement coverage",
        lambda pair, e: requirements.requirement_coverage(*pair.usage, e.lexicon),
        _matching("whole words"),
    ),
    _usage(
        "essential_coverage",
        "Essential coverage",
        lambda pair, e: requirements.requirement_coverage(*pair.usage, e.lexicon, essential=True),
        _matching("whole words"),
        applies=_has_essentials,
    ),
    _usage(
        "requirement_coverage_released",
        "Requirement coverage",
        lambda pair, _: requirements.requirement_coverage_released(*pair.usage),
        lambda _: _ANY_TOKEN,
    ),
    _usage(
        "essential_coverage_released",
        "Essential coverage",
        lambda pair, _: requirements.requirement_coverage_released(*pair.usage, essential=True),
        lambda _: _ANY_TOKEN,
        applies=_has_essentials,
    ),
    Metric(
        "kendall_tau",
        "Kendall τ",
        lambda pair, e: task_order.task_order(*pair.tasks, e.load(e.bertscore), e.bertscore),
        lambda e: f"tau:a|threshold:{task_order.THRESHOLD}|{e.bertscore}|steps:{e.steps}",
        resource=lambda e: e.load(e.bertscore),
        decimals=3,
    ),
    Metric(
        "kendall_tau_released",
        "Kendall τ",
        lambda pair, e: task_order.task_order_released(*pair.tasks, _released_matcher(e)),
        lambda e: f"tau:b|shorter outputs:skipped|{task_order.RELEASED_TAU_MODEL}|steps:{e.steps}",
        resource=_released_matcher,
        decimals=3,
    ),
]

METRICS = {metric.name: metric for metric in _LIU + _GELUYKENS}
# Each paper's names are part of the keys of its scores.
LIU_METRICS, GELUYKENS_METRICS = (tuple(m.name for m in paper) for paper in (_LIU, _GELUYKENS))
TITLE_METRICS = ("bleu", "rouge_1", "meteor", "bertscore")


# From the two lengths among BLEU's statistics. Under 100, BLEU has a brevity penalty.
LENGTH_RATIO = replace(
    METRICS["bleu"],
    name="length_ratio",
    label="Length (%)",
    field="bleu",
    aggregate=lambda sums: 100 * sums[0] / max(1, sums[1]),
    alone=None,
)


def check_metrics(metrics: Sequence[str], known: Sequence[str] = tuple(METRICS)) -> None:
    for metric in metrics or [""]:
        if metric not in known:
            raise RecipeplanError(f"unknown metric {metric!r}; choose from {', '.join(known)}")
