"""The recipes that the book shows, and those that its rating pages ask about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from recipeplan.corpora.reading import paper_examples
from recipeplan.experiments import liu
from recipeplan.experiments.data import (
    gold_instructions,
    has_gold_labels,
    lexicon,
    prompts_digest,
    sample,
)
from recipeplan.experiments.outputs import System, outputs, outputs_job, plans, scores, write
from recipeplan.experiments.planning import classified_job, load_planner
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import WIKIBOOKS_CREDIT, data_card
from recipeplan.metrics.faults import Fault, find_faults
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.scoring import Row
from recipeplan.ratings.analysis import Ratings, majority, stage_labels, stored_ratings
from recipeplan.ratings.study import DEFAULT_ITEMS, KEY_SUFFIX, Study, pair_study, stage_study
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.files import append_rows, resume_rows, write_json
from recipeplan.settings import KEYS, RATINGS, ROOT
from recipeplan.store.jobs import Job

_RECIPE = Procedure.from_text(
    "Garlic Mushrooms", ["250 g mushrooms", "2 cloves garlic", "2 tbsp butter", "salt"]
)


def example_recipe(run: Run, title: str = "", ingredients: Sequence[str] = ()) -> Procedure:
    """With neither given, a short recipe, or for other stages the first validation procedure."""
    if not title and not ingredients:
        return _RECIPE if has_gold_labels(run) else sample(run, "validation")[0]
    recipe = Procedure.from_text(title, ingredients)
    recipe.check_prompt()
    return run.schema.parsed(recipe)


def example_plan(run: Run, recipe: Procedure, plan: Sequence[str] | None = None) -> list[int]:
    """The given stages' ids, or else the run's planner's."""
    if not plan:
        return load_planner(run)([recipe])[0]
    return run.schema.ids(plan.split(",") if isinstance(plan, str) else plan)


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


def version(run: Run, recipe: Procedure, output: Row, names: Lexicon | None = None) -> Version:
    """Of an output that may bring its ``plan``, ``stages``, ``truncated`` and own ``title``."""
    steps = output["instructions"]
    tagged = run.schema.named(output["stages"]) if "stages" in output else run.tagger.stages(steps)
    return Version(
        [step[:1].upper() + step[1:] for step in steps],
        tagged,
        run.schema.named(output.get("plan", ())),
        find_faults(recipe, steps, names or lexicon(run), run.schema),
        output.get("truncated", False),
        output.get("title", ""),
    )


def sample_versions(run: Run, system: System, first: int | None = None) -> list[Version]:
    given, names = plans(run, system), lexicon(run)
    each = zip(system.sample(run), outputs(run, system), scores(run, system), strict=True)
    return [
        version(run, recipe, {**output, "plan": given[recipe.id], "stages": row["stages"]}, names)
        for recipe, output, row in list(each)[:first]
    ]


# Each page's name, which must not tell a rater what is compared, and plan-aware decoding's rival.
RIVALS = {"pairs-1": "Beam", "pairs-2": "NeuroLogic", "pairs-3": liu.ORACLE}
STAGE_PAGE = "stages"


def first_rated(run: Run) -> int:
    """The sample's recipes from this one on are for the raters, and the book shows none of them."""
    size = len(sample(run, "test"))
    return size - max(1, min(DEFAULT_ITEMS, size // 2))


def studies(run: Run) -> dict[str, Study]:
    rows, start, seed = liu.table_4_systems(run), first_rated(run), run.settings.seed
    credit = f"Titles and ingredients: {data_card(run)['trained_on']}."
    found = {}
    for page, rival in RIVALS.items():
        systems = {
            name: [row["instructions"] for row in outputs(run, rows[name][0])[start:]]
            for name in (liu.PLAN_AWARE, rival)
        }
        found[page] = pair_study(sample(run, "test")[start:], systems, seed=seed, credit=credit)
    steps = [(row["id"], row["step"], row["text"]) for row in gold_instructions(run)]
    credit = f"Instructions: {WIKIBOOKS_CREDIT if has_gold_labels(run) else run.corpus_name}."
    return found | {STAGE_PAGE: stage_study(steps, run.schema, len(steps), seed, credit)}


def keep_key(study: Study) -> None:
    """Where `rate import` looks, for a page that is handed out without building the book."""
    KEYS.mkdir(parents=True, exist_ok=True)
    write_json(KEYS / f"{study.id}{KEY_SUFFIX}", study.key)


def ratings_folder(folder: str | Path) -> Path:
    """A relative one starts at the project's root, since JupyterLab works in chapters/."""
    return ROOT / Path(folder).expanduser() if folder else RATINGS


def answers(run: Run, folder: str | Path) -> dict[str, Ratings]:
    """The imported ratings of each page that has some. Those of other outputs never count."""
    path = ratings_folder(folder)
    found = {page: stored_ratings(path, study.id) for page, study in studies(run).items()}
    return {page: ratings for page, ratings in found.items() if ratings and ratings["answers"]}


def human_agreement(run: Run, ratings: Ratings) -> dict[str, list[bool]]:
    """Table 3 against the raters' majority, for each instruction that has one."""
    labels = {place: majority(given) for place, given in stage_labels(ratings).items()}
    rows = run.rows(classified_job(run), "gold.jsonl")
    cases = [(row, label) for row in rows if (label := labels.get((row["id"], row["step"])))]
    return {
        name: [run.schema.names[row[column]] == label for row, label in cases]
        for name, column in [("Stage classifier", "classifier"), ("Silver labels", "silver")]
    }
