"""The decoders that are timed. Each loads its models, and returns the work that is measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from recipeplan.benchmark.reference import Reference
from recipeplan.decoding.core import padded
from recipeplan.decoding.layout import Layout
from recipeplan.decoding.loop import most_rows
from recipeplan.decoding.methods import Guide
from recipeplan.models.classifier import FastGuide, InstructionEncoder, StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.models.layouts import layout_for
from recipeplan.models.loading import load_trained
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.settings import Decoding


class Decoded(NamedTuple):
    tokens: list[int]
    instructions: list[str]


Work = Callable[[], list[Decoded]]


@dataclass(frozen=True)
class Workload:
    """What every decoder is given."""

    generator: Path
    classifier: Path
    fast_guide: Path
    schema: Schema
    recipes: list[Procedure]
    plans: list[list[int]]
    decoding: Decoding
    batch_size: int | None
    placement: Placement = FLOAT32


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
        classifier = load(workload.classifier)
        guide = FastGuide(classifier, load(workload.fast_guide)) if fast else classifier
    generator = Generator.load(workload.generator, workload.placement)
    decoding = replace(workload.decoding, method=method)

    def work() -> list[Decoded]:
        options = {
            "guide": lambda: guide,
            "schema": workload.schema,
            "batch_size": workload.batch_size,
        }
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
