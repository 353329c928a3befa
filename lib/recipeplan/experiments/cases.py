"""One recipe as every method writes it, with stages and faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from recipeplan.corpora.examples import paper_examples
from recipeplan.experiments import beyond, liu
from recipeplan.experiments.data import lexicon, prompts_digest
from recipeplan.experiments.outputs import System, outputs, outputs_stage, plans, scores, writer
from recipeplan.experiments.planning import load_planner
from recipeplan.experiments.run import Run
from recipeplan.files import append_rows, resume_rows
from recipeplan.metrics.faults import KINDS, Fault, find_faults
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import Row
from recipeplan.metrics.statistics import share
from recipeplan.recipes import Procedure
from recipeplan.store import Stage

STRICT = "Strict, untrained model"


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
    named = {name: rows[name][0] for name in (*liu.baselines(run), liu.PLAN_AWARE)}
    return named | {STRICT: beyond.systems(run)[beyond.STRICT]}


def cases_stage(run: Run, recipes: Sequence[Procedure]) -> Stage:
    """It depends on what the methods' own outputs depend on, and on the recipes."""
    systems = methods(run)

    def build(folder: Path) -> None:
        path, size = folder / "cases.jsonl", run.settings.decode_batch_size
        planned = load_planner(run)(recipes)
        for name, system in list(systems.items())[len(resume_rows(path)) :]:
            assert system.decoding
            written = writer(run, system).write_all(recipes, planned, system.decoding, size)
            rows = [
                {"plan": plan, "instructions": one.instructions, "truncated": one.truncated}
                for plan, one in zip(planned, written, strict=True)
            ]
            append_rows(path, [{"method": name, "outputs": rows}])

    for recipe in recipes:
        recipe.check_prompt()
    inputs = {
        "recipes": prompts_digest(recipes),
        "methods": {name: outputs_stage(run, system).key for name, system in systems.items()},
    }
    return Stage("cases", 1, inputs, build)


def stages(run: Run) -> Iterator[Stage]:
    yield cases_stage(run, paper_examples("liu"))


def case_versions(run: Run, recipes: Sequence[Procedure]) -> list[dict[str, Version]]:
    """For each recipe, its version by each method."""
    rows, names = run.rows(cases_stage(run, recipes), "cases.jsonl"), lexicon(run)
    return [
        {row["method"]: version(run, recipe, row["outputs"][number], names) for row in rows}
        for number, recipe in enumerate(recipes)
    ]


def version(run: Run, recipe: Procedure, output: Row, names: Lexicon) -> Version:
    """Of an output that may bring its ``plan``, its ``stages`` and its own ``title``."""
    steps = output["instructions"]
    tagged = run.schema.named(output["stages"]) if "stages" in output else run.tagger.stages(steps)
    return Version(
        [step[:1].upper() + step[1:] for step in steps],
        tagged,
        run.schema.named(output.get("plan", ())),
        find_faults(recipe, steps, names),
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


def fault_rates(run: Run, system: System) -> dict[str, Score]:
    """The percentage of a system's recipes with each kind of fault."""
    found = [{fault.kind for fault in one.faults} for one in sample_versions(run, system)]
    return {kind: share([kind in kinds for kinds in found]) for kind in KINDS}
