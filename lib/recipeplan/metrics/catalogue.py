"""The metrics' names, and the signature that says how each is computed."""

from collections.abc import Sequence
from importlib import metadata

from recipeplan.errors import RecipeplanError
from recipeplan.metrics import ingredients
from recipeplan.metrics.matching import RELEASED_TASK_MATCHER, THRESHOLD, MatcherSettings
from recipeplan.metrics.overlap import RELEASED_CHARACTERS
from recipeplan.metrics.wordnet import wordnet
from recipeplan.tagging import english, tagger

LIU_METRICS = (
    "bleu",
    "rouge_l",
    "rouge_l_released",
    "plan_match",
    "coverage",
    "extra",
    "coverage_released",
    "extra_released",
)
GELUYKENS_METRICS = (
    "perplexity",
    "bits_per_character",
    "bleu",
    "rouge_1",
    "rouge_1_released",
    "meteor",
    "bertscore",
    "requirement_coverage",
    "essential_coverage",
    "requirement_coverage_released",
    "essential_coverage_released",
    "kendall_tau",
    "kendall_tau_released",
)
METRICS = tuple(dict.fromkeys(LIU_METRICS + GELUYKENS_METRICS))
METRIC_NAMES = {
    "perplexity": "Perplexity",
    "bits_per_character": "Bits a character",
    "bleu": "BLEU",
    "rouge_l": "ROUGE-L",
    "plan_match": "Plan match",
    "coverage": "Coverage",
    "extra": "Extra",
    "rouge_1": "ROUGE-1",
    "meteor": "METEOR",
    "bertscore": "BERTScore",
    "requirement_coverage": "Requirement coverage",
    "essential_coverage": "Essential coverage",
    "kendall_tau": "Kendall τ",
}
TITLE_METRICS = ("bleu", "rouge_1", "meteor", "bertscore")
NEED_A_MODEL = ("perplexity", "bits_per_character")
NEED_INGREDIENTS = frozenset(
    m for m in METRICS if "coverage" in m or "extra" in m or m in NEED_A_MODEL
)
_FRACTIONS = ("rouge_1", "meteor", "bertscore", "kendall_tau", "bits_per_character")


def check_metrics(metrics: Sequence[str], known: Sequence[str] = METRICS) -> None:
    for metric in metrics or [""]:
        if metric not in known:
            raise RecipeplanError(f"unknown metric {metric!r}; choose from {', '.join(known)}")


def decimals(metric: str) -> int:
    """How many are worth showing."""
    return 3 if metric.startswith(_FRACTIONS) else 1


def signature(metric: str, matcher: MatcherSettings, model: str = "") -> str:
    """Two values compare only if their signatures do. ``model`` is the one behind perplexity."""

    def of(package: str) -> str:
        return f"{package}:{metadata.version(package)}"

    if metric == "meteor":
        return f"{of('nltk')}|wordnet:{wordnet().get_version()}|case:lower|tokens:words"
    if "coverage" in metric or "extra" in metric:
        names = f"list:{ingredients.MAX_NAMES}|parser:{ingredients.VERSION}|case:lower"
        if not metric.endswith("_released"):
            return f"match:whole words|{names}"
        is_liu = metric in LIU_METRICS
        return f"match:substring|{names}" if is_liu else "match:any token|case:lower"
    return {
        "bleu": f"{of('sacrebleu')}|case:lower|tok:13a|smooth:exp",
        "rouge_l": f"{of('rouge-score')}|f1|stem:no",
        "rouge_l_released": f"{of('rouge')}|f1|case:lower",
        "rouge_1": f"{of('rouge-score')}|recall|stem:no",
        "rouge_1_released": f"{of('rouge-score')}|f1|stem:yes|characters:{RELEASED_CHARACTERS}",
        "plan_match": f"tagger:{tagger.VERSION}|{english.MODEL}:{english.VERSION}",
        "bertscore": f"{matcher}|f1|idf:no|case:lower",
        "kendall_tau": f"tau:a|threshold:{THRESHOLD}|{matcher}",
        "kendall_tau_released": f"tau:b|shorter outputs:skipped|{RELEASED_TASK_MATCHER}",
        **dict.fromkeys(NEED_A_MODEL, f"model:{model}|text:references"),
    }[metric]
