"""Checkpoints in the many ways that people save them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants, try_to_load_from_cache
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from recipeplan import RecipeplanError
from recipeplan.models import int8, loading
from recipeplan.models.generator import Generator
from recipeplan.recipes.words import Separator
from recipeplan.runtime.devices import Placement

GPT2, IDS = "openai-community/gpt2", torch.tensor([[5, 6, 7]])
EXACT, INT8 = Placement("cpu"), Placement.of("cpu", "int8")


@pytest.fixture
def copy(any_model, tmp_path, monkeypatch):
    monkeypatch.setenv("RECIPEPLAN_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(any_model, tmp_path / "model")


def logits(folder):
    return Generator.load(folder, EXACT).model(IDS).logits


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("placement", [EXACT, INT8])
def test_missing_weights_are_refused_by_name(copy, placement):
    weights = load_file(copy / "model.safetensors")
    save_file({f"_orig_mod.{k}": v for k, v in weights.items()}, copy / "model.safetensors")
    with pytest.raises(RecipeplanError, match=r"lacks 12 of the weights.*lm_head.*has _orig_mod"):
        Generator.load(copy, placement)


def test_only_a_model_that_is_yet_to_be_trained_may_lack_its_head(any_model):
    loading.load_base(AutoModelForSequenceClassification, str(any_model))
    with pytest.raises(RecipeplanError, match=r"lacks 1 of the weights.*score\.weight"):
        loading.load_trained(AutoModelForSequenceClassification, any_model)


def test_no_kernel_is_fetched_from_the_hub(any_model):
    assert not loading.load_base(AutoModelForCausalLM, str(any_model))[0].use_kernels


def test_a_model_is_not_quantised_twice(copy):
    configure(copy, quantization_config={"quant_method": "fp8"})
    with pytest.raises(RecipeplanError, match="is quantised already"):
        Generator.load(copy, INT8)


@pytest.mark.parametrize("form", ["leftovers", "bin", "head-only"])
def test_8_bit_weights_are_those_that_transformers_reads(copy, form, monkeypatch):
    whole = copy / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(whole).items()}
    if form == "leftovers":
        for mark in ("-old", ".backup", "_v0", "_first", "-draft"):
            stale = {"model.norm.weight": -weights["model.norm.weight"]}
            save_file(stale, copy / f"model{mark}.safetensors")
    elif form == "bin":
        torch.save(weights, copy / "pytorch_model.bin")
        whole.unlink()
    else:
        configure(copy, tie_word_embeddings=True)
        del weights["model.embed_tokens.weight"]
        save_file(weights, whole)
    monkeypatch.setattr(int8, "_MAPPED_BYTES", 1e5)
    int8.convert(copy, int8.graph_of(copy))  # here, since a process of its own takes seconds
    rounded, exact = Generator.load(copy, INT8).model(IDS).logits, logits(copy)
    assert 0 < (rounded - exact).std() < 0.05 * exact.std()


@pytest.mark.parametrize("added", [[], [f"<dish {n}>" for n in range(10)]], ids=["lora", "added"])
def test_a_peft_adapter_loads_on_its_base(any_model, tmp_path, added):
    model = AutoModelForCausalLM.from_pretrained(any_model)
    if added:
        tokenizer = AutoTokenizer.from_pretrained(any_model)
        tokenizer.add_tokens(added, special_tokens=True)
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        tokenizer.save_pretrained(tmp_path)
    lora = LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False)
    (adapted := get_peft_model(model, lora)).save_pretrained(tmp_path)
    assert torch.allclose(logits(tmp_path), adapted(IDS).logits, atol=1e-3)
    assert not torch.allclose(logits(tmp_path)[..., :99], logits(any_model)[..., :99], atol=1e-2)

    weights = load_file(path := tmp_path / loading.ADAPTER)
    save_file({k: v.clone() for k, v in weights.items() if "lora_B" not in k}, path)
    with pytest.raises(RecipeplanError, match=r"does not fit.*missing adapter keys"):
        logits(tmp_path)


@pytest.mark.parametrize("space", ["", " "], ids=["as Liu et al. trained it", "as we do"])
def test_a_checkpoint_of_any_name_gets_the_spacing_that_it_learnt(tmp_path, space, schema):
    separators = [separator.value for separator in Separator]
    model, tokenizer = loading.load_base(AutoModelForCausalLM, GPT2, separators, tiny=True)
    words = "add mix cut put pour heat place cook beat melt open wash"
    first = [tokenizer.encode(space + word)[0] for word in words.split()]
    model.transformer.ln_f.bias.data[0] = model.lm_head.weight.data[first, 0] = 10
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "clone")
    loading.copy_checkpoint("generator", str(tmp_path / "clone"), schema, tmp_path)
    for folder in (tmp_path / "clone", tmp_path):
        assert Generator.load(folder).layout.target(["add"])[0] == first[0]


def test_a_model_of_which_the_cache_has_only_the_config_is_not_taken_from_it(tmp_path, monkeypatch):
    loading.load_config(GPT2)
    config = Path(try_to_load_from_cache(GPT2, "config.json"))
    (snapshot := tmp_path / config.parent.relative_to(constants.HF_HUB_CACHE)).mkdir(parents=True)
    shutil.copy(config, snapshot)
    shutil.copytree(config.parents[2] / "refs", snapshot.parents[1] / "refs")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    for kind in (AutoTokenizer, AutoModelForCausalLM):
        load = kind.from_pretrained
        monkeypatch.setattr(
            kind, "from_pretrained", lambda name, load=load, **k: load(name, **k) if k else "hub"
        )
        assert loading._pretrained(kind, GPT2) == "hub"
