"""The 8-bit engine against transformers, on random Llamas whose heads share their keys."""

import subprocess
import sys
from itertools import chain

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from recipeplan import RecipeplanError
from recipeplan.decoding.core import read
from recipeplan.decoding.loop import decode
from recipeplan.models import int8, loading
from recipeplan.models.generator import Generator
from recipeplan.runtime.devices import Placement

INT8 = Placement.of("auto", "int8")


MULTIPLIERS = {"embedding_multiplier": 3.0, "residual_multiplier": 0.5, "attention_multiplier": 0.1}
KINDS = {
    "llama": {},
    "smollm3": {"no_rope_layers": [1, 0], "pad_token_id": 0},
    "granite": {**MULTIPLIERS, "logits_scaling": 2.0},
}


@pytest.fixture(scope="module")
def saved(request, tmp_path_factory, any_model):
    """The checkpoint's folder, the model as it is, and the model in 8 bits."""
    torch.manual_seed(0)
    kind, folder = getattr(request, "param", "llama"), tmp_path_factory.mktemp("llama")
    sizes = {"vocab_size": 40, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = AutoConfig.for_model(kind, initializer_range=0.2, **sizes, **heads, **KINDS[kind])
    exact = AutoModelForCausalLM.from_config(config)
    for part in (exact, AutoTokenizer.from_pretrained(any_model)):
        part.save_pretrained(folder)
    with pytest.MonkeyPatch.context() as patch:
        cache = tmp_path_factory.mktemp("cache")
        patch.setattr(int8, "cache_folder", lambda: cache)
        yield folder, exact.eval().requires_grad_(False), Generator.load(folder, INT8).model


@pytest.mark.parametrize("saved", ["smollm3", "granite", "llama"], indirect=True)
def test_a_whole_text_has_nearly_the_same_logits(saved):
    _, exact, quantized = saved
    ids = torch.randint(40, (2, 30), generator=torch.Generator().manual_seed(0))
    error = (quantized(ids).logits - exact(ids).logits).std()
    assert 0 < error < 0.05 * exact(ids).logits.std()


def test_beams_that_fork_at_random_see_only_their_own_tokens(saved):
    """Recipes end at different times, others take their rows, and the cache grows meanwhile."""
    _, exact, quantized = saved
    stream, errors = torch.Generator().manual_seed(0), []
    prompts = [torch.randint(40, (n,), generator=stream).tolist() for n in (3, 70, 9, 1, 20)]

    class Search:
        def __init__(self, position):
            self.left, self.done = (25, 4, 12, 7, 3)[position], False

    def choose(batch, log_probs, searches):
        read(batch, log_probs)
        for row, one in enumerate(searches):
            text = batch.tokens[row, -1, : batch.lengths[row, -1]]
            errors.append(
                (log_probs[row, -1] - exact(text[None]).logits[0, -1].log_softmax(0)).std()
            )
            one.left -= 1
            one.done = not one.left
        shape = len(searches), 3
        parents = torch.randint(log_probs.shape[1], shape, generator=stream)
        return parents, torch.randint(40, shape, generator=stream)

    ended = chain.from_iterable(decode(quantized, prompts, Search, choose, 25, 3, 6))
    assert len(list(ended)) == 5 and max(errors) < 0.15


def test_the_saved_weights_are_reused_until_the_checkpoint_changes(saved, monkeypatch):
    folder, exact, _ = saved
    monkeypatch.setattr(int8, "__name__", "no_such_module")
    Generator.load(folder, INT8)
    exact.save_pretrained(folder)
    with pytest.raises(RecipeplanError, match=r"could not save 8-bit weights.*no_such_module"):
        Generator.load(folder, INT8)


def test_only_a_large_model_is_quantized_unasked(saved, monkeypatch):
    monkeypatch.setattr(int8, "Int8Model", lambda *_: "quantized")
    name, automatic = str(saved[0]), Placement("cpu", "auto")
    assert loading.load_int8(name, automatic) is None
    monkeypatch.setattr(loading, "_LARGE", 1000)
    assert loading.load_int8(name, automatic) == "quantized"
    assert loading.load_int8(name, Placement("cpu", "float32")) is None


def test_what_cannot_be_quantized_is_refused():
    with pytest.raises(RecipeplanError, match="need a whole Llama, SmolLM3 or Granite"):
        Generator.load("openai-community/gpt2", INT8)
    with pytest.raises(RecipeplanError, match="only on the CPU"):
        Placement.of("cuda", "int8")


def test_openvino_s_telemetry_is_never_loaded():
    code = "import sys, recipeplan.models.int8; print(sys.modules['openvino_telemetry'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "None"
