"""The decoders that are timed. Each loads its models, and returns the work that is measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from recipeplan.benchmark.baseline import Baseline
from recipeplan.generation import Writer
from recipeplan.models.classifier import InstructionEncoder, StageClassifier
from recipeplan.models.generator import Generator, layout_for
from recipeplan.models.loading import load_trained
from recipeplan.models.tokens import padded
from recipeplan.recipes import Procedure
from recipeplan.scorers import classifier_guide, fast_guide
from recipeplan.settings import Decoding
from recipeplan.stages import Schema


class Decoded(NamedTuple):
    tokens: list[int]
    instructions: list[str]


Work = Callable[[], list[Decoded]]


@dataclass(frozen=True)
class Race:
    """What every contender is given."""

    generator: Path
    classifier: Path
    fast_guide: Path
    schema: Schema
    recipes: list[Procedure]
    plans: list[list[int]]
    decoding: Decoding
    batch_size: int


def baseline(race: Race) -> Work:
    generator, tokenizer = load_trained(AutoModelForCausalLM, race.generator)
    classifier, words = load_trained(
        AutoModelForSequenceClassification, race.classifier, num_labels=len(race.schema.names)
    )
    layout, decoding = layout_for(tokenizer), race.decoding
    plain = Baseline(
        generator, layout, classifier, InstructionEncoder(words), decoding.alpha, decoding.width
    )

    def one(recipe: Procedure, plan: list[int]) -> Decoded:
        prompt = layout.prompt(recipe.title, recipe.ingredients)
        tokens = plain.decode(prompt, plan, decoding.max_new_tokens)
        return Decoded(tokens, layout.steps(tokens))

    return lambda: list(map(one, race.recipes, race.plans))


def ours(race: Race, method: str = "plan-aware", fast: bool = False) -> Work:
    guide = None
    if method == "plan-aware":
        classifier = StageClassifier(race.classifier, race.schema)
        guide = classifier_guide(classifier)
        if fast:
            guide = fast_guide(StageClassifier(race.fast_guide, race.schema), classifier)
    writer = Writer(Generator(race.generator), guide)
    decoding = replace(race.decoding, method=method)

    def work() -> list[Decoded]:
        written = writer.write_all(race.recipes, race.plans, decoding, race.batch_size)
        return [Decoded(list(one.tokens), one.instructions) for one in written]

    return work


def transformers_greedy(race: Race) -> Work:
    """In the same batches as ours: prompts of like length together."""
    model, tokenizer = load_trained(AutoModelForCausalLM, race.generator)
    layout, pad = layout_for(tokenizer), tokenizer.eos_token_id

    @torch.inference_mode()
    def work() -> list[Decoded]:
        prompts = [layout.prompt(r.title, r.ingredients) for r in race.recipes]
        waiting = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
        written = {}
        while waiting:
            chosen, waiting = waiting[: race.batch_size], waiting[race.batch_size :]
            ids = padded([prompts[index][::-1] for index in chosen], pad).flip(1).to(model.device)
            output = model.generate(
                ids,
                attention_mask=(ids != pad).long(),
                do_sample=False,
                max_new_tokens=race.decoding.max_new_tokens,
                eos_token_id=list(layout.stop_ids),
                pad_token_id=pad,
            )
            for index, row in zip(chosen, output[:, ids.shape[1] :].tolist(), strict=True):
                written[index] = list(takewhile(lambda token: token not in layout.stop_ids, row))
        return [Decoded(tokens, layout.steps(tokens)) for _, tokens in sorted(written.items())]

    return work


CONTENDERS: dict[str, Callable[[Race], Work]] = {
    "baseline": baseline,
    "ours": ours,
    "fast_guide": partial(ours, fast=True),
    "transformers_greedy": transformers_greedy,
    "beam": partial(ours, method="beam"),
    "neurologic": partial(ours, method="neurologic"),
}
