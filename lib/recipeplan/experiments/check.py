"""Testing a machine: the pipeline's own training, planning and decoding, on tiny random models."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
)

from recipeplan.decoding.core import Batch
from recipeplan.decoding.loop import decode
from recipeplan.decoding.methods import DECODERS
from recipeplan.experiments.random_models import learnt_tokenizer, made_up_recipes, save_random
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.models.planner import Planner
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.devices import AUTO, Placement
from recipeplan.runtime.files import read_rows
from recipeplan.settings import PROFILES, TRANSLATORS, Settings
from recipeplan.training.loop import Task, train
from recipeplan.training.tasks import task_for
from recipeplan.translation.task import translation_task
from recipeplan.translation.translator import Translator

_GPT2, _BART = (AutoModelForCausalLM, "gpt2"), (AutoModelForSeq2SeqLM, "bart")
_PRETRAINED = {
    "classifier": (AutoModelForSequenceClassification, "distilbert"),
    "generator": _GPT2,
    "adapter": _GPT2,
    "planner": _BART,
    "gpt2": _GPT2,
    "bart": _BART,
}
ROLES = (*_PRETRAINED, "lstm", "cnn", "transformer")
# How far log probabilities may be from the CPU's, as a share of their spread. Noise is over 1.
FLOAT32_ERROR, HALF_ERROR = 0.001, 0.1
_UPDATES, _BATCH, _RANK, _TOKENS, _VOCABULARY = 12, 8, 8, 40, 400
_CPU, _SCHEMA = Placement("cpu", "float32"), cooking_schema()
_ROWS = made_up_recipes(_UPDATES * _BATCH)
_STEPS = [step for row in _ROWS for step in row["instructions"]]
_RECIPES = [Procedure.from_text(row["title"], row["ingredients"]) for row in _ROWS[:4]]
_PLANS = [[1, 2, 3], [4, 1], [5, 6, 1], [2]]

Work = Callable[[Placement, int | None], Any]  # with so many sequences at once; None is all


class Disagreement(Exception):
    """A result that a sound machine would not give."""


@dataclass
class _Reading:
    """The log probabilities along a text that is the same on every machine."""

    length: int
    log_probs: list[Tensor] = field(default_factory=list)

    @property
    def done(self) -> bool:
        return len(self.log_probs) == self.length


@dataclass
class Machine:
    placement: Placement
    folder: Path

    def trials(self) -> Iterator[tuple[str, Callable[[], str]]]:
        """Each gives a note, or raises. A model is trained before the trials that load it."""
        for role in ROLES:
            yield f"train {role}", partial(self._train, role, 0)
            if role in _PRETRAINED:
                yield f"train {role} with LoRA", partial(self._train, role, _RANK)
            yield f"run {role}", partial(self._close, partial(self._log_probs, role))
            for name, work in self._uses(role).items():
                yield name, partial(self._same, work)

    def _uses(self, role: str) -> dict[str, Work]:
        if role == "classifier":
            return {}
        if role == "generator":
            return {f"decode by {name}": partial(self._write, role, name) for name in DECODERS}
        if role == "adapter":
            return {"decode with adapter": partial(self._write, role, "greedy")}
        if role == "planner":
            return {"plan": self._plan}
        return {f"translate with {role}": partial(self._translate, role)}

    def _train(self, role: str, lora_rank: int) -> str:
        quick = {"epochs": 1, "batch_size": _BATCH, "learning_rate": 5e-3, "warmup_steps": 0}
        training = replace(getattr(PROFILES["smoke"], role), lora_rank=lora_rank, **quick)
        if hasattr(training, "updates"):
            training = replace(training, updates=_UPDATES)
        if role in _PRETRAINED:
            training = replace(training, base=str(self._base(role)), tiny=False)
        placement, folder = self.placement, self.folder / f"{role}-{lora_rank}"
        folder.mkdir()
        placement = placement.mixed_precision() if placement.dtype == AUTO else placement
        train(_task(role, training), training, folder, placement=placement)
        losses = [row["loss"] for row in read_rows(folder / "losses.jsonl")]
        note = f"the loss went from {losses[0]:.2f} to {losses[-1]:.2f}"
        if not losses[-1] < losses[0]:
            raise Disagreement(note)
        return note

    def _base(self, role: str) -> Path:
        auto_class, kind = _PRETRAINED[role]
        if not (folder := self.folder / kind).exists():
            tokenizer = learnt_tokenizer(_STEPS, _VOCABULARY, like_bert=role == "classifier")
            save_random(auto_class, kind, tokenizer, folder, num_labels=len(_SCHEMA.names))
        return folder

    def _close(self, work: Work) -> str:
        """In the chosen type. With two at a time, rows end and are filled again."""
        found, expected = work(self.placement, 2).cpu(), work(_CPU, 1)
        spread = (expected - expected.mean(1, keepdim=True)).norm()
        error, dtype = float((found - expected).norm() / spread), self.placement.dtype_name()
        note = f"log probabilities in {dtype} differ from the CPU's by {error:.2%} of their spread"
        if not error < (FLOAT32_ERROR if dtype == "float32" else HALF_ERROR):
            raise Disagreement(note)
        return note

    def _same(self, work: Work) -> str:
        """Run in the chosen type, and compared in float32, where a batch changes no choice."""
        exact = replace(self.placement, dtype="float32")
        if self.placement.dtype_name() != "float32":
            work(self.placement, None)
        pairs = list(zip(work(exact, None), work(_CPU, 1), strict=True))
        same = sum(found == expected for found, expected in pairs)
        note = f"{same} of {len(pairs)} results are as on the CPU, one at a time"
        if same < len(pairs):
            raise Disagreement(f"only {note}")
        return note

    def _load(self, role: str, placement: Placement) -> Any:
        folder = self.folder / f"{role}-{_RANK if role in _PRETRAINED else 0}"
        if role in ("classifier", "planner"):
            load = StageClassifier.load if role == "classifier" else Planner
            return load(folder, _SCHEMA, placement)
        return (Translator if role in TRANSLATORS else Generator).load(folder, placement)

    def _log_probs(self, role: str, placement: Placement, at_once: int | None) -> Any:
        loaded = self._load(role, placement)
        if role == "classifier":
            return loaded.log_probs([*_STEPS[:8], " ".join(_STEPS)])
        readings = [_Reading(length) for length in (3, 12, 5, 9)]
        prompts = [list(range(100, 100 + length)) for length in (9, 20, 4, 13)]

        def go_on(batch: Batch, log_probs: Tensor, rows: list[_Reading]) -> tuple[None, Tensor]:
            for reading, row in zip(rows, log_probs[:, 0], strict=True):
                reading.log_probs.append(row)
            return None, 50 + batch.lengths

        list(decode(loaded.model, prompts, readings.__getitem__, go_on, _TOKENS, rows=at_once))
        return torch.stack([row for reading in readings for row in reading.log_probs])

    def _write(self, role: str, method: str, placement: Placement, at_once: int | None) -> Any:
        decoding = Settings(max_new_tokens=_TOKENS, no_repeat=4).decoding(method)
        options = {"guide": partial(self._load, "classifier", placement), "batch_size": at_once}
        return self._load(role, placement).write_all(_RECIPES, _PLANS, decoding, **options)

    def _plan(self, placement: Placement, at_once: int | None) -> Any:
        planner = self._load("planner", placement)
        batches = [[recipe] for recipe in _RECIPES] if at_once else [_RECIPES]
        return [plan for batch in batches for plan in planner.plan(batch)]

    def _translate(self, role: str, placement: Placement, at_once: int | None) -> Any:
        translator, beams = self._load(role, placement), Settings.translation_beams
        written = translator.translate(_RECIPES, beams, _TOKENS // 2, at_once)
        return sorted(one for ended in written for one in ended)


def _task(role: str, training: Any) -> Task:
    if role not in TRANSLATORS:
        return task_for(role, _ROWS, _SCHEMA, Settings(), {})
    rows = [{name: value for name, value in row.items() if name != "plan"} for row in _ROWS]
    return translation_task(rows, [Procedure.from_text(**rows[0])], ["P1"], training, {})
