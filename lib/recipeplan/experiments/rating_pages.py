"""Liu et al.'s human study on some results: its pages, the ratings that count, and the claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from recipeplan.corpora import wikibooks
from recipeplan.experiments.claims import REPORTED
from recipeplan.experiments.run import credit
from recipeplan.metrics.statistics import LEVEL, Claim, Contrast, mean_difference
from recipeplan.ratings import analysis
from recipeplan.ratings.study import (
    BY_MODEL,
    Ratings,
    Study,
    pair_study,
    read_study,
    stage_study,
    words_digest,
)
from recipeplan.runtime.files import user_path
from recipeplan.settings import RATINGS, ROOT
from recipeplan.store.results import ORACLE, PLAN_AWARE, Results

# Each page's name, which must not tell a rater what is compared, and plan-aware decoding's rival.
RIVALS = {"pairs-1": "Beam", "pairs-2": "NeuroLogic", "pairs-3": ORACLE}
STAGE_PAGE = "stages"
CLAIMED = {"Beam": "beam search", "NeuroLogic": "NeuroLogic"}  # the rivals that the claim names
RATERS, RATED_PAIRS, RATED_STEPS = 3, 100, 300  # the paper's, in its sections 4.2, 4.3.2 and A.4


def first_rated(results: Results) -> int:
    """`results.recipes()` from this one on are for the raters, and the book shows none of them."""
    return len(results.rows("recipes")) // 2


def pair_pages(results: Results) -> dict[str, Study]:
    """A page for each rival whose outputs the results hold."""
    if not (results.has("recipes") and (ours := _steps(results, PLAN_AWARE))):
        return {}
    recipes, pages = results.recipes()[first_rated(results) :], {}
    source = f"Titles and ingredients: {credit(results.about['corpus']['name'])}."
    for page, rival in RIVALS.items():
        if theirs := _steps(results, rival):
            sides = {PLAN_AWARE: ours, rival: theirs}
            systems = {row: [steps[r.id] for r in recipes] for row, steps in sides.items()}
            pages[page] = pair_study(recipes, systems, RATED_PAIRS, results.settings.seed, source)
    return pages


def stage_page(results: Results, data: str = "", runs: str | Path = "") -> Study:
    """Its steps are a person's, so it needs the corpus. That is fetched, or named by ``data``."""
    from recipeplan.experiments import data as corpora

    run = corpora.with_corpus(results, data, runs)
    steps = [(row["id"], row["step"], row["text"]) for row in corpora.gold_instructions(run)]
    is_labelled = corpora.has_gold_labels(run)
    is_cookbook = is_labelled and corpora.stage_labels_file(run) == corpora.STAGE_LABELS
    source = f"Instructions: {credit(wikibooks.NAME if is_cookbook else run.corpus_name)}."
    study = stage_study(steps, run.schema, len(steps), run.settings.seed, source)
    # Two corpora of a user's may number their recipes alike, so ids cannot tell them apart.
    corpus = {} if is_labelled else {"corpus": results.about["corpus"]["sha256"]}
    return replace(study, key=study.key | corpus)


def write_pages(
    results: Results, pages: Path, keys: Path, data: str = "", runs: str | Path = ""
) -> None:
    studies = pair_pages(results)
    if data and results.has("classified"):
        studies[STAGE_PAGE] = stage_page(results, data, runs)
    for name, study in studies.items():
        study.write(pages / f"{name}.html", study.key_in(keys))


def _steps(results: Results, row: str) -> dict[str, list[str]]:
    is_held = row in results.table() and results.has(f"outputs/{results.table()[row][0]}")
    return {one["id"]: one["instructions"] for one in results.outputs(row)} if is_held else {}


def _of_pairs(results: Results, studies: Sequence[Ratings], rival: str) -> Ratings | None:
    """The first study of these very texts, whatever it calls them, with plan-aware's first."""
    sides = [_steps(results, row) for row in (PLAN_AWARE, rival)] if studies else []
    for ratings in studies:
        ids = [item["recipe"] for item in ratings["items"].values()]
        if "texts" in ratings and all(steps.keys() >= set(ids) for steps in sides):
            texts = [words_digest([steps[id_] for id_ in ids]) for steps in sides]
            for order in (1, -1):
                if ratings["texts"][::order] == texts:
                    return ratings | {"systems": ratings["systems"][::order]}
    return None


def _is_of_steps(results: Results, ratings: Ratings) -> bool:
    if ratings.get("stages") != list(results.schema.names) or not results.has("classified"):
        return False
    asked = {(item["recipe"], item["step"]) for item in ratings["items"].values()}
    ours = {(row["id"], row["step"]) for row in results.rows("classified", "gold.jsonl")}
    return asked == ours and ratings.get("corpus") in (None, results.about["corpus"]["sha256"])


def judged_pairs(results: Results, rival: str) -> Ratings | None:
    """A model judge's ratings of plan-aware decoding and a rival, which the results hold."""
    studies = map(read_study, results.label_files("study-*.json"))
    return _of_pairs(results, [one for one in studies if one["answers"]], rival)


@dataclass(frozen=True)
class People:
    """The imported ratings that are about some results."""

    pairs: dict[str, Ratings]  # by rival
    stages: Ratings | None
    skipped: list[str]  # the other studies, each with the reason


def people(results: Results, ratings: str | Path = "") -> People:
    """A relative folder starts at the checkout. Of two studies of one text, the fuller counts."""

    def progress(one: Ratings) -> tuple[int, int]:
        return analysis.complete_items(one, RATERS), sum(map(len, one["answers"].values()))

    def reason(one: Ratings) -> str:
        if one["study"].endswith(BY_MODEL):
            return "a model judge's"
        rivals = (_of_pairs(results, [one], rival) for rival in RIVALS.values())
        is_ours = any(rivals) or _is_of_steps(results, one)
        return "another has more answers" if is_ours else "of other texts"

    folder = ROOT / user_path(ratings) if ratings else RATINGS
    stored = [one for one in analysis.stored_ratings(folder).values() if one["answers"]]
    studies = [one for one in stored if not one["study"].endswith(BY_MODEL)]
    studies.sort(key=progress, reverse=True)
    pairs = {r: found for r in RIVALS.values() if (found := _of_pairs(results, studies, r))}
    stages = next((one for one in studies if _is_of_steps(results, one)), None)
    used = {one["study"] for one in (*pairs.values(), stages) if one}
    skipped = [f"{one['study']} ({reason(one)})" for one in stored if one["study"] not in used]
    if ratings and not folder.is_dir():
        skipped.append(f"{ratings} (there is no such folder)")
    return People(pairs, stages, skipped)


def counts(ratings: Ratings | None) -> str:
    if not ratings:
        return "no raters"
    raters, items = len(ratings["answers"]), len(set().union(*ratings["answers"].values()))
    text = f"{raters} rater{'s' * (raters != 1)}, {items} item{'s' * (items != 1)}"
    complete = analysis.complete_items(ratings, RATERS)
    return f"{text}, {complete} complete" if raters >= RATERS and complete < items else text


def table_5(ratings: Ratings) -> dict[str, analysis.Judged]:
    """By aspect. Each difference is corrected as one of the claim's comparisons."""
    found = analysis.compare(ratings)
    tests = len(CLAIMED) * len(found)
    return {
        aspect: replace(one, difference=one.difference and one.difference.among(tests))
        for aspect, one in found.items()
    }


def table_3(results: Results, ratings: Ratings) -> dict[str, list[bool]]:
    """Whether each labeller agrees with the raters' majority, for each step that has one."""
    labels = {at: analysis.majority(given) for at, given in analysis.stage_labels(ratings).items()}
    rows = results.rows("classified", "gold.jsonl")
    cases = [(row, label) for row in rows if (label := labels.get((row["id"], row["step"])))]
    return {
        name: [results.schema.names[row[column]] == label for row, label in cases]
        for name, column in [("Stage classifier", "classifier"), ("Silver labels", "silver")]
    }


def _shortfall(studies: Mapping[str, Ratings | None], items: int) -> str:
    """Why those studies can give no verdict. It is empty if they can."""
    if not any(studies.values()):
        return "Awaits raters"
    if all(one and analysis.complete_items(one, RATERS) >= items for one in studies.values()):
        return ""
    so_far = "; ".join(f"{name}: {counts(one)}" for name, one in studies.items())
    return f"Needs {RATERS} raters for each of {items} items ({so_far})"


def liu_on_raters(results: Results, ratings: str | Path = "") -> Claim:
    text = "People rate its recipes above beam search's and NeuroLogic's, on fluency and quality"
    pairs, found = people(results, ratings).pairs, []
    if lacks := _shortfall({rival: pairs.get(rival) for rival in CLAIMED}, RATED_PAIRS):
        return Claim(text, "4.3.3", lacks=lacks)
    for rival in CLAIMED:
        for aspect, one in table_5(pairs[rival]).items():
            name = f"{aspect.title()}, {PLAN_AWARE} minus {rival} ({counts(pairs[rival])})"
            theirs, ours = REPORTED["table_5"][rival][aspect]
            found.append(Contrast(name, one.difference, decimals=2, reported=ours - theirs))
    return Claim(text, "4.3.3", found)


def liu_on_classifier(results: Results, ratings: str | Path = "") -> Claim:
    """It is not corrected, since it is one of a family of claims."""
    paper, labelled = REPORTED["table_3"]["Stage classifier"], people(results, ratings).stages
    text = f"The classifier agrees with people on {paper}% of steps"
    if (lacks := _shortfall({"so far": labelled}, RATED_STEPS)) or not labelled:
        return Claim(text, "4.2", lacks=lacks)
    ours = [100.0 * agrees for agrees in table_3(results, labelled)["Stage classifier"]]
    name = f"Ours, minus the reported figure ({counts(labelled)})"
    return Claim(text, "4.2", [Contrast(name, mean_difference(ours, [paper] * len(ours)))])


def people_finding(results: Results, ratings: str | Path = "") -> str:
    found, claim = people(results, ratings), liu_on_raters(results, ratings)
    if claim.comparisons:
        text = " ".join(_lead("People", rival, found.pairs[rival]) for rival in CLAIMED)
    elif found.pairs:
        text = "People have rated some of these recipes, but too few for a verdict."
    else:
        text = "No person has rated these recipes."
    return f"{text} Skipped ratings: {', '.join(found.skipped)}." if found.skipped else text


def judge_finding(results: Results) -> str:
    judged = {rival: judged_pairs(results, rival) for rival in CLAIMED}
    leads = (_lead("A model judge", rival, one) for rival, one in judged.items() if one)
    return " ".join(leads) or "No model has judged these recipes."


def _lead(who: str, rival: str, ratings: Ratings) -> str:
    places = []
    for aspect, one in table_5(ratings).items():
        if (gap := one.difference) and gap.p_value < LEVEL:
            places.append(f"{'higher' if gap.value > 0 else 'lower'} on {aspect}")
        else:
            places.append(f"not clearly different on {aspect}")
    rated = f"{who} rated plan-aware recipes against {CLAIMED[rival]}'s ({counts(ratings)})"
    return f"{rated}, and found them {' and '.join(places)}."
