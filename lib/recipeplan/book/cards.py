"""Recipes on a page: a card for each version, and the menus that switch among them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from urllib.parse import quote

from recipeplan.book.cells import cell, link, slug, stage_chips
from recipeplan.book.display import show, show_result, source
from recipeplan.experiments.cases import Version
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema

_STEPS_SHOWN = 10
_COOKBOOK = "https://en.wikibooks.org/wiki/Cookbook:"
_LICENCE = link("CC BY-SA 4.0", "https://creativecommons.org/licenses/by-sa/4.0/").html


def show_versions(
    recipe: Procedure,
    versions: Mapping[str, Version],
    schema: Schema,
    source: str,
    caption: str = "",
) -> None:
    """Under the plan of the first that has one. The caption is the title, unless one is given."""
    caption = caption or recipe.title
    plan = next((version.plan for version in versions.values() if version.plan), ())
    rows = [
        list(map(cell, (name, step, stage)))
        for name, version in versions.items()
        for step, stage in zip(version.instructions, version.stages, strict=True)
    ]
    body = given(recipe, plan, schema) + side_by_side(versions, schema)
    show_result(body, ["System", "Instruction", "Stage"], rows, caption, source)


def given(recipe: Procedure, plan: Sequence[str], schema: Schema) -> str:
    """What a decoder is told, besides the title."""
    ingredients = f'<p class="ingredients">{escape("; ".join(recipe.ingredients))}</p>'
    chips = f'<p class="plan"><b>Plan</b> {stage_chips(plan, schema).html}</p>'
    return ingredients + (chips if plan else "")


def side_by_side(versions: Mapping[str, Version], schema: Schema) -> str:
    each = "".join(_card(name, version, schema) for name, version in versions.items())
    return f'<div class="versions">{each}</div>'


def _card(name: str, version: Version, schema: Schema) -> str:
    def marks(step: int | None) -> str:
        found = (fault for fault in version.faults if fault.step == step)
        return "".join(f'<span class="fault">{escape(str(fault))}</span>' for fault in found)

    items = []
    for step, (text, stage) in enumerate(zip(version.instructions, version.stages, strict=True)):
        note = stage
        if version.plan and step >= len(version.plan):
            note += ", past the plan"
        elif version.plan:
            note += " ✓" if version.plan[step] == stage else f", planned {version.plan[step]}"
        items.append(
            f'<li style="border-color:{escape(schema.colours[stage])}">{escape(text)}'
            f"<small>{escape(note)}</small>{marks(step)}</li>"
        )
    unwritten = version.plan[len(items) :]
    applies = {
        f"Title written: {version.title}.": version.title,
        "Cut off at the length cap.": version.truncated,
        "No steps.": not items,
        f"Planned and not written: {', '.join(unwritten)}.": unwritten,
    }
    notes = filter(applies.get, applies)
    return (
        f'<div class="version"><b>{escape(name)}</b>{_folded(items, len(version.plan))}'
        f"<small>{escape(' '.join(notes))}</small>{marks(None)}</div>"
    )


def _folded(items: Sequence[str], planned: int) -> str:
    """An output that runs on would push the other cards off the screen."""
    shown = max(planned, _STEPS_SHOWN)
    if len(items) <= shown + 1:
        return f"<ol>{''.join(items)}</ol>"
    return (
        f"<ol>{''.join(items[:shown])}</ol><details><summary>{len(items) - shown} more steps"
        f'</summary><ol start="{shown + 1}">{"".join(items[shown:])}</ol></details>'
    )


def dish_names(recipes: Iterable[Procedure]) -> dict[str, Procedure]:
    """Each recipe under the name that it has in an address."""
    named: dict[str, Procedure] = {}
    for recipe in recipes:
        name = slug(recipe.title) or "dish"
        named[f"{name}-{len(named)}" if name in named else name] = recipe
    return named


def dish_menu(dishes: dict[str, Procedure]) -> str:
    """In alphabetical order, with the first dish chosen."""
    first = next(iter(dishes), None)
    options = "".join(
        f'<option value="{name}"{" selected" if name == first else ""}>'
        f"{escape(dishes[name].title)}</option>"
        for name in sorted(dishes)
    )
    return f'<label>Title <select name="dish" autocomplete="off">{options}</select></label>'


def slider(name: str, label: str, stops: Sequence[str], start: str) -> str:
    ticks = "".join(f"<span>{escape(stop)}</span>" for stop in stops)
    return (
        f'<label class="slider">{escape(label)} = <b>{escape(start)}</b><input type="range" '
        f'name="{name}" max="{len(stops) - 1}" value="{stops.index(start)}" autocomplete="off" '
        f'data-stops="{escape(json.dumps(list(stops)))}">'
        f'<span class="ticks" aria-hidden="true">{ticks}</span></label>'
    )


def panel(html: str, **choices: str) -> str:
    """Shown while each named control has that value."""
    data = "".join(f' data-{name}="{escape(value)}"' for name, value in choices.items())
    return f'<div class="panel"{data} hidden>{html}</div>'


def show_switcher(parts: Iterable[str]) -> None:
    script = (files(__package__) / "switcher.js").read_text(encoding="utf-8")
    note = "<noscript>Choosing needs JavaScript.</noscript>"
    show(f'<div class="switcher">{note}{"".join(parts)}<script>{script}</script></div>')


def recipe_credit(run: Run, recipe: Procedure, sample: str) -> str:
    """The source line in HTML, for a page that quotes a recipe of the corpus."""
    credit = ""
    if not run.settings.data:
        page = link(recipe.title, _COOKBOOK + quote(recipe.title.replace(" ", "_"))).html
        credit = (
            f" Adapted from {page}, by Wikibooks contributors, under {_LICENCE}: without its "
            "markup, and cut to size."
        )
    return f'<p class="result-source">{escape(source(run, sample))}{credit}</p>'
