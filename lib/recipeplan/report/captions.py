"""Saying where a number comes from: one of our runs, or a paper's report."""

from html import escape
from pathlib import Path
from urllib.parse import quote

from recipeplan.experiments.data import corpus, corpus_name
from recipeplan.experiments.reported import MODEL_NAMES, REPORTED, TABLE_4_MODELS
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure
from recipeplan.report.cells import link
from recipeplan.report.display import say
from recipeplan.settings import PROFILES

REPORTED_NOTE = "Figures marked “reported” are the paper’s, on Recipe1M+, and are not reproduced."
INTERVALS = "Small figures are 95% bootstrap intervals."
_CHANGES_NAMED = 3
_COOKBOOK = "https://en.wikibooks.org/wiki/Cookbook:"
_LICENCE = link("CC BY-SA 4.0", "https://creativecommons.org/licenses/by-sa/4.0/").html


def source(run: Run, sample: str) -> str:
    """The line under every table and figure. Only the banner has room for many changes."""
    changes = _changes(run)
    few = changes if len(changes) <= _CHANGES_NAMED else [f"{len(changes)} settings changed"]
    return _line(run, few, sample)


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


def _line(run: Run, changes: list[str], sample: str) -> str:
    changed = f" with {', '.join(changes)}" if changes else ""
    toy = "Toy result. " if _is_toy(run) else ""
    return f"{toy}Ours: profile {run.settings.profile}{changed}; {corpus_name(run)}; {sample}."


def banner(run: Run) -> None:
    """The note at the top of every chapter."""
    recipes = len(corpus(run)["train"])
    if _is_toy(run):
        scale = (
            "This is a toy run with tiny random models. Its numbers only show that the code runs."
        )
    elif run.settings.checkpoints:
        scale = "The generator, the planner and the classifier were trained elsewhere."
    else:
        scale = f"The papers had about {REPORTED['training_recipes']:,}, from Recipe1M+."
    say(f"{_line(run, _changes(run), f'{recipes:,} training recipes')} {scale}", "run-banner")


def note_untrained(run: Run) -> None:
    """Says which of the second paper's five models the run lacks."""
    if missing := [name for name in TABLE_4_MODELS if name not in run.settings.translators]:
        names = ", ".join(MODEL_NAMES[name] for name in missing)
        command = f"make reproduce SET=translators={','.join(TABLE_4_MODELS)}"
        say(f"Not trained in this run: {names}. For their results, run: {command}", "run-banner")


def model_name(base: str) -> str:
    """Without its owner, or the path of its folder."""
    return Path(base).name


def _is_toy(run: Run) -> bool:
    return any(value for name, value in run.settings.flat().items() if name.endswith(".tiny"))


def _changes(run: Run) -> list[str]:
    defaults = PROFILES[run.settings.profile].flat()
    return [
        f"{name}={model_name(value) if name.endswith(('.base', 'schema')) else value}"
        for name, value in run.settings.flat().items()
        if value != defaults[name]
    ]
