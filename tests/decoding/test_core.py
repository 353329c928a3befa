import random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, BartConfig, BartForConditionalGeneration

from recipeplan.decoding import core, engines
from recipeplan.decoding.core import Batch, prefill, read, reorder, retire, select, step
from recipeplan.decoding.engines import Causal, OwnCache, open_engine

SIZES = {"vocab_size": 12, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.3}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 16}


def whole_pass(model, prompt, written):
    if not model.config.is_encoder_decoder:
        return model(torch.tensor([prompt + written], device=model.device)).logits[0, -1]
    ids = (torch.tensor([row], device=model.device) for row in (prompt, [2, 0, *written]))
    return model(next(ids), decoder_input_ids=next(ids)).logits[0, -1]


@torch.inference_mode()
def walk(model, prompts, passes):
    """Add, fork, hold back and end at random, and check each beam against a pass of its own."""
    stream, batch = random.Random(0), Batch.empty(open_engine(model, 8), 40)
    recipes, tokens = [], batch.lengths  # each recipe's prompt, and its beams' outputs
    for _ in range(passes):
        if not recipes or (batch.engine.refills and stream.random() < 0.4):
            new = stream.sample(prompts, 3)
            last = prefill(batch, new)
            tokens = torch.cat([tokens, last.expand(-1, tokens.shape[1])]) if recipes else last
            recipes += [(prompt, [[]] * tokens.shape[1]) for prompt in new]
        found = read(batch, step(batch, tokens))
        for (prompt, beams), rows in zip(recipes, found, strict=True):
            expected = [whole_pass(model, prompt, beam) for beam in beams[: len(rows)]]
            torch.testing.assert_close(
                rows, torch.stack(expected).log_softmax(-1).cpu(), atol=1e-3, rtol=0
            )

        fed = stream.randint(1, 3)  # and one more beam waits
        parents = [stream.choices(range(len(beams)), k=fed + 1) for _, beams in recipes]
        chosen = [stream.choices(range(12), k=fed) for _ in recipes]
        reorder(batch, tokens.new_tensor(parents))
        recipes = [
            (prompt, [beams[parent] + own[n : n + 1] for n, parent in enumerate(forks)])
            for (prompt, beams), forks, own in zip(recipes, parents, chosen, strict=True)
        ]
        kept = stream.sample(range(len(recipes)), len(recipes) - (stream.random() < 0.5))
        retire(batch, kept)
        recipes, tokens = [recipes[row] for row in kept], tokens.new_tensor(chosen)[kept]


@pytest.fixture(params=["exact shapes", "a GPU's buckets"])
def shapes(request, monkeypatch):
    monkeypatch.setattr(engines, "_CPU_PROMPT_TOKENS", 20)
    monkeypatch.setattr(engines, "_GROWTH", 8)
    if request.param != "exact shapes":
        monkeypatch.setattr(core, "_CPU_COLUMNS", 64)
        monkeypatch.setattr(engines, "row_bucket", lambda rows, _: core.round_up(rows, 4))


def test_beams_that_fork_wait_and_end_equal_passes_without_a_cache(model, prompts, shapes):
    walk(model, prompts, 16)


def test_so_do_bart_s(prompts, shapes, device):
    torch.manual_seed(0)
    sizes = {
        f"{side}coder_{name}": 2
        for side in ("en", "de")
        for name in ("layers", "attention_heads", "ffn_dim")
    }
    model = BartForConditionalGeneration(
        BartConfig(vocab_size=12, d_model=16, init_std=0.3, **sizes)
    )
    walk(model.to(device).eval(), prompts, 12)


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("qwen3", {**HEADS, "head_dim": 8}, Causal),
        ("opt", {"num_attention_heads": 2, "ffn_dim": 16, "word_embed_proj_dim": 16}, Causal),
        ("mistral", {**HEADS, "sliding_window": 4}, OwnCache),
        ("bloom", {"num_attention_heads": 2}, OwnCache),
        ("mamba", {"state_size": 4}, OwnCache),
        ("lfm2", {**HEADS, "layer_types": ["conv", "full_attention"]}, OwnCache),
    ],
)
def test_so_do_those_of_other_architectures(prompts, kind, options, expected):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES, **options)).eval()
    assert type(open_engine(model, 8)) is expected
    walk(model, prompts, 8)


def test_select_ranks_across_beams_and_gives_a_tie_to_the_earlier():
    scores, tokens = torch.tensor([[[1.0, 3.0], [3.0, 2.0]]]), torch.tensor([[[5, 6], [7, 8]]])
    assert [part.tolist() for part in select(scores, tokens, 3)] == [
        [[3, 3, 2]],
        [[0, 1, 1]],
        [[6, 7, 8]],
    ]


@torch.inference_mode()
def test_the_columns_of_dropped_beams_are_used_again(model):
    batch = Batch.empty(open_engine(model, 8), 40)
    tokens = prefill(batch, [[3, 4]])
    for _ in range(30):
        read(batch, step(batch, tokens))
        reorder(batch, tokens.new_zeros(1, 5))
        tokens = tokens.new_tensor([[2, 3, 4, 5, 6]])
    assert batch.reach <= 31 + 4
