"""A whole benchmark: every decoder on the same recipes, and the ratios between them."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import Any

from tqdm import tqdm

from recipeplan.benchmark.decoders import DECODERS, Workload
from recipeplan.benchmark.loop_overhead import measure_loop
from recipeplan.benchmark.measuring import Measurement, measure
from recipeplan.decoding.loop import most_rows
from recipeplan.metrics.plans import plan_match
from recipeplan.runtime.provenance import hardware
from recipeplan.tagging.tagger import Tagger


def run_benchmark(
    workload: Workload, count: int, names: Iterable[str] = DECODERS
) -> dict[str, Any]:
    """Some decoders on the first ``count`` recipes. If there are more, ours decodes all too."""
    head = replace(workload, recipes=workload.recipes[:count], plans=workload.plans[:count])
    trials = {name: (DECODERS[name], head) for name in names}
    if len(workload.recipes) > count:  # with the batch size held, so that memory can be compared
        trials["ours_scaled"] = (
            DECODERS["ours"],
            replace(workload, batch_size=min(count, workload.batch_size or count)),
        )
    progress = tqdm(trials.items(), "Timing", unit="decoder", disable=None, leave=False)
    found = {name: measure(*trial) for name, trial in progress}
    rows = {name: _row(found[name], given) for name, (_, given) in trials.items()}
    speed = {name: row["tokens_per_second"] for name, row in rows.items()}
    device = workload.placement.torch_device()
    ratios: dict[str, Any] = {}
    if "baseline" in found:
        ratios["speedup"] = speed["ours"] / speed["baseline"]
        ratios["identical"] = found["ours"].outputs == found["baseline"].outputs
    if "fast_guide" in found:
        ratios["fast_overhead"] = speed["transformers_greedy"] / speed["fast_guide"]
        ratios["guidance_overhead"] = speed["greedy"] / speed["fast_guide"]
        loop = measure_loop(workload.decoding, workload.placement)
        ratios["loop_overhead"] = (
            loop["plan_aware_microseconds"] / loop["transformers_greedy_microseconds"]
        )
        ratios["loop"] = loop
    return {
        **ratios,
        "recipes": len(head.recipes),
        "max_new_tokens": workload.decoding.max_new_tokens,
        "alpha": workload.decoding.alpha,
        "batch_size": workload.batch_size or most_rows(device),
        "device": hardware(device),
        "dtype": str(workload.placement.torch_dtype()).removeprefix("torch."),
        "decoders": rows,
    }


def _row(found: Measurement, workload: Workload) -> dict[str, float]:
    cap = workload.decoding.max_new_tokens
    tagged = Tagger(workload.schema).plans([one.instructions for one in found.outputs])
    written = sum(min(len(one.tokens) + 1, cap) for one in found.outputs)  # a stop token counts
    return {
        "recipes": len(workload.recipes),
        "tokens": written,
        "seconds": found.seconds,
        "tokens_per_second": written / found.seconds,
        "peak_megabytes": found.peak_bytes / 1e6,
        "plan_match": fmean(map(plan_match, map(workload.schema.ids, tagged), workload.plans)),
    }
