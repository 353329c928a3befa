"""Menus and sliders that choose among panels. All the panels are in the page, so it is static."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from recipeplan.locations import ROOT
from recipeplan.recipes import Procedure
from recipeplan.report.anchors import slug, unused
from recipeplan.report.display import show


def dish_names(recipes: Iterable[Procedure]) -> dict[str, Procedure]:
    """Each recipe under the name that it has in an address."""
    named: dict[str, Procedure] = {}
    for recipe in recipes:
        named[unused(slug(recipe.title) or "dish", named)] = recipe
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
    # JupyterLab does not load the book's styles.
    style = (ROOT / "chapters/_static/book.css").read_text(encoding="utf-8")
    note = f"<style>{style}</style><noscript>Choosing needs JavaScript.</noscript>"
    show(f'<div class="switcher">{note}{"".join(parts)}<script>{script}</script></div>')
