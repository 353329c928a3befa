"""A whole benchmark: every contender on the same recipes, and the ratios between them."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import Any

from tqdm import tqdm

from recipeplan.benchmark.contenders import CONTENDERS, Race
from recipeplan.benchmark.measuring import Measurement, measure
from recipeplan.metrics.plans import plan_match
from recipeplan.provenance import hardware
from recipeplan.tagging.tagger import Tagger


def run_race(race: Race, count: int, names: Iterable[str] = CONTENDERS) -> dict[str, Any]:
    """Some contenders on the first ``count`` recipes. If there are more, ours decodes all too."""
    head = replace(race, recipes=race.recipes[:count], plans=race.plans[:count])
    heats = {name: (CONTENDERS[name], head) for name in names}
    if len(race.recipes) > count:  # with the batch size held, so that memory can be compared
        heats["ours_scaled"] = (
            CONTENDERS["ours"],
            replace(race, batch_size=min(count, race.batch_size)),
        )
    progress = tqdm(heats.items(), "Timing", unit="decoder", disable=None, leave=False)
    found = {name: measure(*heat) for name, heat in progress}
    rows = {name: _row(found[name], given) for name, (_, given) in heats.items()}
    speed = {name: row["tokens_per_second"] for name, row in rows.items()}
    ratios: dict[str, Any] = {}
    if "baseline" in found:
        ratios["speedup"] = speed["ours"] / speed["baseline"]
        ratios["identical"] = found["ours"].outputs == found["baseline"].outputs
    if "fast_guide" in found:
        ratios["fast_overhead"] = speed["transformers_greedy"] / speed["fast_guide"]
    return {
        **ratios,
        "recipes": len(head.recipes),
        "max_new_tokens": race.decoding.max_new_tokens,
        "alpha": race.decoding.alpha,
        "batch_size": race.batch_size,
        "device": hardware(),
        "decoders": rows,
    }


def _row(found: Measurement, race: Race) -> dict[str, float]:
    cap = race.decoding.max_new_tokens
    tagged = Tagger(race.schema).plans([one.instructions for one in found.outputs])
    written = sum(min(len(one.tokens) + 1, cap) for one in found.outputs)  # a stop token counts
    return {
        "recipes": len(race.recipes),
        "tokens": written,
        "seconds": found.seconds,
        "tokens_per_second": written / found.seconds,
        "peak_megabytes": found.peak_bytes / 1e6,
        "plan_match": fmean(map(plan_match, map(race.schema.ids, tagged), race.plans)),
    }
