"""Recipes side by side, each step coloured by its stage and marked with its faults."""

from collections.abc import Mapping, Sequence
from html import escape

from recipeplan.experiments.cases import Version
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.report.cells import cell, stage_chips
from recipeplan.report.display import show_result

_STEPS_SHOWN = 10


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
    body = given(recipe, plan, schema) + cards(versions, schema)
    show_result(body, ["System", "Instruction", "Stage"], rows, caption, source)


def given(recipe: Procedure, plan: Sequence[str], schema: Schema) -> str:
    """What a decoder is told, besides the title."""
    ingredients = f'<p class="ingredients">{escape("; ".join(recipe.ingredients))}</p>'
    chips = f'<p class="plan"><b>Plan</b> {stage_chips(plan, schema).html}</p>'
    return ingredients + (chips if plan else "")


def cards(versions: Mapping[str, Version], schema: Schema) -> str:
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
