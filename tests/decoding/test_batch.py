import random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from recipeplan.decoding import batch as batch_module
from recipeplan.decoding.batch import Batch, InPlaceBatch, open_batch

SIZES = {"vocab_size": 12, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.3}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 16}


@torch.inference_mode()
def walk(model, batch, prompts, passes):
    """End, fork, keep and resume rows at random, and check each against a pass of its own."""
    stream, rows, kept = random.Random(0), [list(prompt) for prompt in prompts], []
    for _ in range(passes):
        chosen = stream.randrange(len(rows))
        kept.append((batch.keep(chosen), rows[chosen]))
        options = [*enumerate(rows), stream.choice(kept)]
        parents = stream.choices(options, k=stream.randint(1, 2 * len(prompts)))
        tokens = [stream.randrange(12) for _ in parents]
        batch.advance([parent for parent, _ in parents], tokens)
        rows = [[*row, token] for (_, row), token in zip(parents, tokens, strict=True)]
        for row, found in zip(rows, batch.look_up([range(12)] * len(rows)), strict=True):
            logits = model(torch.tensor([row], device=model.device)).logits
            expected = logits[0, -1].log_softmax(-1).tolist()
            assert [c.log_prob for c in found] == pytest.approx(expected, abs=1e-3)


def test_rows_that_end_fork_and_resume_equal_passes_without_a_cache(model, prompts, monkeypatch):
    monkeypatch.setitem(batch_module._PROMPT_TOKENS_PER_PASS, model.device.type, 20)
    monkeypatch.setattr(batch_module, "_RECENT_COLUMNS", 3)
    walk(model, open_batch(model, prompts, 20, forks=2), prompts, 20)


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("mistral", {**HEADS, "sliding_window": 4}, InPlaceBatch),
        ("bloom", {"num_attention_heads": 2}, InPlaceBatch),
        ("mamba", {"state_size": 4}, Batch),
        ("lfm2", {**HEADS, "layer_types": ["conv", "full_attention"]}, Batch),
    ],
)
def test_so_do_those_of_other_architectures(prompts, kind, options, expected):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES, **options)).eval()
    batch = open_batch(model, prompts[:3], 8, forks=2)
    assert type(batch) is expected
    walk(model, batch, prompts[:3], 8)
