"""What the decoding loop itself costs, when the model and the guide cost next to nothing."""

import math
import time
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from recipeplan.benchmark.decoders import Decoded, Work, library_greedy
from recipeplan.benchmark.random_models import (
    FIRST_WORD,
    config_of,
    made_up_recipes,
    word_tokenizer,
)
from recipeplan.decoding.methods import Guide
from recipeplan.models.generator import Generator
from recipeplan.recipes.markup import Separator
from recipeplan.runtime.devices import Placement
from recipeplan.settings import Decoding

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
    generator, recipes = Generator(model, tokenizer), made_up_recipes(rows, 4)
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
    tokenizer, config = word_tokenizer(_VOCABULARY), config_of("gpt2", _VOCABULARY, _WIDTH, 1, 1, 0)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config)
        model.lm_head = torch.nn.Linear(_WIDTH, _VOCABULARY)
        model.lm_head.bias[:FIRST_WORD] = -100
        model.lm_head.bias[tokenizer.convert_tokens_to_ids(Separator.INSTR_NEXT.value)] = (
            _STEP_END_BIAS
        )
    return model.to(placement.torch_device()).eval(), tokenizer
