"""Saying where a number comes from: one of our runs, or a paper's report."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from recipeplan.experiments.data import corpus, corpus_name
from recipeplan.experiments.reported import MODEL_NAMES, REPORTED, TABLE_4_MODELS
from recipeplan.experiments.results import Results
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
