"""A reader's own rule, settings or predictions, beside the rows of Table 4. None is stored."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recipeplan.corpora.formats import RECIPE_FILE
from recipeplan.corpora.lines import cut_steps
from recipeplan.corpora.reading import pair_records, read_records
from recipeplan.decoding.rules import Candidates, Rule, users_rule
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.outputs import System, evaluators, output_row, score_outputs, write
from recipeplan.experiments.restored import Restored
from recipeplan.metrics.scoring import METRICS, Runs
from recipeplan.metrics.statistics import Difference, Score
from recipeplan.runtime.files import Row, user_path
from recipeplan.settings import ROOT, Decoding, Settings
from recipeplan.store.jobs import in_order
from recipeplan.store.results import BASELINES, GREEDY, PLAN_AWARE, Results

YOURS = "Yours"
MEASURES = [METRICS[name] for name in ("plan_match", "bleu", "rouge_l_released")]  # the verdicts'
_RULE_SETTINGS = ("candidates", "beams")
_METHOD_SETTINGS = {  # besides no_repeat and max_new_tokens
    "greedy": (),
    "top-k": ("top_k", "seed"),
    "beam": ("beams",),
    "neurologic": ("beams",),
    "plan-aware": ("alpha", "candidates"),
    "plan-beam": ("alpha", "beams"),
    "strict": (),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """A system on the first test recipes. Its rows have the fields of a results folder's."""

    name: str
    outputs: list[Row]
    scores: list[Row]
    rivals: dict[str, Runs]  # rows of Table 4, on the same recipes

    def totals(self) -> dict[str, dict[str, Score]]:
        return {
            name: {metric.full_label: metric.total(runs) for metric in MEASURES}
            for name, runs in {YOURS: [self.scores], **self.rivals}.items()
        }

    def differences(self) -> dict[str, dict[str, Difference | None]]:
        """Paired, and not corrected for their number."""
        return {
            f"{YOURS} minus {name}": {
                metric.full_label: metric.difference([self.scores], runs) for metric in MEASURES
            }
            for name, runs in self.rivals.items()
        }


def _trial(restored: Restored, name: str, outputs: list[Row]) -> Trial:
    results, count, tools = restored.results, len(outputs), evaluators(restored.run)
    scores = score_outputs(restored.recipes[:count], outputs, restored.plans, tools)
    rivals: dict[str, Runs] = {
        row: [seed[:count] for seed in results.scores(row)]
        for row in (GREEDY, *BASELINES, PLAN_AWARE)
    }
    return Trial(f"{YOURS}: {name}", outputs, scores, rivals)


@dataclass
class _Watched:
    """A rule that never allows a candidate gets greedy's text, which must not pass for its own."""

    rule: Rule
    gave_a_number: bool = False

    def __call__(self, candidates: Candidates) -> Any:
        scores = users_rule(self.rule)(candidates)
        self.gave_a_number = self.gave_a_number or bool((scores > -math.inf).any())
        return scores


def try_out(
    results: Results,
    decoder: str | Rule,
    recipes: int = 20,
    data: str = "",
    runs: str | Path = "",
    **changes: Any,
) -> Trial:
    """Decodes the first test recipes with the results' weights, by a rule or by a named method.

    ``changes`` are to the results' settings, such as ``alpha=0.8`` or ``beams=3``.
    """
    if not isinstance(recipes, int) or recipes < 1:
        raise RecipeplanError(f"recipes must be a whole number above 0, not {recipes!r}")
    changes = {name: value for name, value in changes.items() if value is not None}
    system = System(_decoding(results.settings, decoder, changes))
    restored = Restored(results, data, runs)
    chosen = restored.recipes[:recipes]
    rule = None if isinstance(decoder, str) else _Watched(decoder)
    outputs = in_order(chosen, write(restored.run, system, restored.plans, chosen, rule))
    name = decoder if isinstance(decoder, str) else getattr(decoder, "__name__", "a rule")
    if rule and not rule.gave_a_number:
        raise RecipeplanError(f"{name} gave no candidate a score but NaN or minus infinity")
    return _trial(restored, ", ".join([name, *(f"{k}={v}" for k, v in changes.items())]), outputs)


def _decoding(settings: Settings, decoder: str | Rule, changes: dict[str, Any]) -> Decoding:
    if not (callable(decoder) or decoder in list(_METHOD_SETTINGS)):
        raise RecipeplanError(
            f"{decoder!r} is neither a rule nor one of {', '.join(_METHOD_SETTINGS)}"
        )
    own = _METHOD_SETTINGS[decoder] if isinstance(decoder, str) else _RULE_SETTINGS
    known = [*own, "no_repeat", "max_new_tokens"]
    if idle := [name for name in changes if name not in known]:
        raise RecipeplanError(f"this decoder takes {', '.join(known)}, but not {idle[0]}")
    settings = settings.changed(changes)
    if isinstance(decoder, str):
        return settings.decoding(decoder, seed=settings.seed)
    return settings.decoding("greedy", width=settings.candidates, beams=changes.get("beams"))


def own_systems(
    results: Results, folder: str | Path, data: str = "", runs: str | Path = ""
) -> list[Trial]:
    """A trial for each predictions file in a folder. A relative one starts at the checkout."""
    if not folder:
        return []
    files = _predictions_files(ROOT / user_path(folder))
    restored, stems = Restored(results, data, runs), Counter(map(_stem, files))
    names = (_stem(file) if stems[_stem(file)] == 1 else file.name for file in files)
    pairs = zip(names, files, strict=True)
    return [_trial(restored, name, _predictions(restored, file)) for name, file in pairs]


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _predictions_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        is_file = "not a folder; name the one that holds it"
        raise RecipeplanError(f"{folder}: {is_file if folder.exists() else 'no such folder'}")
    visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    files = [p for p in visible if RECIPE_FILE.search(p.name.removesuffix(".gz")) and p.is_file()]
    kinds = "a predictions file ends in .jsonl, .json, .csv, .tsv or .parquet, gzipped or not"
    if not files:
        raise RecipeplanError(f"{folder} holds no predictions: {kinds}")
    if others := [path.name for path in visible if path not in files]:
        log.warning("%s: left out %s, since %s", folder, ", ".join(others), kinds)
    return files


def _predictions(restored: Restored, file: Path) -> list[Row]:
    """Steps are cut as `recipeplan score` cuts them. ``truncated`` is None if the file lacks it."""
    rows = []
    for recipe, one in zip(restored.recipes, _paired(restored, file), strict=False):
        steps = (list if one["as_written"] else cut_steps)(one["instructions"])
        rows.append(output_row(recipe.id, steps, one["truncated"]))
    if empty := sum(not row["instructions"] for row in rows):
        log.warning("%s: %d of %d predictions are empty", file, empty, len(rows))
    elif all(len(row["instructions"]) == 1 for row in rows):
        log.warning("%s: each prediction is one step; plan match needs a list of steps", file)
    return rows


def _paired(restored: Restored, file: Path) -> Sequence[Row]:
    """In the test recipes' order. A gap is refused, or a system could skip what it finds hard."""
    references = [
        {"id": recipe.id, "title": recipe.title, "ingredients": recipe.ingredients}
        | {"number": number, "place": f"test recipe {number}"}
        for number, recipe in enumerate(restored.recipes, 1)
    ]
    predictions = list(read_records(file, ["instructions"], replies=True))
    try:
        pairs = pair_records(references, predictions, nouns=("test recipe", "prediction"))
    except RecipeplanError as error:
        cause = str(error).replace("pass --ignore-titles", "leave them out of the file")
        raise RecipeplanError(cause if str(file) in cause else f"{file}: {cause}") from None
    for expected, (paired, _) in zip(references, pairs, strict=False):
        if paired is not expected:
            raise RecipeplanError(
                f"{file}: no prediction for {expected['place']}, {expected['title']!r}, though "
                "later ones have theirs. Give a recipe that failed an empty list of instructions"
            )
    return [prediction for _, prediction in pairs]
