"""The claims of Liu et al."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from recipeplan.experiments import cases, liu, studies, summaries
from recipeplan.experiments.labels import silver_plans
from recipeplan.experiments.outputs import outputs, scores
from recipeplan.experiments.run import Run
from recipeplan.experiments.scorecard.line import Finding, Line
from recipeplan.metrics.faults import KINDS
from recipeplan.metrics.plans import length_mismatch
from recipeplan.metrics.scoring import total
from recipeplan.printed import PRINTED
from recipeplan.ratings.analysis import compare
from recipeplan.ratings.importing import Ratings

_NO_RATERS: Finding = ("Awaits raters", None)
_NAMES = {"plan_match": "plan match", "bleu": "BLEU", "rouge_l": "ROUGE-L"}


def lines(run: Run, ratings: str | Path) -> Iterator[Line]:
    answers, paper = studies.answers(run, ratings), PRINTED["table_4"]
    claim = "The classifier changes what the generator writes, in most recipes"
    yield Line("Figure 1", "method", claim, None, *_steering(run))
    claim = "Verbs sort most instructions into the six named stages"
    yield Line("Table 1", "tagging", claim, None, *_named_stages(run))
    claim = "The planner learns patterns: its bigram match beats the best fixed plan's"
    yield Line("Table 2", "planner", claim, f"{PRINTED['table_2']['Bigram']}", *_planner(run))
    claim, limit = "Plan lengths mismatch no more than printed", PRINTED["plan_length_mismatch"]
    mismatch = length_mismatch(*summaries.held_out_plans(run))
    yield Line("Figure 2", "plan-lengths", claim, f"{limit}", f"{mismatch:.1f}", mismatch <= limit)
    claim, value = (
        "The classifier agrees with people as often as printed",
        PRINTED["table_3"]["Stage classifier"],
    )
    yield Line(
        "Table 3", "human-evaluation", claim, f"{value}", *_human_labels(run, answers, value)
    )
    for metric, name in _NAMES.items():
        claim = f"Plan-aware decoding beats every baseline on {name}, at p < 0.01"
        best = max(paper[rival][metric] for rival in liu.baselines(run))
        shown = f"{paper[liu.PLAN_AWARE][metric]} against {best}"
        yield Line("Table 4", "generation", claim, shown, *_beats_baselines(run, metric))
    others = max(row["coverage"] for name, row in paper.items() if name != "NeuroLogic")
    shown = f"{paper['NeuroLogic']['coverage']} against {others}"
    yield Line("Table 4", "generation", "NeuroLogic has the best coverage", shown, *_coverage(run))
    claim = "Raters put plan-aware decoding above beam search and NeuroLogic on both aspects"
    theirs, ours = PRINTED["table_5"]["Beam"]["quality"]
    yield Line(
        "Table 5", "human-evaluation", claim, f"Quality {ours} against {theirs}", *_rated(answers)
    )
    claim = "Plan-aware decoding has each of the three marked faults no more often than beam search"
    yield Line("Table 6", "case-studies", claim, None, *_faults(run))


def _steering(run: Run) -> Finding:
    sweep = liu.sweep(run)
    pairs = zip(outputs(run, sweep[0]), outputs(run, sweep[max(sweep)]), strict=True)
    changed = fmean(a["instructions"] != b["instructions"] for a, b in pairs)
    return f"{changed:.0%} at α = {max(sweep)}", changed > 0.5


def _named_stages(run: Run) -> Finding:
    stages = run.schema.named(s for plan in silver_plans(run, "test").values() for s in plan)
    named = fmean(stage != run.schema.fallback for stage in stages)
    return f"{named:.0%}", named > 0.5


def _planner(run: Run) -> Finding:
    predicted, references = summaries.held_out_plans(run)
    fixed = [summaries.fixed_plans(run)["Best fixed plan"]] * len(references)
    ours, theirs = (summaries.planner_scores(p, references)["Bigram"] for p in (predicted, fixed))
    if not (ours and theirs):
        return "No plan has a bigram", None
    return f"{ours.value:.1f} against {theirs.value:.1f}", ours.value > theirs.value


def _human_labels(run: Run, answers: dict[str, Ratings], printed: float) -> Finding:
    if studies.STAGE_PAGE not in answers:
        return _NO_RATERS
    accuracy, count = studies.human_accuracy(run, answers[studies.STAGE_PAGE])
    value = accuracy["Stage classifier"].value
    return (f"{value:.1f} on {count} labels", value >= printed) if count else _NO_RATERS


def _values(run: Run, metric: str) -> dict[str, float]:
    return {
        name: total([scores(run, system) for system in seeds], metric).value
        for name, seeds in liu.table_4_systems(run).items()
        if name != liu.REFERENCES
    }


def _beats_baselines(run: Run, metric: str) -> Finding:
    ours, values = liu.table_4_systems(run)[liu.PLAN_AWARE], _values(run, metric)
    tests = [summaries.compare(run, ours, theirs, metric) for theirs in liu.baselines(run).values()]
    best = max(values[name] for name in liu.baselines(run))
    holds = all(test.higher > test.lower and test.p_value < 0.01 for test in tests)
    return f"{values[liu.PLAN_AWARE]:.1f} against {best:.1f}", holds


def _coverage(run: Run) -> Finding:
    values = _values(run, "coverage")
    ours = values.pop("NeuroLogic")
    return f"{ours:.1f} against {max(values.values()):.1f}", ours > max(values.values())


def _rated(answers: dict[str, Ratings]) -> Finding:
    pages = [page for page, rival in studies.RIVALS.items() if rival != liu.ORACLE]
    if not all(page in answers for page in pages):
        return _NO_RATERS
    means = [
        [score.value for score in judged.scores.values()]
        for page in pages
        for judged in compare(answers[page]).values()
    ]
    return "Quality {:.2f} against {:.2f}".format(*means[1]), all(a > b for a, b in means)


def _faults(run: Run) -> Finding:
    ours, beam = (cases.fault_rates(run, cases.methods(run)[n]) for n in (liu.PLAN_AWARE, "Beam"))
    pairs = {kind: (ours[kind].value, beam[kind].value) for kind in KINDS[:3]}
    shown = "; ".join(f"{kind.lower()} {a:.0f}% against {b:.0f}%" for kind, (a, b) in pairs.items())
    return shown.capitalize(), all(a <= b for a, b in pairs.values())
