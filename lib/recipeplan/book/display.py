"""What a chapter prints: paragraphs, tables, captions, recipe cards and menus. All is escaped."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from IPython.display import HTML, display

from recipeplan.book.cells import Cell, as_csv, as_latex, cell, link, slug, stage_chips, unused
from recipeplan.experiments.cases import Version
from recipeplan.experiments.claims import MODEL_NAMES, REPORTED, TABLE_4_MODELS
from recipeplan.experiments.data import corpus, corpus_name
from recipeplan.experiments.results import Results
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import words
from recipeplan.settings import PROFILES, ROOT


def say(text: str, kind: str = "finding") -> None:
    """A paragraph whose words or numbers were computed."""
    show(f'<p class="{kind}">{escape(text)}</p>')


def table(
    rows: Mapping[Any, Mapping[str, Any]], caption: str, source: str, corner: str = ""
) -> None:
    """``source`` says which profile, data and sample made the numbers."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[cell(name), *map(cell, map(row.get, columns))] for name, row in rows.items()]
    names = [corner, *columns]
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in names)
    body = "".join(_row(names, row) for row in cells)
    html = f'<table class="result"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    html = f'<div class="result-scroll" tabindex="0">{html}</div>'
    show_result(html, names, cells, caption, source)


def show_result(
    html: str, head: Sequence[str], rows: Sequence[Sequence[Cell]], caption: str, source: str
) -> None:
    """Between its caption and its source, with the same rows as downloads."""
    name = "-".join(words(caption)[:8])
    downloads = [
        download_link("CSV", f"{name}.csv", "\ufeff" + as_csv(head, rows, source)),
        download_link("LaTeX", f"{name}.tex", as_latex(head, rows, caption, source)),
    ]
    show(
        f'<p class="result-caption">{escape(caption)}</p>{html}'
        f'<p class="result-source">{escape(source)} {" · ".join(downloads)}</p>'
    )


def _row(names: Sequence[str], cells: Sequence[Cell]) -> str:
    """Each cell carries its column's name, which a phone shows in place of the header."""
    first, *rest = cells
    labelled = zip(map(escape, names[1:]), rest, strict=True)
    values = "".join(f'<td data-column="{name}">{one.html}</td>' for name, one in labelled)
    return f'<tr><th scope="row">{first.html}</th>{values}</tr>'


def download_link(label: str, name: str, text: str) -> str:
    address = f"data:application/octet-stream,{quote(text)}"
    return f'<a download="{escape(name)}" href="{address}">{label}</a>'


def steps_table(
    steps: Sequence[str],
    stages: Sequence[str],
    plan: Sequence[str],
    schema: Schema,
    caption: str,
    source: str,
) -> None:
    """A recipe, with each step's planned and tagged stage."""
    rows = {
        number + 1: {
            "Instruction": steps[number] if number < len(steps) else None,
            "Planned": stage_chips(plan[number : number + 1], schema),
            "Tagged": stage_chips(stages[number : number + 1], schema),
        }
        for number in range(max(len(steps), len(plan)))
    }
    table(rows, caption, source, "Step")


def show(html: str) -> None:
    """For HTML whose text is escaped already."""
    # In JupyterLab, MathJax would otherwise typeset the text between two dollar signs.
    display(HTML(f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'))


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


REPORTED_NOTE = "Figures marked “reported” are the paper’s, on Recipe1M+, and are not reproduced."
INTERVALS = "Small figures are 95% bootstrap intervals."
_CHANGES_NAMED = 3
_COOKBOOK = "https://en.wikibooks.org/wiki/Cookbook:"
_LICENCE = link("CC BY-SA 4.0", "https://creativecommons.org/licenses/by-sa/4.0/").html


def source(run: Run | Results, sample: str) -> str:
    """The line under every table and figure. Only the banner has room for many changes."""
    changes = _changes(run)
    few = changes if len(changes) <= _CHANGES_NAMED else [f"{len(changes)} settings changed"]
    return _line(run, few, sample)


def departures(run: Run | Results) -> str:
    """How a run's Table 4 was not made as Liu et al.'s was."""
    settings = _settings(run)
    kinds = {
        "the models are LoRA adapters": settings["generator.lora_rank"],
        f"a guard bans a second run of {settings['no_repeat']} words": settings["no_repeat"],
        "the plans come from similar recipes, not BART": settings["plans_from"] == "similar",
        "near-copies of training recipes are not scored": settings["deduplicate"],
    }
    found = [text for text, applies in kinds.items() if applies]
    return f"Unlike in the paper, {'; '.join(found)}." if found else ""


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


def _line(run: Run | Results, changes: list[str], sample: str) -> str:
    changed = f" with {', '.join(changes)}" if changes else ""
    toy = "Toy result. " if _is_toy(run) else ""
    name = corpus_name(run) if isinstance(run, Run) else run.about["corpus"]["name"]
    return f"{toy}Ours: profile {_profile(run)}{changed}; {name}; {sample}."


def banner(run: Run | Results) -> None:
    """The note above the results of one run."""
    sizes = run.about["corpus"]["recipes"] if isinstance(run, Results) else corpus(run).num_rows
    if _is_toy(run):
        scale = (
            "This is a toy run with tiny random models. Its numbers only show that the code runs."
        )
    elif _settings(run)["checkpoints"]:
        scale = "The generator, the planner and the classifier were trained elsewhere."
    else:
        scale = f"The papers had about {REPORTED['training_recipes']:,}, from Recipe1M+."
    line = _line(run, _changes(run), f"{sizes['train']:,} training recipes")
    say(f"{line} {scale}", "run-banner")


def note_untrained(run: Run) -> None:
    """Says which of the second paper's five models the run lacks."""
    if missing := [name for name in TABLE_4_MODELS if name not in run.settings.translators]:
        names = ", ".join(MODEL_NAMES[name] for name in missing)
        command = f"make reproduce SET=translators={','.join(TABLE_4_MODELS)}"
        say(f"Not trained in this run: {names}. For their results, run: {command}", "run-banner")


def model_name(base: str) -> str:
    """Without its owner, or the path of its folder."""
    return Path(base).name


def _profile(run: Run | Results) -> str:
    return run.settings.profile if isinstance(run, Run) else str(run.about["profile"])


def _settings(run: Run | Results) -> Mapping[str, Any]:
    return run.settings.flat() if isinstance(run, Run) else run.settings


def _is_toy(run: Run | Results) -> bool:
    return any(value for name, value in _settings(run).items() if name.endswith(".tiny"))


def _changes(run: Run | Results) -> list[str]:
    defaults = PROFILES[_profile(run)].flat()
    return [
        f"{name}={model_name(value) if name.endswith(('.base', 'schema')) else value}"
        for name, value in _settings(run).items()
        if (tuple(value) if isinstance(value, list) else value) != defaults.get(name, value)
        and name in defaults
    ]
