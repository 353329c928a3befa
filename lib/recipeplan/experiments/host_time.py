"""The host's share of decoding, which no GPU can shorten. It is measured without one.

Real texts are replayed through the decoders by models that cost nothing, in one batch. The time
inside torch's kernels, which a GPU would run, is left out.
"""

import time
from collections.abc import Sequence
from itertools import chain, cycle, islice
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForSequenceClassification, DistilBertConfig, GPT2Config

from recipeplan.decoding.core import Batch, Engine, padded
from recipeplan.decoding.layout import SeparatorLayout
from recipeplan.experiments.random_models import learnt_tokenizer
from recipeplan.models.classifier import GPU_TOKENS, StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.settings import Settings

_VOCABULARY = 2048  # nearly every word of a recipe is then one token, as it is for GPT-2
_ROWS = 1000  # about as many sequences as an H100 holds
_RAREST = 1e-9


class Replay(Engine):
    """An engine whose likeliest token is the next one of a given text.

    Its rivals come from the texts' bigrams. That leaves a guide which favours no stage more
    candidates to read than the study's classifier gets.
    """

    def __init__(self, tokenizer: Any, texts: Sequence[Sequence[str]]) -> None:
        size, end = len(tokenizer), tokenizer.eos_token_id
        self.config = GPT2Config(vocab_size=size, bos_token_id=None, eos_token_id=end)
        self.generation_config, self.steps = self.config, 0  # of all recipes together
        targets = list(map(SeparatorLayout(tokenizer).target, texts))
        self._texts, self._rows, self._begun = padded(targets, end), torch.arange(0), 0
        tokens = torch.tensor(list(chain.from_iterable(targets)))
        pairs = (tokens[:-1] * size + tokens[1:]).bincount(minlength=size**2).view(size, size)
        self._logits = (pairs / (1 + pairs.sum(1, keepdim=True)) + _RAREST).log()

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        self._rows = torch.cat([self._rows, self._begun + torch.arange(len(prompts))])
        self._begun += len(prompts)
        return prompts

    def forward(self, batch: Batch, tokens: Tensor, columns: Tensor) -> Tensor:
        self.steps += len(tokens)
        places = (batch.lengths - batch.starts + 1).clamp(max=self._texts.shape[1] - 1)
        following = self._texts[self._rows[:, None], places]
        return self._logits[tokens].scatter_(2, following[..., None], 0)

    def retire(self, kept: list[int]) -> None:
        self._rows = self._rows[kept]


def free_classifier(texts: Sequence[Sequence[str]], stages: int) -> StageClassifier:
    """It favours no stage, and goes a GPU's way: in large passes, and unpacked, being float64."""
    tokenizer = learnt_tokenizer(chain.from_iterable(texts), _VOCABULARY, like_bert=True)
    sizes = {"dim": 1, "n_heads": 1, "n_layers": 0}
    config = DistilBertConfig(vocab_size=len(tokenizer), num_labels=stages, **sizes)
    model = AutoModelForSequenceClassification.from_config(config, dtype=torch.float64)
    return StageClassifier(model.eval(), tokenizer, GPU_TOKENS)


class _KernelClock(TorchFunctionMode):
    """Adds up the time in torch's functions, but for those that turn lists into tensors or back."""

    seconds = 0.0

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        started = time.thread_time()
        result = call(*args, **(kwargs or {}))
        if call.__name__ not in ("tensor", "new_tensor", "as_tensor", "tolist"):
            self.seconds += time.thread_time() - started
        return result


def host_microseconds(
    recipes: Sequence[Procedure],
    plans: Sequence[Sequence[int]],
    texts: Sequence[Sequence[str]],
    settings: Settings,
    schema: Schema,
) -> dict[str, float]:
    """For each recipe and step, which in plan-aware decoding is a token. Prompts come encoded."""
    tokenizer = learnt_tokenizer((f" {step}" for steps in texts for step in steps), _VOCABULARY)
    guide, found = free_classifier(texts, len(schema.names)), {}
    for method, beams in {"plan-aware": 1, "neurologic": settings.beams}.items():
        generator = Generator(replay := Replay(tokenizer, texts), tokenizer)
        decoding = settings.decoding(method, no_repeat=0)
        pairs = islice(cycle(zip(recipes, plans, strict=True)), min(len(texts), _ROWS // beams))
        prompts = [generator.prompt(*pair, decoding, schema) for pair in pairs]
        with _KernelClock() as kernels:
            started = time.thread_time()
            list(generator.write(prompts, decoding, lambda: guide, schema, batch_size=_ROWS))
            seconds = time.thread_time() - started - kernels.seconds
        found[method.replace("-", "_")] = 1e6 * seconds / replay.steps
    return found
