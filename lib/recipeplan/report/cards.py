"""Recipes side by side, each step coloured by its stage and marked with its faults."""

from collections.abc import Mapping, Sequence
from html import escape

from recipeplan.experiments.cases import Version
from recipeplan.recipes import Procedure
from recipeplan.report.display import show
from recipeplan.stages import Schema

_STEPS_SHOWN = 10


def show_versions(
    recipe: Procedure, versions: Mapping[str, Version], schema: Schema, source: str
) -> None:
    show(f'{_versions(recipe, versions, schema)}<p class="result-source">{escape(source)}</p>')


def show_explorer(
    recipes: Sequence[Procedure], each: Sequence[Mapping[str, Version]], schema: Schema, source: str
) -> None:
    """A menu of recipes. All are in the page, and the menu shows one."""
    by_title = sorted(enumerate(recipes), key=lambda pair: pair[1].title.lower())
    options = "".join(
        f'<option value="{n}"{" selected" * (not n)}>{escape(r.title)}</option>'
        for n, r in by_title
    )
    choose = (
        "[...this.closest('.explorer').querySelectorAll('.choice')]"
        ".forEach((choice, n) => choice.hidden = n != this.value)"
    )
    choices = "".join(
        f'<div class="choice"{" hidden" * bool(n)}>{_versions(recipe, versions, schema)}</div>'
        for n, (recipe, versions) in enumerate(zip(recipes, each, strict=True))
    )
    show(
        f'<div class="explorer"><label>Recipe <select autocomplete="off" onchange="{choose}">'
        f'{options}</select></label>{choices}</div><p class="result-source">{escape(source)}</p>'
    )


def _versions(recipe: Procedure, versions: Mapping[str, Version], schema: Schema) -> str:
    cards = "".join(_card(name, version, schema) for name, version in versions.items())
    return (
        f'<p class="result-caption">{escape(recipe.title)}</p>'
        f'<p class="ingredients">{escape("; ".join(recipe.ingredients))}</p>'
        f'<div class="versions">{cards}</div>'
    )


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
    notes = [f"Title written: {version.title}."] * bool(version.title)
    notes += ["Cut off at the length cap."] * version.truncated + ["No steps."] * (not items)
    if unwritten := version.plan[len(items) :]:
        notes.append(f"Planned and not written: {', '.join(unwritten)}.")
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
