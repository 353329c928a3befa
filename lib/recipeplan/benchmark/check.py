"""Testing a machine with random weights: training, decoding, and agreement with the CPU.

It needs torch, transformers, peft and accelerate, and no network.
"""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import TrainerCallback

from recipeplan.benchmark import agreement
from recipeplan.benchmark.random_models import made_up_recipes
from recipeplan.benchmark.random_tasks import (
    ENCODERS,
    STAGES,
    auto_class_of,
    random_model,
    random_task,
)
from recipeplan.decoding.methods import DECODERS
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.models.loading import load_trained
from recipeplan.models.packing import pack_linear_layers
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.devices import Placement
from recipeplan.settings import PROFILES, RELEASED_ALPHA, Settings, Training
from recipeplan.training.loop import train

UPDATES = 3
# The paper profile's BART from scratch has the size of its BART.
TRAINED = (
    "classifier",
    "fast_guide",
    "generator",
    "planner",
    "lstm",
    "cnn",
    "transformer",
    "gpt2",
    "bart",
)
_COMPARED_RECIPES, _COMPARED_TOKENS = 4, 24
_CPU = Placement("cpu")
_NAMES = tuple(map(str, range(STAGES)))  # a schema file would need pydantic
_SCHEMA = Schema(_NAMES, _NAMES[0], {"mix": _NAMES[1]}, frozenset(), {}, {})


class Outcome(NamedTuple):
    tokens_per_second: float
    note: str


@dataclass
class Machine:
    placement: Placement
    folder: Path
    is_small: bool

    @property
    def settings(self) -> Settings:
        return PROFILES["smoke" if self.is_small else "paper"]

    def trials(self) -> Iterator[tuple[str, Callable[[], Outcome]]]:
        """In order: a model that has been trained is then loaded and run."""
        for role in TRAINED:
            yield f"train {role}", partial(self._train, role)
            yield f"run {role}", partial(self._run, role)
        yield "run matcher", partial(self._run, "matcher")
        for role in ("generator", "language_model"):
            for method in DECODERS:
                yield f"{method} on {role}", partial(self._write, role, method)

    def _train(self, role: str) -> Outcome:
        training: Training = getattr(self.settings, role)
        rate = max(training.learning_rate, 1e-4)
        training = replace(training, epochs=1, warmup_steps=0, learning_rate=rate)
        task, clock = random_task(role, training, UPDATES, self.is_small), _Clock()
        (folder := self.folder / role).mkdir()
        at_once = train(
            task, training, folder, 0, self.placement, self.settings.device_batch_size, [clock]
        )
        first, last = agreement.losses(task, folder)
        agreement.require(last < first, f"the loss went from {first:.3f} to {last:.3f}")
        tokens = sum(len(example["input_ids"]) for example in task.recipes) * (1 - 1 / UPDATES)
        note = f"micro-batch {at_once} of {training.batch_size}; loss {first:.2f} to {last:.2f}"
        return Outcome(tokens / (clock.ends[-1] - clock.ends[0]), note)

    def _run(self, role: str) -> Outcome:
        """Against a whole pass of transformers' own on the CPU, in float32."""
        model, tokenizer = self._load(role, self.placement)
        reference, _ = self._load(role, _CPU)
        is_half = self.placement.torch_dtype() != torch.float32
        if role in ENCODERS:
            error, speed = agreement.classifier(model, reference, tokenizer)
        else:
            pack_linear_layers(model)
            error, speed = agreement.beam_search(model, reference, 8 if self.is_small else 64)
        note = f"log probabilities are within {error:.1e} of the CPU's"
        agreement.require(
            error < (0.15 if is_half else 0.005),
            f"log probabilities differ from the CPU's by {error:.3g}",
        )
        return Outcome(speed, note)

    def _write(self, role: str, method: str) -> Outcome:
        """Timed in the chosen type, and compared in float32, where a batch changes no token."""
        count = 4 if self.is_small else 256
        started, written = self._decode(
            role, self.placement, method, count, 24 if self.is_small else 96
        )
        tokens = sum(len(step.split()) for steps in written for step in steps)
        speed = tokens / (time.perf_counter() - started)
        sizes = (_COMPARED_RECIPES, _COMPARED_TOKENS)
        _, ours = self._decode(role, replace(self.placement, dtype="float32"), method, *sizes)
        _, expected = self._decode(role, _CPU, method, *sizes, batch_size=1)
        same = sum(a == b for a, b in zip(ours, expected, strict=True))
        note = f"{same} of {_COMPARED_RECIPES} recipes are as on the CPU, one at a time"
        agreement.require(same >= _COMPARED_RECIPES - 1, f"only {note}")  # one may turn on a tie
        return Outcome(speed, note)

    def _decode(
        self,
        role: str,
        placement: Placement,
        method: str,
        count: int,
        cap: int,
        batch_size: int | None = None,
    ) -> tuple[float, list[list[str]]]:
        """When the models had loaded, and each recipe's steps."""
        guide = StageClassifier(*self._load("classifier", placement))
        generator, stream = Generator(*self._load(role, placement)), random.Random(0)
        decoding = replace(Settings().decoding(method), max_new_tokens=cap, alpha=RELEASED_ALPHA)
        plans = [stream.choices(range(STAGES), k=cap // 12) for _ in range(count)]
        options = {"guide": lambda: guide, "schema": _SCHEMA, "batch_size": batch_size}
        _ = generator.starts_word
        started = time.perf_counter()
        written = generator.write_all(made_up_recipes(count), plans, decoding, **options)
        return started, [one.instructions for one in written]

    def _load(self, role: str, placement: Placement) -> tuple[Any, Any]:
        if not (folder := self.folder / role).exists():  # one that is used as it comes
            for part in random_model(role, getattr(self.settings, role), self.is_small):
                part.save_pretrained(folder)
        return load_trained(auto_class_of(role), folder, placement)


class _Clock(TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *args: Any, model: Any, **kwargs: Any) -> None:
        next(model.parameters()).flatten()[0].item()  # waits for a GPU
        self.ends.append(time.perf_counter())
