"""Decoding a sample of recipes, and scoring what was written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from recipeplan import shipped
from recipeplan.corpora.similar import Index
from recipeplan.experiments.data import (
    corpus_job,
    ingredients_job,
    labels_job,
    lexicon,
    liu_split,
    sample,
    sample_identity,
    sample_size,
    silver_plans,
    tagger_identity,
)
from recipeplan.experiments.planning import plans_job, predicted_plans
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import WEIGHTS, identity_of
from recipeplan.metrics.faults import find_faults, repeated_steps
from recipeplan.metrics.scoring import LIU_METRICS, Evaluators, Pair, rounded, score_recipes
from recipeplan.metrics.task_order import BertScoreSettings
from recipeplan.recipes import Procedure, ingredients
from recipeplan.recipes.ingredients import Lexicon
from recipeplan.runtime.files import Row, digest, text_digest, write_rows
from recipeplan.settings import Decoding
from recipeplan.store.jobs import Job, fill_rows

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Rule
    from recipeplan.models.generator import Completion
    from recipeplan.store.results import Results

_GUIDED = ("plan-aware", "plan-beam")  # by the stage classifier


@dataclass(frozen=True)
class System:
    """One way of writing one split's sample."""

    decoding: Decoding | None  # None for a person's steps, or the nearest training recipe's
    model: Literal["generator", "adapter", "language_model", "person", "nearest"] = "generator"
    plans: Literal["planner", "oracle", "another"] = "planner"  # another is the next recipe's
    split: str = "test"
    recipes: int = 0  # only the sample's first so many; 0 for all
    plan_in_prompt: bool = False

    def sample(self, run: Run) -> list[Procedure]:
        return sample(run, self.split)[: self.recipes or None]

    @property
    def reads_plans(self) -> bool:
        is_steered = self.decoding is not None and self.decoding.method in (*_GUIDED, "strict")
        return is_steered or self.plan_in_prompt or self.model == "adapter"


def outputs_job(run: Run, system: System) -> Job:
    if not (decoding := system.decoding):
        return _nearest_job(run, system)

    def decoded(recipes: list[Procedure]) -> Iterator[list[Row]]:
        given = plans(run, system) if system.reads_plans else {}
        for batch in write(run, system, recipes, [given.get(r.id, []) for r in recipes]):
            yield [
                {"id": recipes[position].id, "instructions": steps, "truncated": truncated}
                for position, steps, truncated, *_ in batch
            ]

    def build(folder: Path) -> None:
        fill_rows(folder / "outputs.jsonl", system.sample(run), decoded)

    names = ("method", "max_new_tokens", "width", "seed")
    inputs = {name: getattr(decoding, name) for name in names} | _sample_of(run, system)
    inputs["alpha"] = decoding.alpha if decoding.method in _GUIDED else 0
    if decoding.no_repeat:
        inputs["no_repeat_words"] = decoding.no_repeat
    if system.model == "language_model":
        parents = [corpus_job(run)]
        inputs |= identity_of(run.settings.language_model)
        inputs |= {"precision": run.settings.precision, "plan_in_prompt": system.plan_in_prompt}
        inputs["words"] = [run.schema.domain.procedure, run.schema.domain.requirements]
    else:
        parents = [WEIGHTS[system.model](run)]
    if decoding.method in _GUIDED:
        parents.append(WEIGHTS["classifier"](run))
    if system.reads_plans:
        parents.append(_plan_source(run, system))
    if decoding.method == "neurologic":  # its clauses are the parser's ingredients
        inputs["clauses"] = ingredients.MATCHER
    return Job("outputs", 1, inputs, build, parents, shared=True)


def _nearest_job(run: Run, system: System) -> Job:
    """It names each copied recipe, since results hold no steps of the corpus."""

    def build(folder: Path) -> None:
        training, recipes = liu_split(run, "train"), system.sample(run)
        index = Index.of((row["title"], row["ingredients"]) for row in training)
        found, _ = index.nearest(((recipe.title, recipe.ingredients) for recipe in recipes), 1)
        pairs = zip(recipes, found[:, 0].tolist(), strict=True)
        write_rows(folder / "sources.jsonl", ({"id": r.id, "position": n} for r, n in pairs))

    return Job("nearest", 1, _sample_of(run, system), build, [corpus_job(run)])


def write(
    run: Run,
    system: System,
    recipes: Sequence[Procedure],
    planned: Sequence[Sequence[int]],
    stored: "Results | None" = None,
    rule: "Rule | None" = None,
) -> Iterator[list["Completion"]]:
    """Any recipes as a system writes them, as they end: by the run's weights, or by stored ones."""
    from recipeplan.models.classifier import StageClassifier
    from recipeplan.models.generator import Generator

    def weights(role: str) -> Path:
        return stored.weights(role) if stored else run.folder(WEIGHTS[role](run))

    @cache
    def guide() -> StageClassifier:
        return StageClassifier.load(weights("classifier"), run.schema, run.placement)

    decoding, s = system.decoding, run.settings
    assert decoding
    if system.model == "language_model":
        model = Generator.load(s.language_model.base, run.placement, s.language_model.tiny)
    else:
        model = Generator.load(weights(system.model), run.placement)
    prompts = [
        model.prompt(recipe, plan, decoding, run.schema, system.plan_in_prompt)
        for recipe, plan in zip(recipes, planned, strict=True)
    ]
    return model.write(prompts, decoding, guide, run.schema, rule, batch_size=s.decode_batch_size)


def scores_job(run: Run, system: System) -> Job:
    def build(folder: Path) -> None:
        recipes, given = system.sample(run), plans(run, system)
        rows = score_outputs(recipes, outputs(run, system), given, evaluators(run))
        write_rows(folder / "scores.jsonl", rows)

    parents = [ingredients_job(run), _plan_source(run, system)]
    if system.model != "person":
        parents.append(outputs_job(run, system))
    inputs = {"metrics": LIU_METRICS, "parser": ingredients.MATCHER}
    inputs["faults"] = digest(repr(run.schema.domain))
    return Job("scores", 2, inputs | tagger_identity(run) | _sample_of(run, system), build, parents)


def score_outputs(
    recipes: Sequence[Procedure],
    written: Sequence[Row],
    planned: Mapping[str, Sequence[int]],
    tools: Evaluators,
) -> list[Row]:
    """Each recipe's row of Table 4, with what a table needs of a text that it may not hold.

    Labels point at that text by ``text``.
    """
    schema = tools.tagger.schema
    pairs = [
        Pair(recipe, output["instructions"], schema.named(planned[recipe.id]))
        for recipe, output in zip(recipes, written, strict=True)
    ]
    rows = zip(pairs, written, score_recipes(pairs, LIU_METRICS, tools), strict=True)
    return [
        {
            "id": recipe.id,
            **rounded(row),
            "plan": list(planned[recipe.id]),
            "text": text_digest(steps),
            "repeats": bool(repeated_steps(steps)),
            "faults": sorted({fault.kind for fault in find_faults(recipe, steps, schema)}),
            "truncated": output["truncated"],
        }
        for (recipe, steps, *_), output, row in rows
    ]


def evaluators(run: Run, stored: "Results | None" = None) -> Evaluators:
    """With the run's list of ingredients, or a stored one."""
    names = Lexicon(stored.json("ingredients")) if stored else lexicon(run)
    bertscorer = partial(shipped.bertscorer, device=run.settings.device)
    return Evaluators(names, run.tagger, bertscore_settings(run), bertscorer)


def bertscore_settings(run: Run) -> BertScoreSettings:
    return BertScoreSettings.published(run.settings.matcher.base, run.settings.matcher.tiny)


def outputs(run: Run, system: System) -> list[Row]:
    """``id``, ``instructions`` and ``truncated``, in the sample's order."""
    if system.decoding:
        return run.rows(outputs_job(run, system), "outputs.jsonl")
    if system.model == "nearest":
        return copied(run, run.rows(outputs_job(run, system), "sources.jsonl"))
    return [_uncut(recipe.id, recipe.instructions) for recipe in system.sample(run)]


def copied(run: Run, sources: Sequence[Row]) -> list[Row]:
    """The outputs of the nearest training recipes, from their places in the split."""
    steps = liu_split(run, "train")[[row["position"] for row in sources]]["instructions"]
    return [_uncut(row["id"], own) for row, own in zip(sources, steps, strict=True)]


def _uncut(id_: str, steps: Sequence[str]) -> Row:
    return {"id": id_, "instructions": steps, "truncated": False}


def plans(run: Run, system: System) -> dict[str, list[int]]:
    """The plans that guide a system, or that an unguided one is measured against."""
    own = (silver_plans if system.plans == "oracle" else predicted_plans)(run, system.split)
    ids = list(own)
    ids = ids[-1:] + ids[:-1] if system.plans == "another" else ids
    return dict(zip(ids, own.values(), strict=True))


def _plan_source(run: Run, system: System) -> Job:
    return labels_job(run) if system.plans == "oracle" else plans_job(run, system.split)


def _sample_of(run: Run, system: System) -> dict[str, Any]:
    size = sample_size(run, system.split)
    count = min(size, system.recipes or size)
    rotated = {"plans": "another recipe's"} if system.plans == "another" else {}
    return {"split": system.split, **rotated, **sample_identity(run, count)}
