"""Short, timed trials of a run's own jobs: its models and decoders, on its device and recipes."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datasets import Dataset
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
)

from recipeplan.decoding.loop import rows_that_fit
from recipeplan.experiments.data import corpus, decodable, liu_split
from recipeplan.experiments.outputs import System, generator
from recipeplan.experiments.run import Run
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.models.loading import load_base, load_trained, quietly
from recipeplan.models.packing import pack_linear_layers
from recipeplan.recipes import Procedure
from recipeplan.recipes.markup import Separator
from recipeplan.training import micro_batch, tasks
from recipeplan.training.loop import Task, prepare
from recipeplan.training.trainer import lengths_of
from recipeplan.translation.layout import TranslationLayout
from recipeplan.translation.task import translation_task
from recipeplan.translation.translator import Translator
from recipeplan.writing.guides import ClassifierGuide
from recipeplan.writing.writer import Writer

_WRITTEN_TOKENS = 200  # of a usual output
_TRAINING_RECIPES = 256
# A CPU is busy with little, and a trial must stay short there.
_CPU_TOKENS_A_PASS, _CPU_ROWS, _CPU_NEW_TOKENS, _NEW_TOKENS = 512, 16, 8, 48


class Trials:
    def __init__(self, run: Run) -> None:
        self._run, self._settings, self._placement = run, run.settings, run.placement
        self._is_cpu = run.placement.torch_device().type == "cpu"
        self._cap = _CPU_NEW_TOKENS if self._is_cpu else _NEW_TOKENS

    def training(self, role: str) -> float:
        """The seconds that a whole training takes, from a pass over examples of middling length."""
        training, task = getattr(self._settings, role), self._task(role)
        with TemporaryDirectory() as scratch, quietly():
            model, tokenizer, examples, size = prepare(
                task, training, Path(scratch), self._placement, self._settings.device_batch_size
            )
            lengths = lengths_of(examples)
            by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
            if self._is_cpu:
                size = min(size, max(1, _CPU_TOKENS_A_PASS * len(lengths) // sum(lengths)))
            rows = [examples[n] for n in by_length[max(0, len(lengths) - size) // 2 :][:size]]
        inputs, seconds = task.collator(tokenizer)(rows), []
        for _ in range(2):  # the first one warms up
            started = time.perf_counter()
            micro_batch.one_pass(model, inputs, self._placement.torch_dtype())
            seconds.append(time.perf_counter() - started)
        epoch = len(lengths) / len(task.recipes) * len(corpus(self._run)["train"])
        seen = getattr(training, "updates", 0) * training.batch_size or epoch * training.epochs
        return float(min(seconds) / len(rows) * seen)

    def writing(self, zero_shot: bool) -> Callable[[str], float]:
        """From a method to its seconds for one recipe. The models need not be trained for that."""
        s = self._settings
        if zero_shot:
            generator = Generator.load(
                s.language_model.base, self._placement, s.language_model.tiny
            )
        else:
            new = [separator.value for separator in Separator]
            generator = Generator(
                *self._ready(
                    *load_base(AutoModelForCausalLM, s.generator.base, new, s.generator.tiny)
                )
            )
        writer, cap = (
            Writer(generator, self._guide),
            s.language_model_tokens if zero_shot else s.max_new_tokens,
        )

        def seconds(method: str) -> float:
            decoding = s.decoding(method, max_new_tokens=self._cap, alpha=0.5)
            recipes = self._recipes(generator.model, decoding.rows_per_recipe)
            plans = [[0]] * len(recipes)
            work = partial(writer.write_all, recipes, plans, decoding, s.decode_batch_size)
            return _whole_seconds(generator.model, work, cap) / len(recipes)

        return seconds

    def checking(self) -> float:
        """The seconds for one recipe of the large model, from two caps on its length."""
        system = System(self._settings.decoding("checked"), zero_shot=True, large=True)
        assert system.decoding
        model, seconds = generator(self._run, system), []
        recipes = self._recipes(model.model, system.decoding.rows_per_recipe)
        for cap in (1, 1 + self._cap):
            decoding, started = replace(system.decoding, max_new_tokens=cap), time.perf_counter()
            Writer(model).write_all(recipes, [[]] * len(recipes), decoding)
            seconds.append(time.perf_counter() - started)
        a_token = max(0, seconds[1] - seconds[0]) / self._cap
        return (seconds[0] + a_token * _WRITTEN_TOKENS) / len(recipes)

    def translating(self, role: str) -> float:
        """The seconds for one recipe."""
        s, task = self._settings, self._task(role)
        assert task.start
        model, tokenizer = self._ready(*task.start())
        translator = Translator(model, TranslationLayout(tokenizer, "P1", task.card["moses"]))
        recipes = self._recipes(model, s.translation_beams)
        search = s.translation_beams, self._cap, s.decode_batch_size, s.translation_no_repeat
        ended = translator.translate(recipes, *search, min_new_tokens=self._cap - 1)
        return _whole_seconds(model, lambda: list(ended), s.translation_tokens) / len(recipes)

    def _task(self, role: str) -> Task:
        run, s = self._run, self._settings
        if role == "generator":
            return tasks.generator_task(self._head, {})
        if role == "planner":
            return tasks.planner_task(self._head, run.schema, {})
        if role in ("classifier", "fast_guide"):
            cuts = s.cuts_per_instruction if role == "classifier" else s.fast_guide_cuts
            return tasks.classifier_task(self._head, run.schema, cuts, s.seed, {})
        return translation_task(self._head.remove_columns("plan"), [], "P1", getattr(s, role), {})

    @cached_property
    def _head(self) -> Dataset:
        """Which stages the plans hold makes no difference to the time."""
        rows = liu_split(self._run, "train")[:_TRAINING_RECIPES]
        return Dataset.from_dict(
            {**rows, "plan": [[0] * len(steps) for steps in rows["instructions"]]}
        )

    @cached_property
    def _guide(self) -> ClassifierGuide:
        training, stages = self._settings.classifier, len(self._run.schema.names)
        with quietly():
            loaded = load_trained(
                AutoModelForSequenceClassification,
                training.base,
                self._placement,
                training.tiny,
                num_labels=stages,
            )
        return ClassifierGuide(StageClassifier(*loaded))

    def _ready(self, model: Any, tokenizer: Any) -> tuple[Any, Any]:
        model.to(self._placement.torch_device(), self._placement.torch_dtype()).eval()
        pack_linear_layers(model)
        return model, tokenizer

    def _recipes(self, model: Any, beams: int) -> list[Procedure]:
        rows = self._settings.decode_batch_size or rows_that_fit(model, 2 * _WRITTEN_TOKENS)
        count = max(1, min(rows, _CPU_ROWS if self._is_cpu else rows) // beams)
        return list(
            islice(
                decodable(liu_split(self._run, "train")), min(count, self._settings.test_recipes)
            )
        )


def _whole_seconds(model: Any, work: Callable[[], object], cap: int) -> float:
    """From a few tokens to a usual output. Reading the prompts ends where the first pass begins."""
    starts: list[float] = []
    with model.register_forward_pre_hook(lambda *_: starts.append(time.perf_counter())):
        started = time.perf_counter()
        work()
    a_token = (time.perf_counter() - starts[0]) / len(starts)
    return starts[0] - started + a_token * min(cap, _WRITTEN_TOKENS)
