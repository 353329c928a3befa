"""Decoding a sample of recipes, and scoring what was written."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan import shipped
from recipeplan.corpora.similar import Index
from recipeplan.decoding.layout import RECIPE
from recipeplan.experiments.data import (
    SAMPLE_SETTINGS,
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
from recipeplan.experiments.training import classifier_job, generator_job, identity_of
from recipeplan.metrics import ingredients
from recipeplan.metrics.faults import repeated_steps
from recipeplan.metrics.scoring import LIU_METRICS, Evaluators, Pair, Row, rounded, score_recipes
from recipeplan.metrics.task_order import BertScoreSettings
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import text_digest, write_rows
from recipeplan.settings import Decoding
from recipeplan.store.jobs import Job, fill_rows

if TYPE_CHECKING:
    from recipeplan.decoding.rules import Rule
    from recipeplan.models.generator import Completion, Generator


NEAREST = "nearest"  # the steps of the training recipe with the likest title and ingredients


@dataclass(frozen=True)
class System:
    """One way of writing one split's sample."""

    decoding: Decoding | None  # None for text that is not decoded: the references, a copy, a file
    split: str = "test"
    oracle: bool = False  # use the reference plans in place of the planner's
    other_plans: bool = False  # use the planner's plan for the split's next recipe
    recipes: int = 0  # only the sample's first so many; 0 for all
    zero_shot: bool = False  # the run's language model, in place of its trained generator
    plan_in_prompt: bool = False
    name: str = ""  # of one that must not pass for a row of Table 4; the manifests have it too
    fingerprint: str = ""  # of the text or the code that a user brought
    given: Sequence[Row] = field(default=(), compare=False, repr=False)  # that text
    rule: "Rule | None" = field(default=None, compare=False)  # that code, in place of the method

    def sample(self, run: Run) -> list[Procedure]:
        return sample(run, self.split)[: self.recipes or None]

    @property
    def is_reference(self) -> bool:
        return self.decoding is None and self.name != NEAREST and not self.given

    @property
    def reads_plans(self) -> bool:
        is_strict = self.decoding is not None and self.decoding.method == "strict"
        return self.is_guided or self.plan_in_prompt or is_strict

    @property
    def is_guided(self) -> bool:
        """By the stage classifier, which a user's rule may ask too."""
        return self.decoding is not None and (
            self.decoding.method == "plan-aware" or bool(self.rule)
        )


def outputs_job(run: Run, system: System) -> Job:
    decoding = system.decoding
    if system.name == NEAREST:
        return _nearest_job(run, system)
    if decoding is None:
        raise TypeError("the references are not decoded")

    def decoded(recipes: list[Procedure]) -> Iterator[list[Row]]:
        given = plans(run, system) if system.reads_plans else {}
        for batch in write(run, system, recipes, [given.get(r.id, []) for r in recipes]):
            yield [
                {"id": recipes[position].id, "instructions": steps, "truncated": truncated}
                for position, steps, truncated, *_ in batch
            ]

    def build(folder: Path) -> None:
        # A recipe's output does not depend on its batch, so a sample can grow from a smaller one.
        known = (other / "outputs.jsonl" for other in run.store.variants(job, *SAMPLE_SETTINGS))
        fill_rows(
            folder / "outputs.jsonl", system.sample(run), decoded, known, run.store.save_progress
        )

    inputs = {**asdict(decoding), **sample_of(run, system)}
    if not decoding.no_repeat:  # so that runs from before the guard keep their keys
        del inputs["no_repeat"]
    parents = [corpus_job(run) if system.zero_shot else generator_job(run)]
    domain = asdict(run.schema.domain)
    if system.zero_shot:
        inputs |= identity_of(run.settings.language_model)
        inputs |= {"precision": run.settings.precision, "plan_in_prompt": system.plan_in_prompt}
        inputs |= {k: v for k, v in domain.items() if v != getattr(RECIPE, k, v)}  # in the prompt
    if system.plan_in_prompt:
        inputs["bare_labels"] = False
    if system.is_guided:
        parents.append(classifier_job(run))
    if system.reads_plans:
        parents.append(_plan_source(run, system))
    if decoding.method == "neurologic":  # its clauses are the parser's ingredients
        inputs["parser"] = ingredients.MATCHER
    if decoding.method == "strict":  # it opens steps with the schema's verbs
        inputs["schema"] = run.schema.checksum
    job = Job("outputs", 1, inputs, build, parents, shared=True)
    return job


def _nearest_job(run: Run, system: System) -> Job:
    """It names each copied recipe, since a recorded job holds no text of the corpus."""

    def build(folder: Path) -> None:
        training, recipes = liu_split(run, "train"), system.sample(run)
        index = Index.of((row["title"], row["ingredients"]) for row in training)
        found, _ = index.nearest(((recipe.title, recipe.ingredients) for recipe in recipes), 1)
        pairs = zip(recipes, found[:, 0].tolist(), strict=True)
        write_rows(folder / "sources.jsonl", ({"id": r.id, "position": n} for r, n in pairs))

    return Job(NEAREST, 1, sample_of(run, system), build, [corpus_job(run)])


def scores_job(run: Run, system: System) -> Job:
    def build(folder: Path) -> None:
        recipes, given, written = system.sample(run), plans(run, system), outputs(run, system)
        pairs = [
            Pair(recipe, row["instructions"], run.schema.named(given[recipe.id]))
            for recipe, row in zip(recipes, written, strict=True)
        ]
        rows = score_recipes(pairs, LIU_METRICS, evaluators(run))
        write_rows(
            folder / "scores.jsonl",
            (
                {"id": one["id"], **rounded(row), "plan": given[one["id"]], **shape_of(one)}
                for one, row in zip(written, rows, strict=True)
            ),
        )

    parents = [ingredients_job(run), _plan_source(run, system)]
    if not (system.is_reference or system.given):
        parents.append(outputs_job(run, system))
    inputs = {"metrics": LIU_METRICS, "parser": ingredients.MATCHER}
    inputs |= tagger_identity(run) | sample_of(run, system)
    return Job("scores", 1, inputs, build, parents)


def shape_of(output: Row) -> Row:
    """What a table needs of a text that it may not hold. Labels point at it by ``text``."""
    steps = output["instructions"]
    found = {"repeats": bool(repeated_steps(steps)), "truncated": output["truncated"]}
    return {"text": text_digest(steps), **found}


def evaluators(run: Run) -> Evaluators:
    bertscorer = partial(shipped.bertscorer, device=run.settings.device)
    return Evaluators(lexicon(run), run.tagger, bertscore_settings(run), bertscorer)


def bertscore_settings(run: Run) -> BertScoreSettings:
    return BertScoreSettings.published(run.settings.matcher.base, run.settings.matcher.tiny)


def system_jobs(run: Run, system: System) -> Iterator[Job]:
    if not (system.is_reference or system.given):
        yield outputs_job(run, system)
    yield scores_job(run, system)


def outputs(run: Run, system: System) -> list[Row]:
    """``id``, ``instructions`` and ``truncated``, in the sample's order."""
    if system.decoding:
        return run.rows(outputs_job(run, system), "outputs.jsonl")
    if system.given:
        return list(system.given)
    recipes = system.sample(run)
    steps = [recipe.instructions for recipe in recipes]
    if system.name == NEAREST:
        positions = [row["position"] for row in run.rows(outputs_job(run, system), "sources.jsonl")]
        steps = liu_split(run, "train")[positions]["instructions"]
    pairs = zip(recipes, steps, strict=True)
    return [{"id": recipe.id, "instructions": own, "truncated": False} for recipe, own in pairs]


def scores(run: Run, system: System) -> list[Row]:
    return run.rows(scores_job(run, system), "scores.jsonl")


def plans(run: Run, system: System) -> dict[str, list[int]]:
    """The plans that guide a system, or that an unguided one is measured against."""
    own = (silver_plans if system.oracle else predicted_plans)(run, system.split)
    ids = list(own)
    return dict(zip(ids[-1:] + ids[:-1], own.values(), strict=True)) if system.other_plans else own


def generator(run: Run, system: System) -> "Generator":
    from recipeplan.models.generator import Generator

    if not system.zero_shot:
        return Generator.load(run.folder(generator_job(run)), run.placement)
    model = run.settings.language_model
    return Generator.load(model.base, run.placement, model.tiny)


def write(
    run: Run, system: System, recipes: Sequence[Procedure], planned: Sequence[Sequence[int]]
) -> Iterator[list["Completion"]]:
    """Any recipes as a system writes them, as they end. Nothing is stored."""
    from recipeplan.models.classifier import StageClassifier

    @cache
    def guide() -> StageClassifier:
        return StageClassifier.load(run.folder(classifier_job(run)), run.schema, run.placement)

    assert system.decoding
    model, decoding, size = generator(run, system), system.decoding, run.settings.decode_batch_size
    prompts = [
        model.prompt(recipe, plan, decoding, run.schema, system.plan_in_prompt)
        for recipe, plan in zip(recipes, planned, strict=True)
    ]
    return model.write(prompts, decoding, guide, run.schema, system.rule, batch_size=size)


def decode_again(run: Run, system: System, positions: Iterable[int]) -> list[list[str]]:
    """The instructions of some recipes of a system's sample, written now and not stored."""
    every, given = system.sample(run), plans(run, system)
    recipes = [every[position] for position in positions]
    written = write(run, system, recipes, [given[recipe.id] for recipe in recipes])
    return [one.instructions for one in sorted(chain.from_iterable(written))]


def _plan_source(run: Run, system: System) -> Job:
    return labels_job(run) if system.oracle else plans_job(run, system.split)


def sample_of(run: Run, system: System) -> dict[str, Any]:
    size = sample_size(run, system.split)
    named = {"system": system.name, "fingerprint": system.fingerprint}
    named |= {"plans": "another recipe's" if system.other_plans else ""}
    return {
        "split": system.split,
        **sample_identity(run, min(size, system.recipes or size)),
        **{name: value for name, value in named.items() if value},
    }
