"""Decoding a sample of recipes, and scoring what was written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from recipeplan import shipped
from recipeplan.corpora.similar import Index
from recipeplan.experiments import data
from recipeplan.experiments.planning import load_classifier, plans_job, predicted_plans
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import identity_of, weights, weights_job
from recipeplan.metrics.faults import find_faults, repeated_steps
from recipeplan.metrics.scoring import LIU_METRICS, Evaluators, Pair, rounded, score_recipes
from recipeplan.metrics.task_order import BertScoreSettings
from recipeplan.recipes import Procedure, ingredients
from recipeplan.runtime.files import Row, digest, text_digest, write_rows
from recipeplan.settings import Decoding
from recipeplan.store.jobs import Job, fill_rows

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Rule

_GUIDED = ("plan-aware", "plan-beam")  # by the stage classifier


@dataclass(frozen=True)
class System:
    """One way of writing the test sample."""

    decoding: Decoding | None  # None for a person's steps, or the nearest training recipe's
    model: Literal["generator", "adapter", "language_model", "person", "nearest"] = "generator"
    plans: Literal["planner", "oracle", "another"] = "planner"  # another is the next recipe's
    recipes: int = 0  # only the sample's first so many; 0 for all
    plan_in_prompt: bool = False

    def sample(self, run: Run) -> list[Procedure]:
        return data.sample(run, "test")[: self.recipes or None]

    @property
    def reads_plans(self) -> bool:
        is_steered = self.decoding is not None and self.decoding.method in (*_GUIDED, "strict")
        return is_steered or self.plan_in_prompt or self.model == "adapter"


def outputs_job(run: Run, system: System) -> Job:
    if not (decoding := system.decoding):
        return _nearest_job(run, system)

    def build(folder: Path) -> None:
        given = plans(run, system) if system.reads_plans else {}
        fill_rows(folder / "outputs.jsonl", system.sample(run), partial(write, run, system, given))

    names = ("method", "max_new_tokens", "width", "seed")
    inputs = {name: getattr(decoding, name) for name in names} | _sample_of(run, system)
    inputs["alpha"] = decoding.alpha if decoding.method in _GUIDED else 0
    if decoding.no_repeat:
        inputs["no_repeat_words"] = decoding.no_repeat
    if system.model == "language_model":
        parents = [data.corpus_job(run)]
        inputs |= identity_of(run.settings.language_model)
        inputs |= {"precision": run.settings.precision, "plan_in_prompt": system.plan_in_prompt}
        inputs["words"] = [run.schema.domain.procedure, run.schema.domain.requirements]
    else:
        parents = [weights_job(run, system.model)]
    if decoding.method in _GUIDED:
        parents.append(weights_job(run, "classifier"))
    if system.reads_plans:
        parents.append(_plan_source(run, system))
    if decoding.method == "neurologic":  # its clauses are the parser's ingredients
        inputs["clauses"] = ingredients.MATCHER
    return Job("outputs", 1, inputs, build, parents, shared=True)


def _nearest_job(run: Run, system: System) -> Job:
    def build(folder: Path) -> None:
        fill_rows(folder / "sources.jsonl", system.sample(run), partial(nearest, run))

    return Job("nearest", 1, _sample_of(run, system), build, [data.corpus_job(run)])


def nearest(run: Run, recipes: Sequence[Procedure]) -> Iterator[list[Row]]:
    """The ``position`` of each one's nearest training recipe, since results hold no steps."""
    index = Index((row["title"], row["ingredients"]) for row in data.liu_split(run, "train"))
    found, _ = index.nearest(((recipe.title, recipe.ingredients) for recipe in recipes), 1)
    yield [{"id": r.id, "position": n} for r, (n,) in zip(recipes, found.tolist(), strict=True)]


def write(
    run: Run,
    system: System,
    planned: Mapping[str, Sequence[int]],
    recipes: Sequence[Procedure],
    rule: "Rule | None" = None,
) -> Iterator[list[Row]]:
    """Any recipes as a system writes them, as they end."""
    from recipeplan.models.generator import Generator

    decoding, s, guide = system.decoding, run.settings, cache(partial(load_classifier, run))
    assert decoding
    if system.model == "language_model":
        model = Generator.load(s.language_model.base, run.placement, s.language_model.tiny)
    else:
        model = Generator.load(weights(run, system.model), run.placement)
    prompts = [
        model.prompt(one, planned.get(one.id, []), decoding, run.schema, system.plan_in_prompt)
        for one in recipes
    ]
    for ended in model.write(prompts, decoding, guide, run.schema, rule, (), s.decode_batch_size):
        yield [output_row(recipes[n].id, steps, truncated) for n, steps, truncated, *_ in ended]


def output_row(id_: str, steps: Sequence[str], truncated: bool | None = False) -> Row:
    return {"id": id_, "instructions": steps, "truncated": truncated}


def scores_job(run: Run, system: System) -> Job:
    def build(folder: Path) -> None:
        recipes, given = system.sample(run), plans(run, system)
        rows = score_outputs(recipes, outputs(run, system), given, evaluators(run))
        write_rows(folder / "scores.jsonl", rows)

    parents = [data.ingredients_job(run), _plan_source(run, system)]
    if system.model != "person":
        parents.append(outputs_job(run, system))
    inputs = {"metrics": LIU_METRICS, "parser": ingredients.MATCHER}
    inputs["faults"] = digest(repr(run.schema.domain))
    return Job(
        "scores", 2, inputs | data.tagger_identity(run) | _sample_of(run, system), build, parents
    )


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


def evaluators(run: Run) -> Evaluators:
    bertscorer = partial(shipped.bertscorer, device=run.settings.device)
    return Evaluators(data.lexicon(run), run.tagger, bertscore_settings(run), bertscorer)


def bertscore_settings(run: Run) -> BertScoreSettings:
    return BertScoreSettings.published(run.settings.matcher.base, run.settings.matcher.tiny)


def outputs(run: Run, system: System) -> list[Row]:
    """``id``, ``instructions`` and ``truncated``, in the sample's order."""
    if system.decoding:
        return run.rows(outputs_job(run, system), "outputs.jsonl")
    if system.model == "nearest":
        return copied(run, run.rows(outputs_job(run, system), "sources.jsonl"))
    return [output_row(recipe.id, recipe.instructions) for recipe in system.sample(run)]


def copied(run: Run, sources: Sequence[Row]) -> list[Row]:
    """The outputs of the nearest training recipes, from their places in the split."""
    steps = data.liu_split(run, "train")[[row["position"] for row in sources]]["instructions"]
    return [output_row(row["id"], own) for row, own in zip(sources, steps, strict=True)]


def plans(run: Run, system: System) -> dict[str, list[int]]:
    """The plans that guide a system, or that an unguided one is measured against."""
    own = (data.silver_plans if system.plans == "oracle" else predicted_plans)(run, "test")
    ids = list(own)
    ids = ids[-1:] + ids[:-1] if system.plans == "another" else ids
    return dict(zip(ids, own.values(), strict=True))


def _plan_source(run: Run, system: System) -> Job:
    return data.labels_job(run) if system.plans == "oracle" else plans_job(run, "test")


def _sample_of(run: Run, system: System) -> dict[str, Any]:
    size = run.settings.test_recipes
    count = min(size, system.recipes or size)
    rotated = {"plans": "another recipe's"} if system.plans == "another" else {}
    return {"split": "test", **rotated, **data.sample_identity(run, count)}
