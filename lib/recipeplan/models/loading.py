"""Loading and saving models: a base from the hub, new tokens, LoRA adapters, and their card."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import AddedToken
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
)
from transformers.utils import cached_file, logging

from recipeplan.decoding.layout import token_ids
from recipeplan.errors import MissingResource, RecipeplanError, first_line
from recipeplan.recipes.schema import Schema, cooking_schema
from recipeplan.recipes.words import Separator, prompt_pieces
from recipeplan.runtime.devices import AUTO, FLOAT32, INT8, Placement, cores
from recipeplan.runtime.files import read_json, write_json

CARD, FORMAT = "recipeplan.json", 1  # is saved beside trained weights, and says how they were made
ADAPTER, _ADAPTER_CONFIG = "adapter_model.safetensors", "adapter_config.json"
_LLAMAS = ("llama", "smollm3", "granite")  # what `int8.build` builds
_LARGE = 8e8  # weights in its layers
_FEWEST_TOKENS = 16  # transformers gives a tokenizer whose files it lacks only its special tokens
_FIRST_WORDS = 10  # the likeliest, which show whether a model writes a space after a separator

# Each architecture has its own names for its sizes; a config takes those that it knows.
_TINY = {
    **dict.fromkeys(["n_embd", "dim", "d_model"], 32),
    **dict.fromkeys(["hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"], 64),
    **dict.fromkeys(["n_layer", "n_layers", "encoder_layers", "decoder_layers"], 2),
    **dict.fromkeys(["n_head", "n_heads", "encoder_attention_heads", "decoder_attention_heads"], 2),
}
IGNORED = -100  # a label that takes no part in the loss


def read_card(folder: Path) -> dict[str, Any]:
    """How the weights in a folder were made; empty for a checkpoint from elsewhere."""
    if not (folder / CARD).is_file():
        return {}
    card: dict[str, Any] = read_json(folder / CARD)
    if card["format"] > FORMAT:
        raise RecipeplanError(
            f"{folder} has weights format {card['format']}; upgrade recipeplan to read it"
        )
    return card


def stages_of(folder: Path) -> list[str]:
    """What the label ids of these weights mean. A checkpoint with no card has Liu et al.'s."""
    return list(read_card(folder).get("stages") or cooking_schema().names)


def check_schema(folder: Path, schema: Schema, advice: str = "") -> None:
    if (stages := stages_of(folder)) != list(schema.names):
        raise RecipeplanError(
            f"the weights in {folder} were trained for the stages {', '.join(stages)}, "
            f"but the schema has {', '.join(schema.names)}{advice}"
        )


def stage_tokens(schema: Schema) -> list[str]:
    """The tokens that a planner is given for the stages."""
    return [f"<{index}>" for index in range(len(schema.names))]


def _pretrained(kind: Any, name: str, **options: Any) -> Any:
    """From the hub's cache if it is there, so that a cached model needs no network."""
    local: dict[str, Any] = {"local_files_only": True}
    if kind not in (AutoConfig, AutoTokenizer):  # or it still asks the hub for an adapter
        local["adapter_kwargs"] = dict(local)
    if not Path(name).is_dir():
        with suppress(OSError, ValueError, TypeError):  # as it reports files that it lacks
            found = kind.from_pretrained(name, **local, **options)
            if kind is not AutoTokenizer or len(found) > _FEWEST_TOKENS:
                return found
    try:
        return kind.from_pretrained(name, **options)
    except (OSError, ValueError, ImportError) as error:
        raise MissingResource(
            f"could not load the model {name!r}: {first_line(error).rstrip('.')}. "
            "Check the name or folder, and that huggingface.co can be reached"
        ) from error


def _load_weights(kind: Any, name: str, needs_head: bool = True, **options: Any) -> Any:
    """Refuses a checkpoint that lacks some, since transformers would draw them at random."""
    # On a GPU it would also fetch kernels from the hub, which fails offline.
    model, report = _pretrained(kind, name, output_loading_info=True, use_kernels=False, **options)
    needed = "" if needs_head else f"{model.base_model_prefix}."
    missing = sorted(
        k for k in report["missing_keys"] if k.startswith(needed) and "pooler" not in k
    )
    if missing:
        others = "".join(f", and has {key}" for key in sorted(report["unexpected_keys"])[:1])
        raise RecipeplanError(
            f"{name} lacks {len(missing)} of the weights of a {type(model).__name__}, "
            f"such as {missing[0]}{others}. Save the model itself with save_pretrained"
        )
    return model


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' report of a head that is new or left over, where that is as meant."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def load_config(name: str, **options: Any) -> Any:
    return _pretrained(AutoConfig, name, **options)


def load_tokenizer(name: str) -> Any:
    """An adapter that was saved without one has its base model's."""
    has_own = Path(name, "tokenizer_config.json").is_file()
    return _pretrained(AutoTokenizer, name if has_own else _base_of(name) or name)


def _base_of(name: str) -> str:
    """The model that the PEFT adapter in this folder adapts. Empty if it holds no adapter."""
    if not (path := Path(name, _ADAPTER_CONFIG)).is_file():
        return ""
    return str(read_card(Path(name)).get("base") or read_json(path)["base_model_name_or_path"])


def takes_int8(name: str, placement: Placement) -> bool:
    """Whether 8-bit weights are asked for, or the model is large and on a CPU."""
    is_asked, is_cpu = placement.dtype == INT8, placement.torch_device().type == "cpu"
    if not (is_asked or (placement.dtype == AUTO and is_cpu)):
        return False
    config = None if _base_of(name) else load_config(name)
    if not (config and _is_plain_llama(config)):
        if is_asked:
            raise RecipeplanError(
                f"8-bit weights need a whole Llama, SmolLM3 or Granite model, which {name} is not"
            )
        return False
    layer = config.hidden_size * (4 * config.hidden_size + 3 * config.intermediate_size)
    is_rounded = is_asked or layer * config.num_hidden_layers >= _LARGE
    if is_rounded and getattr(config, "quantization_config", None):
        raise RecipeplanError(
            f"{name} is quantised already, and cannot be given 8-bit weights. "
            "Name the model that it was made from"
        )
    return is_rounded


def load_int8(name: str, placement: Placement) -> Any:
    """The model with 8-bit weights, or None if it is not to have them."""
    if not takes_int8(name, placement):
        return None
    from recipeplan.models.int8 import Int8Model, graph_of

    def folder() -> Path:
        return Path(cached_file(name, "config.json", local_files_only=True)).parent

    if not graph_of(folder()).exists():
        _load_weights(AutoModelForCausalLM, name, dtype=AUTO)  # to download and check them
    torch.set_num_threads(min(torch.get_num_threads(), cores()))
    return Int8Model(folder(), load_config(name))


def _is_plain_llama(config: Any) -> bool:
    if config.model_type not in _LLAMAS or config.hidden_act != "silu":
        return False
    has_bias = config.attention_bias or config.mlp_bias
    has_fixed_angles = config.rope_parameters["rope_type"] in ("default", "llama3", "linear")
    return has_fixed_angles and not (has_bias or getattr(config, "use_sliding_window", False))


def fetch_model(name: str, weights: bool = True) -> None:
    """Download it now, if it is not in the hub's cache."""
    load_tokenizer(name)
    (architecture, *_) = load_config(name).architectures or [""]
    if weights:  # its own class also fetches its settings for generation
        with quietly():
            _pretrained(getattr(transformers, architecture, AutoModel), name)


def load_base(
    auto_class: Any,
    name: str,
    new_tokens: Sequence[str] = (),
    tiny: bool = False,
    dtype: torch.dtype = torch.float32,
    needs_head: bool = False,
    **options: Any,
) -> tuple[PreTrainedModel, Any]:
    """A pretrained model and its tokenizer, with one id and one embedding for each new token."""
    torch.set_num_threads(min(torch.get_num_threads(), cores()))  # torch knows of no quota
    config, tokenizer = load_config(name, **options), load_tokenizer(name)
    if getattr(config, "activation_function", None) == "gelu_new":
        config.activation_function = "gelu_pytorch_tanh"  # the same function in one kernel
    if tiny:
        config.update({size: value for size, value in _TINY.items() if size in vars(config)})
        model = auto_class.from_config(config, dtype=dtype)
    else:
        model = _load_weights(auto_class, name, needs_head, config=config, dtype=dtype)
    known = len(tokenizer)
    if tokenizer.add_tokens(list(new_tokens), special_tokens=True) and len(tokenizer) > known:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    return model, tokenizer


def save_trained(model: Any, tokenizer: Any, folder: Path, card: dict[str, Any]) -> None:
    """An adapter in half precision, or else the whole model, with the card that reloads it."""
    if hasattr(model, "peft_config"):
        from peft import get_peft_model_state_dict
        from safetensors.torch import save_file

        weights = get_peft_model_state_dict(model, save_embedding_layers=False)
        halved = {name: weight.to("cpu", torch.half, copy=True) for name, weight in weights.items()}
        save_file(halved, folder / ADAPTER)
        model.peft_config["default"].save_pretrained(folder)
    else:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    ids = tokenizer.convert_tokens_to_ids(card["new_tokens"])
    write_json(folder / CARD, {"format": FORMAT, **card, "new_token_ids": ids})
    for path in folder.glob("*.safetensors"):  # which are written for their owner alone
        shutil.copymode(folder / CARD, path)


def load_trained(
    auto_class: Any,
    source: str | Path,
    placement: Placement = FLOAT32,
    tiny: bool = False,
    **options: Any,
) -> tuple[PreTrainedModel, Any]:
    """A whole checkpoint, or the folder of a PEFT adapter, ready for inference."""
    folder, device = Path(source), placement.torch_device()
    # Not a later cast, which would round the rotary frequencies too.
    options["dtype"] = placement.torch_dtype()
    card = read_card(folder)
    if _base_of(str(source)):
        with quietly():
            model, tokenizer = _load_adapted(auto_class, folder, card, **options)
    else:
        with torch.random.fork_rng(devices=[], enabled=tiny):
            if tiny:  # the same random model each time
                torch.manual_seed(0)
            model, tokenizer = load_base(
                auto_class, str(source), (), tiny, needs_head=True, **options
            )
    if card and tokenizer.convert_tokens_to_ids(card["new_tokens"]) != card["new_token_ids"]:
        raise RecipeplanError(
            f"the vocabulary of {card['base']} no longer fits the weights in {folder}: "
            "its added tokens have other ids than in training"
        )
    keep_logits_in_float32(model)
    model = model.to(device).eval().requires_grad_(False)
    if auto_class is AutoModelForCausalLM and "trained_on" not in card:  # someone else trained it
        tokenizer = with_learnt_spacing(model, tokenizer)
    return model, tokenizer


def _load_adapted(
    auto_class: Any, folder: Path, card: dict[str, Any], **options: Any
) -> tuple[PreTrainedModel, Any]:
    """The base, with the adapter merged in. A card or the folder's tokenizer has any new tokens."""
    from peft import PeftModel

    base, checks = _base_of(str(folder)), {} if card else {"strict_adapter_check": "error"}
    model, tokenizer = load_base(auto_class, base, card.get("new_tokens", ()), **options)
    if not card:
        tokenizer = load_tokenizer(str(folder))
        if len(tokenizer) > model.get_input_embeddings().num_embeddings:
            model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    try:
        adapted = PeftModel.from_pretrained(model, folder, torch_device="cpu", **checks)
    except (RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())[:300]
        raise RecipeplanError(f"the adapter in {folder} does not fit {base}: {cause}") from error
    return adapted.merge_and_unload(), tokenizer


@torch.inference_mode()
def with_learnt_spacing(model: Any, tokenizer: Any) -> Any:
    """The tokenizer, or a copy that drops the space after a separator, if the model saw none.

    Liu et al.'s did so in training, and no file says it. So the model is asked how a step begins.
    """
    separators = [separator.value for separator in Separator]
    if not tokenizer.get_added_vocab().keys() >= set(separators):
        return tokenizer
    prompt = "".join(getattr(piece, "value", piece) for piece in prompt_pieces("Tea", ["tea"]))
    ids = torch.tensor([tokenizer.encode(prompt, add_special_tokens=False)], device=model.device)
    likeliest = model(ids).logits[0, -1, : tokenizer.vocab_size].topk(_FIRST_WORDS).indices
    words = tokenizer.convert_ids_to_tokens(likeliest.tolist())
    if sum(word.startswith(("Ġ", "▁")) for word in words) > 1:  # a tokenizer's marks for a space
        return tokenizer
    tokenizer = deepcopy(tokenizer)
    tokenizer.add_tokens([AddedToken(one, rstrip=True, special=True) for one in separators], True)
    return tokenizer


class _Float32Linear(torch.nn.Linear):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return super().forward(inputs.float())


def keep_logits_in_float32(model: Any) -> None:
    """GPT-2's logits are near -100, where bfloat16 counts in steps of 0.5."""
    head = model.get_output_embeddings()
    if isinstance(head, torch.nn.Linear) and head.weight.dtype != torch.float32:
        exact = _Float32Linear(head.in_features, head.out_features, head.bias is not None, "meta")
        weights = {name: getattr(head, name).float() for name in exact.state_dict()}
        exact.load_state_dict(weights, assign=True)
        model.set_output_embeddings(exact)


def copy_checkpoint(role: str, source: str, schema: Schema, folder: Path) -> None:
    """Take in a model trained elsewhere. Refuses one that lacks Liu et al.'s tokens or labels."""
    auto_class, tokens = {
        "generator": (AutoModelForCausalLM, [separator.value for separator in Separator]),
        "planner": (AutoModelForSeq2SeqLM, stage_tokens(schema)),
        "classifier": (AutoModelForSequenceClassification, []),
    }[role]
    if role != "generator":
        check_schema(Path(source), schema)
    if role == "classifier" and (count := load_config(source).num_labels) != len(schema.names):
        raise RecipeplanError(f"{source} has {count} labels, for {len(schema.names)} stages")
    model, tokenizer = load_trained(auto_class, source)
    token_ids(tokenizer, tokens)
    card = {"base": source, "new_tokens": tokens}
    save_trained(
        model, tokenizer, folder, card if role == "generator" else card | {"stages": schema.names}
    )
