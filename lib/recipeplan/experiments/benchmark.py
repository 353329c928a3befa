"""The benchmark: each decoder's time and memory, beside the authors' way, as ratios in one run."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import psutil
import torch
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from recipeplan.decoding.core import padded, precise
from recipeplan.decoding.engines import CACHE
from recipeplan.decoding.layout import Place, layout_for
from recipeplan.decoding.loop import most_rows
from recipeplan.decoding.rules import equation_3
from recipeplan.experiments.host_time import host_microseconds
from recipeplan.metrics.plans import plan_match
from recipeplan.models.classifier import InstructionEncoder, StageClassifier
from recipeplan.models.generator import Completion, Generator
from recipeplan.models.loading import load_trained
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.runtime.devices import Placement, hardware, release_memory
from recipeplan.settings import Settings

# The baseline takes one recipe at a time, and these beams fill a GPU, so more would tell little.
_MOST_RECIPES = {"baseline": 4, "beam": 200, "plan_beam": 200}
_TAGGED_RECIPES = 64  # for the plan match; the tagger is slower than a GPU writes
_WARM_UP_TOKENS = 4
_SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Workload:
    """What every decoder is given."""

    weights: Mapping[str, Path]  # of the generator, the classifier and the adapter
    schema: Schema
    recipes: Sequence[Procedure]
    plans: Sequence[Sequence[int]]
    settings: Settings
    placement: Placement

    def head(self, recipes: int | None, tokens: int | None = None) -> "Workload":
        """Its first recipes, and if asked, another length cap."""
        settings = replace(self.settings, max_new_tokens=tokens or self.settings.max_new_tokens)
        return replace(
            self, recipes=self.recipes[:recipes], plans=self.plans[:recipes], settings=settings
        )


Decode = Callable[[Workload], list[Completion]]


class PeakMemory:
    """A CUDA card's own count. Elsewhere it is sampled: the process's, or Apple's GPU's."""

    def __init__(self, device: torch.device) -> None:
        self.bytes, self._device, self._done = 0, device, threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "PeakMemory":
        if self._device.type == "cuda":
            torch.cuda.init()
            torch.cuda.reset_peak_memory_stats(self._device)
        else:
            self._watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._device.type == "cuda":
            self.bytes = torch.cuda.max_memory_allocated(self._device)
        else:
            self._done.set()
            self._watcher.join()

    def _watch(self) -> None:
        process, is_apple = psutil.Process(), self._device.type == "mps"
        while not self.bytes or not self._done.wait(_SAMPLE_SECONDS):
            held = torch.mps.driver_allocated_memory() if is_apple else process.memory_info().rss
            self.bytes = max(1, self.bytes, held)


class Baseline:
    """The authors' way: one recipe at a time, with both models run on every candidate."""

    def __init__(self, workload: Workload) -> None:
        weights, placement = workload.weights, workload.placement
        self.generator, pieces = load_trained(AutoModelForCausalLM, weights["generator"], placement)
        kind, stages = AutoModelForSequenceClassification, len(workload.schema.names)
        self.classifier, words = load_trained(
            kind, weights["classifier"], placement, num_labels=stages
        )
        self.layout, self.encode = layout_for(pieces), InstructionEncoder(words)
        self.alpha, self.candidates = workload.settings.alpha, workload.settings.candidates

    def __call__(self, workload: Workload) -> list[Completion]:
        limit = workload.settings.max_new_tokens
        prompts = (self.layout.prompt(one.title, one.ingredients) for one in workload.recipes)
        written = map(partial(self._decode, limit=limit), prompts, workload.plans)
        return [
            Completion(position, self.layout.steps(tokens), len(tokens) == limit, tokens)
            for position, tokens in enumerate(written)
        ]

    @torch.inference_mode()
    def _decode(self, prompt: list[int], plan: Sequence[int], limit: int) -> list[int]:
        ids = torch.tensor([prompt], device=self.generator.device)
        output = self.generator(ids, use_cache=True, logits_to_keep=1)
        cache, logits, written = output[CACHE], output.logits[0, -1], list[int]()
        while len(written) < limit:
            log_probs, tokens = logits.float().log_softmax(-1).topk(self.candidates)
            cache.batch_repeat_interleave(self.candidates)
            output = self.generator(tokens[:, None], use_cache=True, **{CACHE: cache})
            place = self.layout.place(written)
            fits = self._fits(place, place.stage(plan), tokens.tolist()) if place else 0
            best = equation_3(precise(log_probs), fits, self.alpha).argmax()
            if int(tokens[best]) in self.layout.stop_ids:
                break
            written.append(int(tokens[best]))
            cache.batch_select_indices(best[None])
            logits = output.logits[best, -1]
        return written

    def _fits(self, place: Place, stage: int, tokens: list[int]) -> Any:
        texts = [self.layout.text([*place.tokens, token]) for token in tokens]
        pad = self.classifier.config.pad_token_id
        ids = padded(self.encode(texts), pad).to(self.classifier.device)
        logits = self.classifier(input_ids=ids, attention_mask=ids != pad).logits
        return precise(logits.float().log_softmax(-1)[:, stage])


def ours(workload: Workload, method: str, role: str = "generator") -> Decode:
    """The classifier is loaded by the warm-up, if the method asks for it."""
    schema, placement = workload.schema, workload.placement
    generator = Generator.load(workload.weights[role], placement)
    guide = cache(partial(StageClassifier.load, workload.weights["classifier"], schema, placement))

    def decode(given: Workload) -> list[Completion]:
        s = given.settings
        options = {"guide": guide, "schema": schema, "batch_size": s.decode_batch_size}
        decoding = s.decoding(method, no_repeat=0)
        return generator.write_all(given.recipes, given.plans, decoding, **options)

    return decode


DECODERS: dict[str, Callable[[Workload], Decode]] = {  # each loads its models
    "baseline": Baseline,
    "ours": partial(ours, method="plan-aware"),
    "adapter": partial(ours, method="greedy", role="adapter"),
    "greedy": partial(ours, method="greedy"),
    "beam": partial(ours, method="beam"),
    "plan_beam": partial(ours, method="plan-beam"),
    "neurologic": partial(ours, method="neurologic"),
}


class Measurement(NamedTuple):
    outputs: list[Completion]
    seconds: float  # after loading and a warm-up
    peak_bytes: int


def measure(name: str, workload: Workload) -> Measurement:
    """Only a CUDA card counts each peak afresh. Elsewhere a decoder gets a process of its own."""
    if workload.placement.torch_device().type == "cuda":
        release_memory()
        return _measure_here(name, workload)
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    context.set_forkserver_preload([__name__, "peft"])  # the libraries are imported once
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_measure_here, name, workload).result()


def _measure_here(name: str, workload: Workload) -> Measurement:
    decode = DECODERS[name](workload)
    decode(workload.head(2, _WARM_UP_TOKENS))  # a device loads its kernels at their first use
    with PeakMemory(workload.placement.torch_device()) as peak:
        started = time.perf_counter()
        outputs = decode(workload.head(_MOST_RECIPES.get(name)))
        seconds = time.perf_counter() - started  # it returns lists, so a GPU has finished
    return Measurement(outputs, seconds, peak.bytes)


def run_benchmark(
    workload: Workload,
    texts: Sequence[Sequence[str]],
    recipes: int | None = None,
    tokens: int | None = None,
) -> dict[str, Any]:
    """Unless told how many, a GPU decodes all the recipes in full, and a CPU the start of a few.

    ``texts`` are the steps of as many real recipes as a GPU takes at once, for the host's time.
    """
    s, device = workload.settings, workload.placement.torch_device()
    host = host_microseconds(workload.recipes, workload.plans, texts, s, workload.schema)
    if device.type == "cpu":
        recipes, tokens = recipes or s.bench_recipes, tokens or s.bench_tokens
    workload = workload.head(recipes, tokens)
    progress = tqdm(DECODERS, "Timing", unit="decoder", disable=None, leave=False)
    found = {name: measure(name, workload) for name in progress}
    rows = {name: _row(measured, workload) for name, measured in found.items()}
    speed = {name: row["tokens_per_second"] for name, row in rows.items()}
    expected = found["baseline"].outputs
    return {
        "speedup": speed["ours"] / speed["baseline"],
        "identical": found["ours"].outputs[: len(expected)] == expected,
        "adapter_speedup": speed["adapter"] / speed["baseline"],
        "host_microseconds": host,
        "recipes": len(workload.recipes),
        "max_new_tokens": workload.settings.max_new_tokens,
        "alpha": s.alpha,
        "batch_size": s.decode_batch_size or most_rows(device),
        "device": hardware(device),
        "dtype": workload.placement.dtype_name(),
        "decoders": rows,
    }


def _row(found: Measurement, workload: Workload) -> dict[str, float]:
    steps = [one.instructions for one in found.outputs[:_TAGGED_RECIPES]]
    tagged = map(workload.schema.ids, Tagger(workload.schema).plans(steps))
    written = sum(len(one.tokens) + (not one.truncated) for one in found.outputs)  # with the stop
    return {
        "recipes": len(found.outputs),
        "tokens": written,
        "seconds": found.seconds,
        "tokens_per_second": written / found.seconds,
        "peak_megabytes": found.peak_bytes / 1e6,
        "plan_match": fmean(map(plan_match, tagged, workload.plans)),
    }
