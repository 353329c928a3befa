"""The book's human studies, made from a run's outputs, and what raters have answered."""

from pathlib import Path

from recipeplan.experiments import liu
from recipeplan.experiments.classifying import classified_job
from recipeplan.experiments.data import corpus_name, sample
from recipeplan.experiments.labels import gold_instructions, has_gold_labels
from recipeplan.experiments.outputs import outputs
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import WIKIBOOKS_CREDIT, data_card
from recipeplan.locations import KEYS, RATINGS, ROOT
from recipeplan.ratings.analysis import majority, stage_labels
from recipeplan.ratings.importing import Ratings, stored_ratings
from recipeplan.ratings.study import DEFAULT_ITEMS, KEY_SUFFIX, Study, pair_study, stage_study
from recipeplan.runtime.files import write_json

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
    credit = f"Instructions: {WIKIBOOKS_CREDIT if has_gold_labels(run) else corpus_name(run)}."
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
