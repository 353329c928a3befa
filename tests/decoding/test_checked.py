"""Checked decoding of scripted models, whose every choice is known."""

import math
import re
from collections import defaultdict
from dataclasses import replace

import pytest

from recipeplan.decoding.checked import CheckedSearch
from recipeplan.decoding.layout import Layout
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Procedure
from recipeplan.recipes.domain import Domain
from recipeplan.recipes.schema import cooking_schema
from recipeplan.settings import Checked
from recipeplan.writing.checks import Checks

STOP, BREAK = "\n<stop>", "\n"


class Words(Layout):
    """A token is its own text."""

    stop_ids = frozenset({STOP})
    prompt = target = place = steps = None

    def spelling(self, tokens):
        return "".join(tokens)

    def text(self, tokens):
        return "".join(tokens).strip()

    def phrase(self, text):
        return re.findall(r" [\w:]+|[^ ]", f" {text}")

    def step_break(self, number, last):
        return [BREAK]


def write(recipes, needs=("rice",), plan=(), domain=None, limit=60, events=None, **weights):
    """The model knows only ``recipes``, each with its probability. A stage is a first word."""
    layout, after, weights = Words(), defaultdict(dict), replace(Checked(), **weights)
    for text, chance in recipes.items():
        tokens = [t for step in text.split(" | ") for t in (BREAK, *layout.phrase(step))][1:]
        for n, token in enumerate([*tokens, STOP]):
            options = after[tuple(tokens[:n])]
            options[token] = options.get(token, 0) + chance
    known = domain or cooking_schema().domain, Lexicon(["bacon"]), layout.phrase, weights
    checks = Checks(Procedure.from_text("Dish", needs), len(plan), *known)
    on_step = None if events is None else events.append
    search = CheckedSearch(plan, limit, 4, 0.8, weights, layout, checks, None, on_step)
    texts = [()]
    while not search.done:
        likeliest = []
        for text in texts:
            options = sorted((after[text] or {STOP: 1}).items(), key=lambda pair: -pair[1])
            likeliest.append({t: math.log(p / sum(p for _, p in options)) for t, p in options})
        pairs = zip(search.running, likeliest, strict=True)
        search.propose(likeliest, [{t: o.get(t, -99) for t in search.wanted(d)} for d, o in pairs])
        while asked := search.questions():
            for draft in asked:
                search.answer(draft, 0 if draft.text.startswith(search.stage(draft)) else -5)
        search.select()
        texts = [(*texts[draft.parent], draft.token) for draft in search.running]
        if events is not None:
            events.append(None)
    return " | ".join(search.settled) + (" CUT" if search.truncated else "")


@pytest.mark.parametrize(
    ("likelier", "other", "plan", "weight"),
    [
        ("Boil the rice.", "Boil all rice and peas.", [], "left_unused"),
        ("Boil rice and peas with bacon.", "Boil rice and peas with care.", [], "invented"),
        ("Preheat it. | Boil rice and peas.", "Rinse it. | Boil rice and peas.", [], "left_idle"),
        ("Add rice. | Add rice, peas.", "Add rice. | Add some peas.", ["Add"] * 2, "added_again"),
    ],
)
def test_a_check_overrules_a_slight_preference(likelier, other, plan, weight):
    case = {likelier: 0.55, other: 0.45}, ["rice", "peas"], plan
    assert write(*case, fork=0) == other
    assert write(*case, fork=0, **{weight: 0}) == likelier


def test_with_nothing_wrong_the_model_has_its_way_and_goes_on_past_the_plan():
    long = "Rinse the rice. | Boil it gently. | Drain it well. | Serve it hot."
    recipes = {long: 0.6, "Boil the rice.": 0.4}
    assert write(recipes) == write(recipes, plan=["Rinse"]) == long


def test_a_plan_picks_an_unlikely_recipe_and_is_written_to_its_end():
    planned = "Rinse the rice. | Steam it gently."
    recipes = {"Boil the rice.": 0.9, "Rinse the rice.": 0.09, planned: 0.01}
    assert write(recipes, plan=["Rinse", "Steam"]) == planned


def test_a_finished_recipe_leaves_a_long_plan_and_is_not_padded():
    recipe, plan = "Boil the rice. | Serve it hot.", ["Boil", "Serve", "Boil"]
    recipes = {recipe: 0.9, f"{recipe} | Boil the rice again.": 0.1}
    assert write(recipes, plan=plan) == recipe
    assert write(recipes, plan=plan, left_planned=-99).endswith("again.")


def test_a_plan_is_not_filled_with_a_step_in_other_numbers():
    first, plan = "Boil the rice for 9 minutes. | ", ["Boil"] * 2
    recipes = {first + "Boil the rice for 5 minutes.": 0.6, first + "Boil it dry.": 0.4}
    assert write(recipes, plan=plan).endswith("dry.")
    assert write(recipes, plan=plan, domain=Domain()).endswith("5 minutes.")


@pytest.mark.parametrize(
    ("needs", "amount", "is_kept"),
    [
        (["¼ cup rice"], "1 cup", False),
        (["1½ cups (300 g) rice"], "400 g", False),
        (["1½ cups (300 g) rice"], "1 cup", True),  # the rest may come later
        (["1 cup rice", "2 cups rice"], "3 cups", True),
        (["¼ cup rice"], "4 spoons", True),
        (["rice", "¼ cup peas"], "1 cup", True),
    ],
)
def test_a_step_takes_no_more_than_is_listed(needs, amount, is_kept):
    stated = f"Boil {amount} of rice and the peas."
    assert (write({stated: 0.8, "Boil the rice and the peas.": 0.2}, needs) == stated) == is_kept


def test_a_protocol_keeps_its_terms_and_its_second_wash():
    protocol = "Dilute E. coli 1:1000. | Wash with PBS. | Spin it down. | Wash with PBS."
    recipes = {protocol: 0.9, protocol.removesuffix("Wash with PBS.") + "Dry it.": 0.1}
    assert write(recipes, ["PBS"], domain=Domain()) == protocol
    assert write(recipes, ["PBS"]).endswith("Dry it.")  # a recipe may not repeat a step


def test_steps_are_told_once_each_and_before_the_end():
    recipe, events = "Rinse the rice. | Boil it gently. | Serve it hot.", []
    assert write({recipe: 1}, events=events) == " | ".join(filter(None, events)) == recipe
    assert events.index("Rinse the rice.") < len(events) / 2


def test_a_close_rival_does_not_hold_the_first_steps_back():
    rest, events = " | ".join(f"Stir {n} times." for n in range(9)), []
    write({f"Rinse the rice. | {rest}": 0.51, f"Soak the rice. | {rest}": 0.49}, events=events)
    assert events.index("Rinse the rice.") < len(events) / 2


def test_the_cap_keeps_what_was_written_and_says_so():
    assert (
        write({"Rinse the rice. | Boil it gently.": 1}, limit=7) == "Rinse the rice. | Boil it CUT"
    )


def test_a_model_that_was_kept_from_ending_stops_with_its_plan():
    rambling = "Boil the rice. | Rest a while. | Dream of rice. | Smile at it."
    recipes = {"Boil the rice.": 0.9, rambling: 0.1}
    assert write(recipes, plan=["Boil", "Rest"]) == "Boil the rice. | Rest a while."
