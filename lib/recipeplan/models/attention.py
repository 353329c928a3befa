"""Attention for one new token on a CPU, where two plain products beat torch's fused kernel."""

from typing import Any

from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "recipeplan_sdpa"


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> Any:
    rows, heads, tokens, width = query.shape
    if tokens > 1 or rows == 1 or attention_mask is None or not attention_mask.is_floating_point():
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    scaled = query * (options.get("scaling") or width**-0.5)
    by_key_head = scaled.view(rows, key.shape[1], -1, width)  # heads can share their keys
    weights = ((key @ by_key_head.mT).mT + attention_mask).softmax(-1)
    return (weights @ value).view(rows, 1, heads, -1), None


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, sdpa_mask)


def use_cpu_attention(model: Any) -> None:
    """For the architectures that it is tested on."""
    if model.device.type == "cpu" and model.config.model_type in ("gpt2", "llama"):
        model.set_attn_implementation(_NAME)
