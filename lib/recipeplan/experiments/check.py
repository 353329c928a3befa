"""Testing a machine: the pipeline's own training, planning and decoding, on tiny random models."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
)

from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.loop import decode
from recipeplan.decoding.methods import DECODERS
from recipeplan.experiments.random_models import config_of, made_up_recipes, word_tokenizer
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.models.planner import Planner
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.devices import Placement
from recipeplan.runtime.files import read_rows
from recipeplan.settings import PROFILES, RELEASED_ALPHA, Scratch, Settings
from recipeplan.training import tasks
from recipeplan.training.loop import Task, train
from recipeplan.translation.task import translation_task
from recipeplan.translation.translator import Translator, teacher_forced

# It needs torch, transformers, peft and accelerate, and no network.
ROLES = ("classifier", "generator", "planner", "gpt2", "bart", "lstm", "cnn", "transformer")
TRAININGS = ("paper", "study")  # the one trains every weight, and the other an adapter
_BASES = {
    "classifier": ("distilbert", AutoModelForSequenceClassification),
    "generator": ("gpt2", AutoModelForCausalLM),
    "planner": ("bart", AutoModelForSeq2SeqLM),
    "gpt2": ("gpt2", AutoModelForCausalLM),
    "bart": ("bart", AutoModelForSeq2SeqLM),
}
_SIZES: dict[str, Any] = {
    "vocabulary": 512,
    "width": 48,
    "layers": 2,
    "heads": 3,
    "feed_forward": 96,
}
_UPDATES, _BATCH, _TOKENS = 12, 8, 36
_CPU = Placement("cpu", "float32")
_STAGES = tuple("abcdefg")  # a schema file would need pydantic
_SCHEMA = Schema(_STAGES, _STAGES[0], {"mix": _STAGES[1]}, frozenset(), {}, {})
_RECIPES = made_up_recipes(4)
_PLANS = [[1, 2, 3], [4, 1], [5, 6, 1], [2]]


class Disagreement(Exception):
    """A result that a sound machine would not give."""


@dataclass
class Machine:
    placement: Placement
    folder: Path

    def trials(self) -> Iterator[tuple[str, Callable[[], str]]]:
        """Each gives a note, or raises. A model is trained before the trials that load it."""
        for role in ROLES:
            if role in _BASES or find_spec("sacremoses"):  # which splits the others' words
                for profile in TRAININGS:
                    yield f"train {role} as in {profile}", partial(self._train, role, profile)
                yield from self._uses(role)

    def _uses(self, role: str) -> Iterator[tuple[str, Callable[[], str]]]:
        if role == "classifier":
            yield "classify", partial(self._compare, self._classify)
        elif role == "generator":
            for method in DECODERS:
                yield f"decode by {method}", partial(self._compare, partial(self._write, method))
        elif role == "planner":
            for profile in ("paper", "published", "small"):
                plan = partial(self._plan, PROFILES[profile])
                yield f"plan as in {profile}", partial(self._compare, plan)
        else:
            yield f"translate with {role}", partial(self._compare, partial(self._translate, role))
            yield f"search with {role}", partial(self._search, role)

    def _train(self, role: str, profile: str) -> str:
        training = getattr(PROFILES[profile], role)
        if isinstance(training, Scratch):
            training = replace(training, convolutions="2x48x3", **_SIZES)
        else:
            training = replace(training, base=self._base(role))
        if hasattr(training, "updates"):
            training = replace(training, updates=_UPDATES)
        training = replace(
            training, epochs=1, batch_size=_BATCH, learning_rate=5e-3, warmup_steps=0
        )
        (folder := self.folder / profile / role).mkdir(parents=True)
        train(_task(role, training), training, folder, placement=self.placement)
        losses = [row["loss"] for row in read_rows(folder / "losses.jsonl")]
        note = f"the loss went from {losses[0]:.2f} to {losses[-1]:.2f}"
        if not losses[-1] < losses[0]:
            raise Disagreement(note)
        return note

    def _base(self, role: str) -> str:
        """The folder of a random model of the role's kind, in the place of the hub's."""
        kind, auto_class = _BASES[role]
        torch.manual_seed(0)
        config = config_of(kind, *_SIZES.values())
        config.initializer_range = config.init_std = 0.2  # so that outputs turn on their context
        if role == "classifier":
            config.num_labels = len(_STAGES)
        auto_class.from_config(config).save_pretrained(folder := self.folder / role)
        word_tokenizer(config.vocab_size, like_bert=role == "classifier").save_pretrained(folder)
        return str(folder)

    def _compare(self, work: Callable[[Placement, int | None], list[Any]]) -> str:
        """Run in the chosen type, and compared in float32, where a batch changes no choice."""
        work(self.placement, None)
        ours, expected = work(replace(self.placement, dtype="float32"), None), work(_CPU, 1)
        same = sum(a == b for a, b in zip(ours, expected, strict=True))
        note = f"{same} of {len(ours)} results are as on the CPU, one at a time"
        if same < len(ours) - 1:  # one may turn on a tie
            raise Disagreement(f"only {note}")
        return note

    def _trained(self, role: str) -> Path:
        return self.folder / TRAININGS[-1] / role

    def _classify(self, placement: Placement, batch_size: int | None) -> list[Any]:
        classifier = StageClassifier.load(self._trained("classifier"), _SCHEMA, placement)
        batches = _batches([recipe.title for recipe in _RECIPES], batch_size)
        return [row for batch in batches for row in classifier.log_probs(batch).argsort().tolist()]

    def _write(self, method: str, placement: Placement, batch_size: int | None) -> list[Any]:
        generator = Generator.load(self._trained("generator"), placement)
        guide = partial(StageClassifier.load, self._trained("classifier"), _SCHEMA, placement)
        decoding = replace(
            Settings().decoding(method), max_new_tokens=_TOKENS, alpha=RELEASED_ALPHA
        )
        options = {"guide": guide, "schema": _SCHEMA, "batch_size": batch_size}
        written = generator.write_all(_RECIPES, _PLANS, decoding, **options)
        return [one.instructions for one in written]

    def _plan(self, settings: Settings, placement: Placement, batch_size: int | None) -> list[Any]:
        planner = Planner(self._trained("planner"), _SCHEMA, placement)
        plan: Callable[..., list[Any]] = partial(planner.sample, samples=settings.plan_samples)
        if settings.plan_beams > 1:
            plan = partial(planner.search, beams=settings.plan_beams)
        return [one for batch in _batches(_RECIPES, batch_size) for one in plan(batch)]

    def _translate(self, role: str, placement: Placement, batch_size: int | None) -> list[Any]:
        translator = Translator.load(self._trained(role), placement)
        search = (Settings.translation_beams, _TOKENS, batch_size)
        written = sorted(one for ended in translator.translate(_RECIPES, *search) for one in ended)
        return [one.tokens for one in written]

    @torch.no_grad()
    def _search(self, role: str) -> str:
        """The log probabilities that a beam search adds up, against a whole pass on the CPU."""
        ours, plain = (Translator.load(self._trained(role), p) for p in (self.placement, _CPU))
        sources, beams, errors = list(map(ours.layout.source, _RECIPES)), Settings.beams, []

        def start(position: int) -> BeamSearch:
            return BeamSearch(beams, _TOKENS - 5 * position, ())  # so rows end and are refilled

        results = decode(ours.model, sources, start, by_beams, _TOKENS, beams, 2 * beams)
        for position, search in list(chain.from_iterable(results)):
            tokens, log_prob, *_ = search.finished[0]
            inputs = teacher_forced(plain.model.config, [(sources[position], list(tokens))])
            labels = inputs.pop("labels")[0]
            nats = torch.nn.functional.cross_entropy(plain.model(**inputs).logits[0], labels)
            errors.append(abs(log_prob / len(tokens) + float(nats)))
        note = f"log probabilities differ from a whole pass's by {max(errors):.1e} at most"
        if not max(errors) < (0.005 if self.placement.torch_dtype() == torch.float32 else 0.15):
            raise Disagreement(note)
        return note


def _batches(items: list[Any], size: int | None) -> list[list[Any]]:
    size = size or len(items)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _task(role: str, training: Any) -> Task:
    """Made-up recipes whose steps say their ingredients again, with stages from a few."""
    stream = random.Random(0)
    rows: list[dict[str, Any]] = [
        {
            "id": str(number),
            "title": recipe.title,
            "ingredients": recipe.ingredients,
            "instructions": [f"{line}." for line in recipe.ingredients],
        }
        for number, recipe in enumerate(made_up_recipes(_UPDATES * _BATCH, 3))
    ]
    tagged = [row | {"plan": stream.choices([1, 2], k=len(row["instructions"]))} for row in rows]
    if role == "classifier":
        return tasks.classifier_task(tagged, _SCHEMA, 1, 0, {})
    if role == "generator":
        return tasks.generator_task(rows, {})
    if role == "planner":
        return tasks.planner_task(tagged, _SCHEMA, {})
    return replace(translation_task(rows, [], "P1", training, {}), validate=None)
