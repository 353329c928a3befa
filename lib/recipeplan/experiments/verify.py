"""Checking a results folder on a CPU: a sample of each row is scored and decoded again."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from recipeplan.experiments import geluykens, liu, outputs
from recipeplan.experiments.data import unfiltered
from recipeplan.experiments.outputs import System
from recipeplan.experiments.planning import planned
from recipeplan.experiments.restored import Restored
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import Row, text_digest
from recipeplan.store.jobs import in_order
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

Make = Callable[[list[Procedure]], Iterable[list[Row]]]  # a job's way from recipes to their rows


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
    unkept = [entry.name for entry in _entries(restored) if not results.has(entry.model)]
    print(f"The corpus reads as it did for {results.folder}.\n{_RULES}", flush=True)
    for finding in findings(restored):
        print(finding, flush=True)
        found.append(finding)
    failed = [one for one in found if not one.agrees]
    print(f"\n{len(found) - len(failed)} of {len(found)} checks agree.")
    for label, some in [
        ("Differs", [f"{one.row} ({one.check})" for one in failed]),
        ("Had a near-tie", [one.row for one in found if one.is_tie]),
        ("Not decoded again, since no weights are kept", unkept),
    ]:
        if some:
            print(f"{label}: {', '.join(some)}.")
    print("Training is not checked: only `make reproduce` shows that these weights follow from it.")
    return not failed


class _Stored(NamedTuple):
    """What some results hold for each of some recipes."""

    name: str
    recipes: Sequence[Procedure]
    rows: Sequence[Row]

    def again(self, check: str, count: int, make: Make, may_tie: bool = True) -> Finding:
        """Other weights or settings change most recipes, and rounding changes very few."""
        order = _drawn(self.name, len(self.rows))
        found, more = self._differing(order[:count], make), order[count : count + AFTER_A_TIE]
        if not may_tie or len(found) != 1 or len(more) < AFTER_A_TIE:
            return Finding(self.name, check, len(order[:count]), found)
        found += self._differing(more, make)
        return Finding(self.name, check, count + AFTER_A_TIE, found, is_tie=len(found) == 1)

    def _differing(self, places: list[int], make: Make) -> list[str]:
        recipes = [self.recipes[place] for place in places]
        return _differences(in_order(recipes, make(recipes)), [self.rows[n] for n in places])


def findings(restored: Restored) -> Iterator[Finding]:
    """The quick ones come first."""
    systems = liu.named_systems(restored.run)
    for name in restored.names:
        yield from _scored(restored, name, systems[name])
    for entry in _entries(restored):
        yield _translations_scored(restored, entry)
    plans = [{"id": recipe.id, "plan": restored.plans[recipe.id]} for recipe in restored.recipes]
    stored = _Stored("planner", restored.recipes, plans)
    yield stored.again("planned again", PLANNED, partial(planned, restored.run))
    for name in restored.names:
        if systems[name].model != "person":
            yield _decoded(restored, name, systems[name])
    for entry in _entries(restored):
        if restored.results.has(entry.model):
            yield from _translated(restored, entry)


def _entries(restored: Restored) -> list[Entry]:
    entries = geluykens.entries(restored.run)
    return [entry for entry in entries if restored.results.has(f"eight_metrics/{entry.name}")]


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


def _plans(run: Run, system: System, recipes: list[Procedure]) -> dict[str, list[int]]:
    """Those that the row should have had, whatever its scores say. No other recipe is tagged."""
    if system.plans != "oracle":
        return outputs.plans(run, system)
    tagged = run.tagger.plans([recipe.instructions for recipe in recipes])
    return {r.id: run.schema.ids(plan) for r, plan in zip(recipes, tagged, strict=True)}


def _scored(restored: Restored, name: str, system: System) -> Iterator[Finding]:
    run, written = restored.run, restored.outputs(name)
    scores = restored.results.rows(f"scores/{name}")
    digests = [{"id": row["id"], "text": text_digest(row["instructions"])} for row in written]
    yield Finding(name, "scores are of its text", len(scores), _differences(digests, scores))

    def make(recipes: list[Procedure]) -> Iterator[list[Row]]:
        own, plans = in_order(recipes, [written]), _plans(run, system, recipes)
        yield outputs.score_outputs(recipes, own, plans, outputs.evaluators(run))

    yield _Stored(name, restored.recipes, scores).again("scored again", SCORED, make, may_tie=False)


def _decoded(restored: Restored, name: str, system: System) -> Finding:
    run, rows = restored.run, restored.results.rows(f"outputs/{name}")
    stored = _Stored(name, restored.recipes, rows)
    if system.model == "nearest":
        return stored.again("looked up again", SCORED, partial(outputs.nearest, run))

    def make(recipes: list[Procedure]) -> Iterator[list[Row]]:
        return outputs.write(run, system, _plans(run, system, recipes), recipes)

    count = DECODED_ZERO_SHOT if system.model == "language_model" else DECODED
    return stored.again("decoded again", count, make)


def _of_translator(run: Run, entry: Entry, rows: Sequence[Row]) -> _Stored:
    return _Stored(entry.name, unfiltered(run, "test", (row["id"] for row in rows)), rows)


def _translations_scored(restored: Restored, entry: Entry) -> Finding:
    run, written = restored.run, restored.results.translations(entry)

    def make(recipes: list[Procedure]) -> Iterator[list[Row]]:
        yield list(geluykens.score_translations(recipes, written, entry, outputs.evaluators(run)))

    stored = _of_translator(run, entry, restored.results.eight_metrics(entry))
    return stored.again("scored again", SCORED_TRANSLATIONS, make, may_tie=False)


def _translated(restored: Restored, entry: Entry) -> Iterator[Finding]:
    from recipeplan.translation.translator import Translator

    results, run = restored.results, restored.run
    stored = _of_translator(run, entry, results.translations(entry))
    translator = Translator.load(results.weights(entry.model), run.placement, entry.problem)

    def likelihoods(recipes: list[Procedure]) -> Iterator[list[Row]]:
        yield [{"id": recipe.id, "nll": translator.likelihood(recipe)} for recipe in recipes]

    yield stored.again("likelihoods again", SCORED_TRANSLATIONS, likelihoods, may_tie=False)
    penalty = results.json(f"translations/{entry.name}", "model.json")["length_penalty"]
    make = partial(geluykens.translated, run.settings, translator, penalty)
    yield stored.again("decoded again", DECODED, make)
