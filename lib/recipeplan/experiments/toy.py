"""A toy model on which each of the paper's decoders writes a known text, on any processor.

Its logits come from a table, so no choice rests on how a product of matrices is rounded.
"""

import random
from collections.abc import Sequence
from types import SimpleNamespace

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.recipes.markup import Separator
from recipeplan.settings import Settings
from recipeplan.writing.guides import ClassifierGuide
from recipeplan.writing.writer import Writer

_FOODS = ["rice", "oil", "leek", "salt", "egg", "milk"]
_WORDS = [*_FOODS, "chop", "mix", "bake", "serve", "the", "and", "hot"]
_TOKENS = [*(f"▁{word}" for word in _WORDS), "ed", ".", *(one.value for one in Separator)]
_RECIPES, _STAGES, _LIMIT = 6, 3, 24


def toy_text(method: str) -> list[tuple[list[str], bool]]:
    """Each toy recipe's steps, and whether they were cut off."""
    spelling = Tokenizer(models.WordLevel({t: n for n, t in enumerate(_TOKENS)}, unk_token="."))
    spelling.pre_tokenizer, spelling.decoder = (
        pre_tokenizers.Metaspace(),
        decoders.Metaspace("▁", "never"),
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=spelling, eos_token=_TOKENS[-1])
    tokenizer.add_tokens([separator.value for separator in Separator], special_tokens=True)
    guide = ClassifierGuide(_Classifier())  # type: ignore[arg-type]
    recipes = [Procedure.from_text("rice", _FOODS[: n + 1]) for n in range(_RECIPES)]
    plans = [[(n + step) % _STAGES for step in range(2)] for n in range(_RECIPES)]
    found = []
    for width, ending in [(4, -1.0), (3, 1.5)]:  # texts that run on, and texts that end early
        options = {"max_new_tokens": _LIMIT, "width": width, "alpha": 0.4, "no_repeat": 2}
        writer = Writer(Generator(_Model(ending), tokenizer), guide)
        found += writer.write_all(recipes, plans, Settings().decoding(method, **options))
    return [(one.instructions, one.truncated) for one in found]


def _logits(seed: str, count: int) -> list[float]:
    stream = random.Random(seed)
    return [4 * stream.random() for _ in range(count)]


class _Model:
    """A `StatelessModel` whose next token depends on the last one and on its position."""

    device = torch.device("cpu")
    generation_config = SimpleNamespace(eos_token_id=None)
    config = SimpleNamespace(get_text_config=lambda: SimpleNamespace(vocab_size=len(_TOKENS)))

    def __init__(self, ending: float) -> None:
        self._after = torch.tensor([_logits(token, len(_TOKENS)) for token in _TOKENS])
        self._at = torch.tensor([_logits(str(n), len(_TOKENS)) for n in range(2 * _LIMIT)])
        self._after[:, -len(Separator) : -2] = -20  # only a step's end and the recipe's can come
        self._after[:, -1] += ending

    def empty_cache(self, rows: int) -> list[Tensor]:
        return [torch.zeros(rows, 1, 1, 1)]

    def run(
        self, tokens: Tensor, positions: Tensor, mask: Tensor, cache: list[Tensor], wanted: range
    ) -> tuple[Tensor, list[Tensor]]:
        logits = self._after[tokens] + self._at[positions]
        return logits[:, wanted], [torch.zeros(len(tokens), 1, tokens.shape[1], 1)]


class _Classifier:
    def log_probs(self, steps: Sequence[str]) -> Tensor:
        return torch.tensor([_logits(step, _STAGES) for step in steps]).log_softmax(1)

    def bounds(self, steps: Sequence[str]) -> tuple[Tensor, Tensor]:
        found = self.log_probs(steps)
        return found - 0.1, (found + 0.1).clamp(max=0)
