"""Runs the small profile on wet-lab protocols, and writes the scores that the book shows.

    python examples/wet_lab_run.py protocols.jsonl

`wet_lab_corpus.py` makes that file. If it is stopped, run it again and it goes on.
"""

import argparse
import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from recipeplan.experiments import data, liu, outputs, planning
from recipeplan.experiments.data import silver_plans
from recipeplan.experiments.planning import classified_job
from recipeplan.experiments.results import Results
from recipeplan.experiments.run import Run
from recipeplan.metrics.plans import exact_match, ngram_f1
from recipeplan.metrics.scoring import METRICS
from recipeplan.metrics.statistics import bootstrap, mean_difference, mean_score
from recipeplan.recipes.tagger import Tagger
from recipeplan.runtime.files import checksum, read_rows, write_json

HERE = Path(__file__).parent
FORMAT = 1
# Half the classifier's examples, the alpha that was chosen for cooking, and a small sample.
OVERRIDES = "cuts_per_instruction=1 classifier.batch_size=32 alpha=0.5 language_model_recipes=20"
SCORED = ("plan_match", "bleu", "rouge_l", "coverage")


def percent(protocols: list[list[bool]]) -> dict[str, Any]:
    """Of all steps. Whole protocols are resampled, since their steps are alike."""
    return asdict(
        bootstrap(len(protocols), lambda some: 100 * fmean(x for n in some for x in protocols[n]))
    )


def tagging(tagger: Tagger, protocols: list[dict[str, Any]]) -> dict[str, Any]:
    """On the file's own steps, to which its labelled actions belong."""
    fallback, unlabelled, agreed = [], [], []
    for protocol in protocols:
        tags = list(tagger.tags(protocol["tasks"]))
        actions = tagger.sentences(", ".join(own) for own in protocol["actions"])
        labelled = [{form for word in own for form in (word.text, word.lemma)} for own in actions]
        fallback.append([tag.stage == tagger.schema.fallback for tag in tags])
        unlabelled.append([not own for own in labelled])
        pairs = zip(tags, labelled, strict=True)
        agreed.append([tag.verb.split()[0] in own for tag, own in pairs if tag.verb])
    return {
        "protocols": len(protocols),
        "steps": sum(map(len, fallback)),
        "fallback": percent(fallback),
        "no_action": percent(unlabelled),
        "agreed": percent(agreed),
    }


def planner(run: Run) -> dict[str, Any]:
    results = Results.of(run)
    predicted, references = results.plans("test")
    fixed = results.json("reference_plans", "fixed.json")[planning.BEST_FIXED]
    rivals = {"planner": predicted, "fixed": [fixed] * len(references)}
    f1 = {name: list(map(ngram_f1, plans, references)) for name, plans in rivals.items()}
    return {
        "protocols": len(references),
        "ngram_f1": [asdict(mean_score(values)) for values in f1.values()],
        "exact_match": [exact_match(plans, references) for plans in rivals.values()],
        "difference": asdict(mean_difference(*f1.values())),
    }


def classifier(run: Run) -> dict[str, Any]:
    skipped, training = data.left_out(run, "test"), silver_plans(run, "train").values()
    rows = [r for r in run.rows(classified_job(run), "prefixes.jsonl") if r["id"] not in skipped]
    ((commonest, _),) = Counter(stage for plan in training for stage in plan).most_common(1)
    pairs = [list(zip(row["silver"], row["classifier"], strict=True)) for row in rows]
    return {
        "steps": sum(map(len, pairs)),
        "accuracy": percent([[silver == ours for silver, ours in own] for own in pairs]),
        "commonest": percent([[silver == commonest for silver, _ in own] for own in pairs]),
    }


def decoding(run: Run) -> dict[str, Any]:
    systems = liu.table_4_systems(run, zero_shot=True)
    scores, rows = {}, {}
    for name in (liu.PLAN_AWARE, "Beam", liu.COPIED, liu.REFERENCES):
        (system,) = systems[name]
        scores[name], written = [outputs.scores(run, system)], outputs.outputs(run, system)
        rows[name] = {metric: asdict(METRICS[metric].total(scores[name])) for metric in SCORED}
        rows[name]["steps"] = fmean(len(row["instructions"]) for row in written)
        plans = outputs.plans(run, system)
        pairs = (zip(row["stages"], plans[row["id"]], strict=False) for row in scores[name][0])
        rows[name]["as_planned"] = percent([[a == b for a, b in own] for own in pairs])
        rows[name]["truncated"] = sum(row["truncated"] for row in written)
    rivals = scores[liu.PLAN_AWARE], scores["Beam"]
    return {
        "protocols": len(written),
        "model": run.settings.language_model.base,
        "tokens": run.settings.language_model_tokens,
        "planned_steps": fmean(len(plans[row["id"]]) for row in written),
        "rows": rows,
        "difference": {metric: asdict(METRICS[metric].difference(*rivals)) for metric in SCORED},
    }


def summary(run: Run) -> dict[str, Any]:
    splits = data.corpus(run)
    held_out = {id_ for s in data.HELD_OUT for id_ in {*splits[s]["id"]} - data.left_out(run, s)}
    protocols, training = read_rows(Path(run.settings.data)), set(splits["train"]["id"])
    return {
        "counts": run.json(data.corpus_job(run), "counts.json"),
        "splits": {name: len(split) for name, split in splits.items()},
        "steps": sum(len(steps) for split in splits.values() for steps in split["instructions"]),
        "steps_kept": sum(
            len(steps) for name in splits for steps in data.liu_split(run, name)["instructions"]
        ),
        "classifier": classifier(run),
        "planner": planner(run),
        "decoding": decoding(run),
        "tagging": {
            name: tagging(run.tagger, [one for one in protocols if one["id"] in ids])
            for name, ids in [("Training", training), ("Held out", held_out)]
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--set", default="", help="more settings, as in make's SET")
    parser.add_argument("--runs", default="", help="the run store (default: runs/)")
    parser.add_argument("--out", type=Path, default=HERE / "wet-lab-scores.json")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("recipeplan").setLevel(logging.INFO)
    overrides, schema = f"{OVERRIDES} {options.set}".strip(), str(HERE / "wet-lab.toml")
    run = Run.open("small", str(options.corpus), overrides, False, options.runs, schema=schema)
    origin = {"corpus": checksum(options.corpus), "schema": run.schema.checksum}
    scores = summary(replace(run, long_training=True))
    write_json(options.out, {"format": FORMAT, **origin, "overrides": overrides, **scores})


if __name__ == "__main__":
    main()
