"""Recipes on a page: a card for each version, and the menus that switch among them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from recipeplan.book.cells import cell, link, slug, stage_chips
from recipeplan.book.display import show, show_result, source
from recipeplan.corpora import wikibooks
from recipeplan.metrics.faults import Fault, find_faults
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.runtime.files import Row
from recipeplan.store.results import REFERENCES, Results

_STEPS_SHOWN = 10
_LICENCE = link("CC BY-SA 4.0", "https://creativecommons.org/licenses/by-sa/4.0/").html
_EXAMPLE = "Cinnamon Toast", ["2 slices bread", "1 tablespoon butter", "sugar", "ground cinnamon"]


def example_recipe(results: Results, title: str = "", ingredients: Sequence[str] = ()) -> Procedure:
    """With neither given, a short recipe, or in another domain the first test procedure."""
    if not title and not ingredients:
        if results.schema.domain.procedure != cooking_schema().domain.procedure:
            return results.recipes()[0]
        title, ingredients = _EXAMPLE
    recipe = Procedure.from_text(title, ingredients)
    recipe.check_prompt()
    return results.schema.parsed(recipe)


@dataclass(frozen=True)
class Version:
    instructions: list[str]
    stages: list[str]  # the tagger's
    plan: list[str]
    faults: list[Fault]
    truncated: bool
    title: str = ""  # if the model wrote one

    def steps(self) -> Iterator[tuple[str, str, str]]:
        """Each one's text, its stage, and that stage set against the plan."""
        for step, (text, stage) in enumerate(zip(self.instructions, self.stages, strict=True)):
            note = stage
            if self.plan and step >= len(self.plan):
                note += ", past the plan"
            elif self.plan:
                note += " ✓" if self.plan[step] == stage else f", planned {self.plan[step]}"
            yield text, stage, note

    def marks(self, step: int | None) -> list[str]:
        return [str(fault) for fault in self.faults if fault.step == step]

    @property
    def remarks(self) -> str:
        unwritten = self.plan[len(self.instructions) :]
        applies = {
            f"Title written: {self.title}.": self.title,
            "Cut off at the length cap.": self.truncated,
            "No steps.": not self.instructions,
            f"Planned and not written: {', '.join(unwritten)}.": unwritten,
        }
        return " ".join(filter(applies.get, applies))


def version(recipe: Procedure, output: Row, schema: Schema) -> Version:
    """Of an output that may bring its ``plan``, ``stages``, ``truncated`` and own ``title``."""
    steps = output["instructions"]
    tagged = schema.named(output["stages"]) if "stages" in output else Tagger(schema).stages(steps)
    return Version(
        [step[:1].upper() + step[1:] for step in steps],
        tagged,
        schema.named(output.get("plan", ())),
        find_faults(recipe, steps, schema),
        output.get("truncated", False),
        output.get("title", ""),
    )


def stored_versions(
    results: Results, recipes: Sequence[Procedure], row: str, table: str = "table_4"
) -> list[Version]:
    """What a row wrote for the first test recipes. A person's steps have only their stages."""
    schema, scores = results.schema, results.scores(row, table)[0][: len(recipes)]
    if row == REFERENCES:
        stages = (schema.named(one["stages"]) for one in scores)
        return [Version([""] * len(own), own, [], [], False) for own in stages]
    each = zip(recipes, scores, results.outputs(row, table), strict=False)
    return [version(recipe, score | output, schema) for recipe, score, output in each]


def show_versions(
    recipe: Procedure,
    versions: Mapping[str, Version],
    schema: Schema,
    source: str,
    caption: str = "",
) -> None:
    """The caption is the title, unless one is given."""
    rows = [("Title", recipe.title, "", ""), ("Ingredients", "; ".join(recipe.ingredients), "", "")]
    rows += [("Plan", ", ".join(plan), "", "")] if (plan := _plan(versions)) else []
    for name, one in versions.items():
        for step, (text, _, note) in enumerate(one.steps()):
            rows.append((name, text, note, "; ".join(one.marks(step))))
        if one.remarks or one.marks(None):
            rows.append((name, one.remarks, "", "; ".join(one.marks(None))))
    body = given(recipe, versions, schema) + side_by_side(versions, schema)
    head, cells = ["Part", "Text", "Stage", "Faults"], [list(map(cell, row)) for row in rows]
    show_result(body, head, cells, caption or recipe.title, source)


def _plan(versions: Mapping[str, Version]) -> list[str]:
    return next((one.plan for one in versions.values() if one.plan), [])


def given(recipe: Procedure, versions: Mapping[str, Version], schema: Schema) -> str:
    """The ingredients, and the plan of the first version that has one."""
    ingredients = f'<p class="ingredients">{escape("; ".join(recipe.ingredients))}</p>'
    chips = stage_chips(_plan(versions), schema).html
    return ingredients + (f'<p class="plan"><b>Plan</b> {chips}</p>' if chips else "")


def side_by_side(versions: Mapping[str, Version], schema: Schema) -> str:
    each = "".join(_card(name, one, schema) for name, one in versions.items())
    return f'<div class="versions">{each}</div>'


def _card(name: str, one: Version, schema: Schema) -> str:
    def marks(step: int | None) -> str:
        return "".join(f'<span class="fault">{escape(mark)}</span>' for mark in one.marks(step))

    items = [
        f'<li style="border-color:{escape(schema.colours[stage])}">'
        f"{f'{escape(text)}<small>{escape(note)}</small>' if text else escape(note)}"
        f"{marks(step)}</li>"
        for step, (text, stage, note) in enumerate(one.steps())
    ]
    return (
        f'<div class="version"><b>{escape(name)}</b>{_folded(items, len(one.plan))}'
        f"<small>{escape(one.remarks)}</small>{marks(None)}</div>"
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


def show_dishes(results: Results, bodies: Sequence[str], *controls: str) -> None:
    """A menu of the first test recipes, each with its HTML and the link to its source."""
    dishes = dish_names(results.recipes()[: len(bodies)])
    origin = escape(source(results, f"one test {results.schema.domain.procedure}"))
    is_cookbook = results.about["corpus"]["name"] == wikibooks.NAME
    licence = f", by Wikibooks contributors, under {_LICENCE}" if is_cookbook else ""
    parts = [*controls, dish_menu(dishes)]
    for name, row, html in zip(dishes, results.rows("recipes"), bodies, strict=False):
        title = f'<p class="dish">{link(row["title"], f"?dish={name}").html}</p>'
        credit = f" From {link(row['title'], row['link']).html}{licence}." if row["link"] else ""
        under = f'<p class="result-source">{origin}{credit}</p>'
        parts.append(panel(title + html + under, dish=name))
    show_switcher(parts)
