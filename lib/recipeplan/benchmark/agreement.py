"""How far a device's results are from a plain pass of the same model on the CPU."""

import random
import time
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from recipeplan.benchmark.random_models import made_up_recipes, made_up_tokens
from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.loop import decode
from recipeplan.models.classifier import InstructionEncoder, StageClassifier
from recipeplan.models.loading import load_trained
from recipeplan.runtime.devices import Placement
from recipeplan.settings import Settings
from recipeplan.training.loop import Task
from recipeplan.translation.translator import teacher_forced

_COMPARED, _TOKENS = 4, 24


class Disagreement(Exception):
    """A result that a sound machine would not give."""


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise Disagreement(complaint)


@torch.no_grad()
def losses(task: Task, trained: Path) -> tuple[float, float]:
    """Of two examples on the CPU, under the weights at the start and those that were saved."""
    assert task.start
    inputs = task.collator(None)(task.recipes[:2])
    before, after = task.start()[0], load_trained(task.auto_class, trained, Placement("cpu"))[0]
    return float(before.eval()(**inputs).loss), float(after(**inputs).loss)


@torch.no_grad()
def beam_search(model: Any, reference: Any, count: int) -> tuple[float, float]:
    """The largest error a token in an output's log probability, and the tokens a second.

    The outputs end at different times, so rows are forked, moved and refilled.
    """
    stream, beams = random.Random(0), Settings.translation_beams
    prompts = [made_up_tokens(stream, stream.randint(2, 40)) for _ in range(count)]
    limits = [stream.randint(_TOKENS // 2, _TOKENS) for _ in prompts]
    started = time.perf_counter()
    ended = decode(
        model,
        prompts,
        lambda n: BeamSearch(beams, limits[n], ()),
        by_beams,
        _TOKENS,
        beams,
        beams * count // 2,
    )
    found = list(chain.from_iterable(ended))
    speed, errors = sum(limits) / (time.perf_counter() - started), []
    for position, search in found[-_COMPARED:]:
        tokens, log_prob, *_ = search.finished[0]
        inputs = teacher_forced(reference.config, [(prompts[position], list(tokens))])
        labels = inputs.pop("labels")[0]
        expected = -torch.nn.functional.cross_entropy(reference(**inputs).logits[0], labels)
        errors.append(log_prob / len(tokens) - expected)
    return float(torch.stack(errors).abs().max()), speed


@torch.no_grad()
def classifier(model: Any, reference: Any, tokenizer: Any) -> tuple[float, float]:
    """The largest error in a stage's log probability, and the tokens a second."""
    texts = [" ".join(recipe.ingredients) for recipe in made_up_recipes(512)]
    ours, inputs = StageClassifier(model, tokenizer), InstructionEncoder(tokenizer)(texts)
    started = time.perf_counter()
    found = ours.log_probs(texts).cpu()
    speed = sum(map(len, inputs)) / (time.perf_counter() - started)
    expected = torch.cat([reference(torch.tensor([ids])).logits for ids in inputs[:_COMPARED]])
    return float((found[:_COMPARED] - expected.log_softmax(-1)).abs().max()), speed
