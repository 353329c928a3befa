"""The benchmark: each decoder's time and memory, beside the authors' way, as ratios in one run."""

import math
import multiprocessing
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import psutil
import torch
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from recipeplan.decoding.core import padded, precise
from recipeplan.decoding.engines import CACHE
from recipeplan.decoding.layout import Layout, Place
from recipeplan.decoding.loop import most_rows
from recipeplan.decoding.rules import Guide, equation_3
from recipeplan.experiments import random_models, training
from recipeplan.experiments.data import decodable, liu_split
from recipeplan.experiments.run import Run
from recipeplan.metrics.plans import plan_match
from recipeplan.models.classifier import FastGuide, InstructionEncoder, StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.models.layouts import layout_for
from recipeplan.models.loading import load_trained
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.recipes.words import Separator
from recipeplan.runtime.devices import FLOAT32, Placement, hardware
from recipeplan.settings import RELEASED_ALPHA, Decoding

_SAMPLE_SECONDS = 0.02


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


@dataclass
class Reference:
    """One recipe at a time. The generator and the classifier run on every candidate."""

    generator: Any
    layout: Layout
    classifier: Any
    encode: InstructionEncoder
    alpha: float
    candidates: int

    @torch.inference_mode()
    def decode(self, prompt: list[int], plan: Sequence[int], limit: int) -> list[int]:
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


class Decoded(NamedTuple):
    tokens: list[int]
    instructions: list[str]


Work = Callable[[], list[Decoded]]


@dataclass(frozen=True)
class Workload:
    """What every decoder is given."""

    generator: Path
    classifier: Path
    fast_guide: Path | None  # a run that trains nothing has none
    schema: Schema
    recipes: list[Procedure]
    plans: list[list[int]]
    decoding: Decoding
    batch_size: int | None
    placement: Placement = FLOAT32

    @classmethod
    def of(cls, run: Run, placement: Placement) -> "Workload":
        """A run's models on its first held-out recipes, each with its reference plan."""
        s = run.settings
        held_out = (decodable(liu_split(run, split)) for split in ("test", "validation"))
        recipes = list(islice(chain.from_iterable(held_out), s.bench_recipes))
        tagged = run.tagger.plans([recipe.instructions for recipe in recipes])
        alpha = RELEASED_ALPHA if s.alpha is None else s.alpha
        return cls(
            run.folder(training.generator_job(run)),
            run.folder(training.classifier_job(run)),
            None if s.checkpoints else run.folder(training.fast_guide_job(run)),
            run.schema,
            recipes,
            list(map(run.schema.ids, tagged)),
            s.decoding("plan-aware", max_new_tokens=s.bench_tokens, alpha=alpha, no_repeat=0),
            s.decode_batch_size,
            placement,
        )


def baseline(workload: Workload) -> Work:
    generator, tokenizer = load_trained(
        AutoModelForCausalLM, workload.generator, workload.placement
    )
    classifier, words = load_trained(
        AutoModelForSequenceClassification,
        workload.classifier,
        workload.placement,
        num_labels=len(workload.schema.names),
    )
    layout, decoding = layout_for(tokenizer), workload.decoding
    plain = Reference(
        generator, layout, classifier, InstructionEncoder(words), decoding.alpha, decoding.width
    )

    def one(recipe: Procedure, plan: list[int]) -> Decoded:
        prompt = layout.prompt(recipe.title, recipe.ingredients)
        tokens = plain.decode(prompt, plan, decoding.max_new_tokens)
        return Decoded(tokens, layout.steps(tokens))

    return lambda: list(map(one, workload.recipes, workload.plans))


def ours(workload: Workload, method: str = "plan-aware", fast: bool = False) -> Work:
    guide = Guide()
    if method == "plan-aware":
        load = partial(StageClassifier.load, schema=workload.schema, placement=workload.placement)
        guide = classifier = load(workload.classifier)
        if fast and workload.fast_guide:
            guide = FastGuide(classifier, load(workload.fast_guide))
    generator = Generator.load(workload.generator, workload.placement)
    decoding = replace(workload.decoding, method=method)
    options = {"guide": lambda: guide, "schema": workload.schema, "batch_size": workload.batch_size}

    def work() -> list[Decoded]:
        written = generator.write_all(workload.recipes, workload.plans, decoding, **options)
        return [Decoded(list(one.tokens), one.instructions) for one in written]

    return work


def transformers_greedy(workload: Workload) -> Work:
    model, tokenizer = load_trained(AutoModelForCausalLM, workload.generator, workload.placement)
    cap, size = workload.decoding.max_new_tokens, workload.batch_size or most_rows(model.device)
    return partial(library_greedy, model, layout_for(tokenizer), workload.recipes, cap, size)


@torch.inference_mode()
def library_greedy(
    model: Any, layout: Layout, recipes: list[Procedure], cap: int, batch_size: int
) -> list[Decoded]:
    """transformers' own loop, with prompts of like length together."""
    prompts, stops = [layout.prompt(r.title, r.ingredients) for r in recipes], layout.stop_ids
    waiting = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    written, pad = {}, min(stops)
    while waiting:
        chosen, waiting = waiting[:batch_size], waiting[batch_size:]
        ids = padded([prompts[index][::-1] for index in chosen], pad).flip(1).to(model.device)
        output = model.generate(
            ids,
            attention_mask=(ids != pad).long(),
            do_sample=False,
            max_new_tokens=cap,
            eos_token_id=list(stops),
            pad_token_id=pad,
        )
        for index, row in zip(chosen, output[:, ids.shape[1] :].tolist(), strict=True):
            written[index] = list(takewhile(lambda token: token not in stops, row))
    return [Decoded(tokens, layout.steps(tokens)) for _, tokens in sorted(written.items())]


DECODERS: dict[str, Callable[[Workload], Work]] = {
    "baseline": baseline,
    "ours": ours,
    "fast_guide": partial(ours, fast=True),
    "greedy": partial(ours, method="greedy"),
    "transformers_greedy": transformers_greedy,
    "beam": partial(ours, method="beam"),
    "neurologic": partial(ours, method="neurologic"),
}


ROWS = 1024
_VOCABULARY, _WIDTH = 512, 32
_STEP_END_BIAS = 0.82  # a step then has about as many tokens as a real one
_PLAN, _TRIALS = [1, 2, 3, 4, 5, 6], 3


class FreeGuide(Guide):
    """It is given each candidate's text, and its poor score lets few of them be pruned."""

    def score(self, steps: list[str], stages: list[int]) -> torch.Tensor:
        return torch.full([len(steps)], math.log(1 / 7))


def measure_loop(decoding: Decoding, placement: Placement, rows: int = ROWS) -> dict[str, Any]:
    """Each decoder's best of a few trials, which take turns. Both write the same tokens."""
    model, tokenizer = _nearly_free_model(placement)
    generator, recipes = Generator(model, tokenizer), random_models.made_up_recipes(rows, 4)
    layout, cap = generator.layout, decoding.max_new_tokens

    def plan_aware() -> list[Decoded]:
        written = generator.write_all(
            recipes, [_PLAN] * rows, decoding, guide=FreeGuide, batch_size=rows
        )
        return [Decoded(list(one.tokens), one.instructions) for one in written]

    theirs = partial(library_greedy, model, layout, recipes, cap, rows)
    decoders: dict[str, Work] = {"plan_aware": plan_aware, "transformers_greedy": theirs}
    seconds, outputs = dict.fromkeys(decoders, math.inf), {}
    for name, decoder in [*decoders.items()] * _TRIALS:
        started = time.perf_counter()
        outputs[name] = decoder()
        seconds[name] = min(seconds[name], time.perf_counter() - started)
    tokens = {name: sum(len(one.tokens) for one in found) for name, found in outputs.items()}
    steps = sum(len(one.instructions) for one in outputs["plan_aware"])
    return {
        "rows": rows,
        "same_rows": sum(a == b for a, b in zip(*outputs.values(), strict=True)),
        "tokens_a_step": tokens["plan_aware"] / steps,
        **{f"{name}_microseconds": 1e6 * seconds[name] / tokens[name] for name in decoders},
    }


def _nearly_free_model(placement: Placement) -> tuple[Any, Any]:
    """One narrow layer. It writes words and step ends, and never stops."""
    tokenizer = random_models.word_tokenizer(_VOCABULARY)
    config = random_models.config_of("gpt2", _VOCABULARY, _WIDTH, 1, 1, 0)
    step_end = tokenizer.convert_tokens_to_ids(Separator.INSTR_NEXT.value)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config)
        model.lm_head = torch.nn.Linear(_WIDTH, _VOCABULARY)
        model.lm_head.bias[: random_models.FIRST_WORD] = -100
        model.lm_head.bias[step_end] = _STEP_END_BIAS
    return model.to(placement.torch_device()).eval(), tokenizer


class Measurement(NamedTuple):
    outputs: list[Decoded]
    seconds: float  # without loading the models
    peak_bytes: int


def measure(decoder: Callable[[Workload], Work], workload: Workload) -> Measurement:
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    context.set_forkserver_preload([__name__, "peft"])  # the libraries are imported once
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_measure_here, decoder, workload).result()


def _measure_here(decoder: Callable[[Workload], Work], workload: Workload) -> Measurement:
    work = decoder(workload)
    with PeakMemory(workload.placement.torch_device()) as peak:
        started = time.perf_counter()
        outputs = work()  # it returns lists, so a GPU has finished
        seconds = time.perf_counter() - started
    return Measurement(outputs, seconds, peak.bytes)


def run_benchmark(workload: Workload) -> dict[str, Any]:
    names = [name for name in DECODERS if workload.fast_guide or name != "fast_guide"]
    progress = tqdm(names, "Timing", unit="decoder", disable=None, leave=False)
    found = {name: measure(DECODERS[name], workload) for name in progress}
    rows = {name: _row(measured, workload) for name, measured in found.items()}
    speed = {name: row["tokens_per_second"] for name, row in rows.items()}
    device = workload.placement.torch_device()
    loop = measure_loop(workload.decoding, workload.placement)
    ratios = {
        "speedup": speed["ours"] / speed["baseline"],
        "identical": found["ours"].outputs == found["baseline"].outputs,
        "loop_overhead": loop["plan_aware_microseconds"] / loop["transformers_greedy_microseconds"],
        "loop": loop,
    }
    if workload.fast_guide:
        ratios["fast_overhead"] = speed["transformers_greedy"] / speed["fast_guide"]
        ratios["guidance_overhead"] = speed["greedy"] / speed["fast_guide"]
    return {
        **ratios,
        "recipes": len(workload.recipes),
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
