import pytest
import torch
from datasets import Dataset

from recipeplan.recipes import Procedure
from recipeplan.settings import Scratch, Translating
from recipeplan.translation.task import translation_task

RECIPES = [
    Procedure.from_text("Tea", ["tea"], ["Brew it.", "Pour, hot!"], "1"),
    Procedure.from_text("Rice Pot", ["2 cups rice", "salt (optional)", "oil"], ["Boil rice."], "2"),
]
LINES = [line for r in RECIPES for line in (r.title, *r.ingredients, *r.instructions)]
SIZES = {"vocabulary": 330, "width": 32, "feed_forward": 32, "dropout": 0.0, "updates": 80}


@pytest.fixture(scope="session")
def recipes():
    return RECIPES


@pytest.fixture(
    scope="module",
    params=["lstm", "lstm tied", "cnn", "cnn tied", "transformer tied", "gpt2", "bart"],
)
def settings(request, tmp_path_factory):
    """Each architecture, small. The two pretrained kinds get a small vocabulary too, for speed."""
    if request.param not in ("gpt2", "bart"):
        layers = {"layers": 2, "convolutions": "1x24x3+1x32x3+1x16x1"}
        base, _, tied = request.param.partition(" ")
        return Scratch(base, 1, 2, 1e-2, 5, smoothing=0.05, tied=bool(tied), **SIZES, **layers)
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, BartConfig, GPT2Config

    from recipeplan.translation.networks import learn_vocabulary

    torch.manual_seed(0)
    folder, tokenizer = tmp_path_factory.mktemp("base"), learn_vocabulary(LINES, 330)
    shared = {"vocab_size": len(tokenizer), "eos_token_id": 1, "bos_token_id": 1}
    if request.param == "gpt2":
        config = GPT2Config(n_embd=32, n_layer=1, n_head=2, **shared)
        model = AutoModelForCausalLM.from_config(config)
    else:
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        sides = {f"{s}_{k}": v for s in ("encoder", "decoder") for k, v in sizes.items()}
        config = BartConfig(
            d_model=32,
            pad_token_id=0,
            decoder_start_token_id=1,
            dropout=0.0,
            init_std=0.1,
            **shared,
            **sides,
        )
        model = AutoModelForSeq2SeqLM.from_config(config)
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return Translating(str(folder), 1, 2, 1e-2, 5, updates=80)


@pytest.fixture(scope="module")
def task(settings):
    rows = [
        {"id": r.id, "title": r.title, "ingredients": r.ingredients, "instructions": r.instructions}
        for r in RECIPES
    ]
    return translation_task(Dataset.from_list(rows), RECIPES, ["P2"], settings, {})
