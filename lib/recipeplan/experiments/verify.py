"""Checking a results folder on a CPU: a sample of each row is scored and decoded again."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from recipeplan.corpora.similar import Index
from recipeplan.experiments import geluykens, liu
from recipeplan.experiments.data import corpus, liu_split, recipes_by_id
from recipeplan.experiments.outputs import System, evaluators, score_outputs, write
from recipeplan.experiments.restored import Restored
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import Row, text_digest
from recipeplan.store.results import Entry, Results

SCORED, SCORED_TRANSLATIONS = 40, 8  # recipes of each row; the second need BERTScore
DECODED, DECODED_ZERO_SHOT, PLANNED = 2, 1, 16
AFTER_A_TIE = 4
TOLERANCE = 1e-3  # what rounding may do to a model's figure; all others are stored to 4 decimals
_BY_A_MODEL = ("bertscore", "nll")
_RULES = f"""Recipes are drawn at random, with a fixed seed.
Scores must equal the stored ones, and BERTScore and likelihoods must be within {TOLERANCE}.
Decoded text must be the same word for word. Another device rounds differently, and that can turn
a rare near-tie. So a row may have one recipe that differs, if {AFTER_A_TIE} more all agree.
"""

Differing = Callable[[Sequence[int]], list[str]]  # places in a row -> what differs at those


class Finding(NamedTuple):
    row: str
    check: str
    recipes: int
    differing: list[str]  # each such recipe's id, and what differs
    is_tie: bool = False

    @property
    def agrees(self) -> bool:
        return self.is_tie or not self.differing

    def __str__(self) -> str:
        count = f"{self.recipes - len(self.differing)} of {self.recipes} agree"
        line = f"{self.row:<45} {self.check:<22} {count}"
        kind = "taken for a near-tie" if self.is_tie else "DIFFERS"
        return f"{line}; {kind}: {'; '.join(self.differing[:3])}" if self.differing else line


def verify(results: Results, data: str = "", runs: str | Path = "") -> bool:
    """Prints each finding as it is made, and gives whether all agreed."""
    restored, found = Restored(results, data, runs), []
    print(f"The corpus reads as it did for {results.folder}.\n{_RULES}", flush=True)
    for finding in findings(restored):
        print(finding, flush=True)
        found.append(finding)
    failed = [one for one in found if not one.agrees]
    print(f"\n{len(found) - len(failed)} of {len(found)} checks agree.")
    for label, some in [
        ("Differs", [f"{one.row} ({one.check})" for one in failed]),
        ("Had a near-tie", [one.row for one in found if one.is_tie]),
        ("Not decoded again, since no weights are kept", _without_weights(restored)),
    ]:
        if some:
            print(f"{label}: {', '.join(some)}.")
    print("Training is not checked: only `make reproduce` shows that these weights follow from it.")
    return not failed


def findings(restored: Restored) -> Iterator[Finding]:
    """The quick ones come first."""
    systems = liu.named_systems(restored.run)
    for name in restored.names:
        yield from _scored(restored, name, systems[name])
    for entry in _entries(restored):
        yield _translations_scored(restored, entry)
    yield _planned(restored)
    for name in restored.names:
        if systems[name].model != "person":
            yield _decoded(restored, name, systems[name])
    for entry in _entries(restored):
        if restored.results.has(entry.model):
            yield from _translated(restored, entry)


def _entries(restored: Restored) -> list[Entry]:
    entries = geluykens.entries(restored.run)
    return [entry for entry in entries if restored.results.has(f"eight_metrics/{entry.name}")]


def _without_weights(restored: Restored) -> list[str]:
    return [entry.name for entry in _entries(restored) if not restored.results.has(entry.model)]


def _drawn(row: str, size: int) -> list[int]:
    """Every place in a row, in an order of that row's own."""
    return random.Random(row).sample(range(size), size)


def _differences(fresh: Sequence[Row], stored: Sequence[Row]) -> list[str]:
    found = []
    for ours, theirs in zip(fresh, stored, strict=True):
        if fields := [name for name in ours if not _same(ours[name], theirs.get(name), name)]:
            found.append(f"{theirs['id']} in {', '.join(fields)}")
    return found


def _same(ours: Any, theirs: Any, field: str) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return all(_same(value, theirs.get(name), name) for name, value in ours.items())
    if isinstance(ours, list | tuple) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(partial(_same, field=field), ours, theirs))
    if field in _BY_A_MODEL and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return bool(ours == theirs)


def _allowing_a_tie(row: str, check: str, size: int, count: int, differing: Differing) -> Finding:
    """Other weights or settings change most recipes, and rounding changes very few."""
    order = _drawn(row, size)
    found, more = differing(order[:count]), order[count : count + AFTER_A_TIE]
    if len(found) != 1 or len(more) < AFTER_A_TIE:
        return Finding(row, check, len(order[:count]), found)
    found += differing(more)
    return Finding(row, check, count + AFTER_A_TIE, found, is_tie=len(found) == 1)


def _at(items: Sequence[Any], places: Sequence[int]) -> list[Any]:
    return [items[place] for place in places]


def _plans(restored: Restored, system: System, recipes: list[Procedure]) -> dict[str, list[int]]:
    """Those that the row should have had, whatever its scores say."""
    if system.plans == "oracle":
        tagged = restored.run.tagger.plans([recipe.instructions for recipe in recipes])
        return {r.id: restored.run.schema.ids(p) for r, p in zip(recipes, tagged, strict=True)}
    ids = list(restored.plans)
    ids = ids[-1:] + ids[:-1] if system.plans == "another" else ids
    return dict(zip(ids, restored.plans.values(), strict=True))


def _scored(restored: Restored, name: str, system: System) -> Iterator[Finding]:
    outputs, scores = restored.outputs(name), restored.results.rows(f"scores/{name}")
    digests = [{"id": row["id"], "text": text_digest(row["instructions"])} for row in outputs]
    yield Finding(name, "scores are of its text", len(scores), _differences(digests, scores))
    places = _drawn(name, len(scores))[:SCORED]
    recipes, tools = _at(restored.recipes, places), evaluators(restored.run, restored.results)
    fresh = score_outputs(recipes, _at(outputs, places), _plans(restored, system, recipes), tools)
    yield Finding(name, "scored again", len(places), _differences(fresh, _at(scores, places)))


def _planned(restored: Restored) -> Finding:
    from recipeplan.models.planner import Planner

    run = restored.run
    planner = Planner(restored.results.weights("planner"), run.schema, run.placement)

    def differing(places: Sequence[int]) -> list[str]:
        recipes = _at(restored.recipes, places)
        fresh = [{"plan": plan} for plan in planner.plan(recipes, run.settings.plan_beams)]
        return _differences(fresh, [{"id": r.id, "plan": restored.plans[r.id]} for r in recipes])

    return _allowing_a_tie("planner", "planned again", len(restored.recipes), PLANNED, differing)


def _decoded(restored: Restored, name: str, system: System) -> Finding:
    run, stored = restored.run, restored.results.rows(f"outputs/{name}")

    def decoded(places: Sequence[int]) -> list[str]:
        recipes = _at(restored.recipes, places)
        plans = _plans(restored, system, recipes)
        written = write(run, system, recipes, [plans[r.id] for r in recipes], restored.results)
        ended = sorted(chain.from_iterable(written))
        fresh = [{"instructions": one.instructions, "truncated": one.truncated} for one in ended]
        return _differences(fresh, _at(stored, places))

    def looked_up(places: Sequence[int]) -> list[str]:
        index = Index.of((row["title"], row["ingredients"]) for row in liu_split(run, "train"))
        prompts = ((recipe.title, recipe.ingredients) for recipe in _at(restored.recipes, places))
        fresh = [{"position": nearest} for (nearest,) in index.nearest(prompts, 1)[0].tolist()]
        return _differences(fresh, _at(stored, places))

    if system.model == "nearest":
        return _allowing_a_tie(name, "looked up again", len(stored), SCORED, looked_up)
    count = DECODED_ZERO_SHOT if system.model == "language_model" else DECODED
    return _allowing_a_tie(name, "decoded again", len(stored), count, decoded)


def _whole_recipes(restored: Restored, rows: Sequence[Row]) -> list[Procedure]:
    """With the steps that Liu et al.'s filter drops, as the translators read them."""
    return recipes_by_id(restored.run, corpus(restored.run)["test"], [row["id"] for row in rows])


def _translations_scored(restored: Restored, entry: Entry) -> Finding:
    results, stored = restored.results, restored.results.eight_metrics(entry)
    stored = _at(stored, _drawn(entry.name, len(stored))[:SCORED_TRANSLATIONS])
    recipes, tools = _whole_recipes(restored, stored), evaluators(restored.run, results)
    fresh = list(geluykens.score_translations(recipes, results.translations(entry), entry, tools))
    return Finding(entry.name, "scored again", len(stored), _differences(fresh, stored))


def _translated(restored: Restored, entry: Entry) -> Iterator[Finding]:
    from recipeplan.translation.translator import Translator

    results, run, s = restored.results, restored.run, restored.run.settings
    stored = results.translations(entry)
    translator = Translator.load(results.weights(entry.model), run.placement, entry.problem)
    penalty = results.json(f"translations/{entry.name}", "model.json")["length_penalty"]
    search = s.translation_beams, s.translation_tokens, s.decode_batch_size

    def differing(places: Sequence[int]) -> list[str]:
        recipes = _whole_recipes(restored, _at(stored, places))
        written = translator.translate(recipes, *search, length_penalty=penalty)
        fresh = [
            {"title": one.title, "instructions": one.instructions, "truncated": one.truncated}
            for one in sorted(chain.from_iterable(written))
        ]
        return _differences(fresh, _at(stored, places))

    some = _at(stored, _drawn(entry.name, len(stored))[:SCORED_TRANSLATIONS])
    fresh = [{"nll": one} for one in translator.likelihoods(_whole_recipes(restored, some))]
    yield Finding(entry.name, "likelihoods again", len(some), _differences(fresh, some))
    yield _allowing_a_tie(entry.name, "decoded again", len(stored), DECODED, differing)
