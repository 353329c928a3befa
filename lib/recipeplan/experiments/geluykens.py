"""Geluykens et al.'s experiments: training each model, keeping what it writes, and scoring that."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.corpora.reading import paper_examples
from recipeplan.experiments import data
from recipeplan.experiments.outputs import bertscore_settings, evaluators
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import data_card, training_job
from recipeplan.metrics.faults import outcomes
from recipeplan.metrics.scoring import (
    GELUYKENS_METRICS,
    METRICS,
    TITLE_METRICS,
    Evaluators,
    Pair,
    bleu_statistics,
    rounded,
    score_recipes,
)
from recipeplan.recipes import Procedure, ingredients
from recipeplan.runtime import parallel
from recipeplan.runtime.files import Row, read_rows, write_json
from recipeplan.settings import Settings
from recipeplan.store.jobs import SCRATCH, Job, fill_rows, read_manifest
from recipeplan.store.results import Entry

if TYPE_CHECKING:
    from recipeplan.translation.translator import Translator


def entries(run: Run) -> list[Entry]:
    return [Entry(*pair) for pair in product(run.settings.translators, run.settings.problems)]


def translation_sample(run: Run) -> list[Procedure]:
    """The test recipes after Table 4's, as far as the split has such."""
    count = run.settings.translation_recipes
    head = data.sample(run, "test", run.settings.test_recipes + count)
    return data.unfiltered(run, "test", (recipe.id for recipe in head[-count:]))


def _validation_sample(run: Run) -> list[Procedure]:
    head = data.sample(run, "validation", run.settings.translation_validation)
    return data.unfiltered(run, "validation", (recipe.id for recipe in head))


def translator_job(run: Run, model: str) -> Job:
    s = run.settings

    def task() -> Any:
        from recipeplan.translation.task import translation_task

        recipes, held_out = data.corpus(run)["train"], _validation_sample(run)
        return translation_task(recipes, held_out, s.problems, getattr(s, model), data_card(run))

    more = {
        "problems": s.problems,
        "validation": data.sample_identity(run, s.translation_validation),
    }
    return training_job(run, model, task, data.corpus_job(run), **more)


def translated(
    s: Settings, translator: "Translator", penalty: float, recipes: Sequence[Procedure]
) -> Iterator[list[Row]]:
    """Recipes as they end, each with the likelihood of its own steps if it has any."""
    likelihoods = translator.likelihoods(recipes)
    for ended in translator.translate(recipes, *_search(s), length_penalty=penalty):
        yield [
            {"id": recipes[n].id, "title": title, "instructions": steps, "truncated": cut}
            | ({"nll": likelihoods[n]} if recipes[n].instructions else {})
            for n, steps, cut, _, title in ended
        ]


def _search(s: Settings) -> tuple[int, int, int | None]:
    return s.translation_beams, s.translation_tokens, s.decode_batch_size


def translations_job(run: Run, entry: Entry) -> Job:
    """Chooses the length penalty by BLEU on validation, and then decodes the test recipes."""
    s, parent = run.settings, translator_job(run, entry.model)
    examples = paper_examples("geluykens")  # the inputs of its Tables 1, 3, 5 and 6

    def build(folder: Path) -> None:
        from recipeplan.translation.translator import Translator, best_candidate

        translator = Translator.load(run.folder(parent), run.placement, entry.problem)

        def at_each_penalty(recipes: list[Procedure]) -> Iterator[list[Row]]:
            for candidates in chain.from_iterable(translator.hypotheses(recipes, *_search(s))):
                outputs = [best_candidate(candidates, penalty) for penalty in s.length_penalties]
                recipe = recipes[outputs[0].position]
                texts = (Pair(recipe, one.instructions).texts for one in outputs)
                yield [{"id": recipe.id, "bleu": [bleu_statistics(*pair) for pair in texts]}]

        trials = folder / SCRATCH / "penalties.jsonl"
        fill_rows(trials, _validation_sample(run), at_each_penalty)
        parallel.wait()
        each = zip(*(row["bleu"] for row in read_rows(trials)), strict=True)
        bleu = [METRICS["bleu"].total([[{"bleu": one} for one in own]]).value for own in each]
        penalty = s.length_penalties[bleu.index(max(bleu))]

        make = partial(translated, s, translator, penalty)
        fill_rows(folder / "outputs.jsonl", translation_sample(run), make)
        fill_rows(folder / "examples.jsonl", examples, make)
        if parallel.is_first():
            shutil.copyfile(run.folder(parent) / "curve.jsonl", folder / "curve.jsonl")
            trained = read_manifest(run.folder(parent))
            facts = {name: trained[name] for name in ("seconds", "device", "commit", "date")}
            facts |= {"parameters": translator.parameters, "length_penalty": penalty}
            write_json(folder / "model.json", facts | {"validation_bleu": bleu})

    inputs = {
        **data.sample_identity(run, s.translation_recipes),
        "after": s.test_recipes,
        "problem": entry.problem,
        "beams": s.translation_beams,
        "max_new_tokens": s.translation_tokens,
        "length_penalties": s.length_penalties,
        "examples": data.prompts_digest(examples),
    }
    return Job("translations", 3, inputs, build, [parent], shared=True)


def eight_metrics_job(run: Run, entry: Entry) -> Job:
    parent = translations_job(run, entry)

    def scored(recipes: list[Procedure]) -> Iterator[list[Row]]:
        written = run.rows(parent, "outputs.jsonl")
        return ([row] for row in score_translations(recipes, written, entry, evaluators(run)))

    def build(folder: Path) -> None:
        fill_rows(folder / "scores.jsonl", translation_sample(run), scored)

    inputs = {
        "metrics": GELUYKENS_METRICS,
        "parser": ingredients.MATCHER,
        "matcher": str(bertscore_settings(run)),
    }
    return Job("eight_metrics", 2, inputs, build, [parent, data.ingredients_job(run)], shared=True)


def score_translations(
    recipes: Sequence[Procedure], written: Sequence[Row], entry: Entry, tools: Evaluators
) -> Iterator[Row]:
    """Each recipe's statistics. ``written`` may hold other recipes' outputs too."""
    found = {row["id"]: row for row in written}
    tools = replace(tools, likelihood=lambda recipe: found[recipe.id]["nll"])
    for recipe in recipes:
        output = found[recipe.id]
        (row,) = score_recipes([Pair(recipe, output["instructions"])], GELUYKENS_METRICS, tools)
        row["claims"] = outcomes(recipe, output["instructions"], tools.lexicon)
        if entry.problem == "P2":
            titles = Pair(Procedure.from_text("", [], [recipe.title]), [output["title"]])
            row["title"] = rounded(score_recipes([titles], TITLE_METRICS, tools)[0])
        yield {"id": recipe.id, **rounded(row)}
