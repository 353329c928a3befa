"""One recipe as every method writes it, with stages and faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from recipeplan.corpora.paper_examples import paper_examples
from recipeplan.experiments import liu
from recipeplan.experiments.data import lexicon, prompts_digest, sample
from recipeplan.experiments.outputs import System, outputs, outputs_job, plans, scores, write
from recipeplan.experiments.planning import load_planner
from recipeplan.experiments.run import Run
from recipeplan.metrics.faults import Fault, find_faults
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.metric import Row
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.files import append_rows, resume_rows
from recipeplan.store.jobs import Job


@dataclass(frozen=True)
class Version:
    instructions: list[str]
    stages: list[str]  # the tagger's
    plan: list[str]
    faults: list[Fault]
    truncated: bool
    title: str = ""  # if the model wrote one


def methods(run: Run) -> dict[str, System]:
    rows = liu.table_4_systems(run)
    return {name: rows[name][0] for name in (*liu.baselines(run), liu.PLAN_AWARE)}


def cases_job(run: Run, recipes: Sequence[Procedure]) -> Job:
    """It depends on what the methods' own outputs depend on, and on the recipes."""
    systems = methods(run)

    def build(folder: Path) -> None:
        path = folder / "cases.jsonl"
        parsed = list(map(run.schema.parsed, recipes))
        planned = load_planner(run)(parsed)
        for name, system in list(systems.items())[len(resume_rows(path)) :]:
            written = sorted(chain.from_iterable(write(run, system, parsed, planned)))
            rows = [
                {"plan": plan, "instructions": one.instructions, "truncated": one.truncated}
                for plan, one in zip(planned, written, strict=True)
            ]
            append_rows(path, [{"method": name, "outputs": rows}])

    for recipe in recipes:
        recipe.check_prompt()
    inputs = {
        "recipes": prompts_digest(recipes),
        "methods": {name: outputs_job(run, system).key for name, system in systems.items()},
    }
    return Job("cases", 1, inputs, build)


def examples(run: Run) -> list[Procedure]:
    """Those of the paper's Table 6. Another domain has as many of its own, which no rater sees."""
    papers = paper_examples("liu")
    if run.schema.domain.procedure == cooking_schema().domain.procedure:
        return papers
    return sample(run, "validation")[: len(papers)]


def jobs(run: Run) -> Iterator[Job]:
    yield cases_job(run, examples(run))


def version(run: Run, recipe: Procedure, output: Row, names: Lexicon) -> Version:
    """Of an output that may bring its ``plan``, its ``stages`` and its own ``title``."""
    steps = output["instructions"]
    tagged = run.schema.named(output["stages"]) if "stages" in output else run.tagger.stages(steps)
    return Version(
        [step[:1].upper() + step[1:] for step in steps],
        tagged,
        run.schema.named(output.get("plan", ())),
        find_faults(recipe, steps, names, run.schema),
        output["truncated"],
        output.get("title", ""),
    )


def sample_versions(run: Run, system: System, first: int | None = None) -> list[Version]:
    given, names = plans(run, system), lexicon(run)
    each = zip(system.sample(run), outputs(run, system), scores(run, system), strict=True)
    return [
        version(run, recipe, {**output, "plan": given[recipe.id], "stages": row["stages"]}, names)
        for recipe, output, row in list(each)[:first]
    ]
