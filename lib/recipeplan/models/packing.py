"""Faster layers on a CPU: packed weights for linear layers."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_DECODING_ROWS, _TRAINING_ROWS = 32, 512

# oneDNN makes a kernel for each number of rows, and would keep hundreds of megabytes of them.
for _name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_name, "160")


class _PackedLinear(nn.Module):
    """Keeps its weight in oneDNN's layout. A plain product packs the weight again at each token."""

    def __init__(self, weight: Tensor, bias: Tensor | None, rows: int, gelu: bool = False) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), rows)
        self._bias = None if bias is None else bias.clone()
        self._then: tuple[Any, ...] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, inputs: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._weight, self._bias, *self._then
        )
        return product


class _FrozenProduct(torch.autograd.Function):
    """A packed layer that passes gradients back through its packed transpose."""

    @staticmethod
    def forward(context: Any, layer: nn.Module, transpose: nn.Module, inputs: Tensor) -> Any:
        context.transpose = transpose
        return layer(inputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.transpose(gradients[0].contiguous())


def linear(layer: nn.Linear, gelu: bool, dtype: torch.dtype) -> nn.Module:
    """One layer for inference, with a GELU after it if asked. It is packed if it can be."""
    if _can_pack(layer.weight):
        return _PackedLinear(
            layer.weight.data.to(dtype), layer.bias.data.to(dtype), _TRAINING_ROWS, gelu
        )
    return nn.Sequential(layer, nn.GELU()) if gelu else layer


def has_fast_bfloat16(model: nn.Module) -> bool:
    """Whether it is in float32 on a CPU that multiplies bfloat16 twice as fast."""
    return _can_pack(next(model.parameters())) and bool(
        torch.cpu.get_capabilities().get("avx512_bf16")
    )


def pack_linear_layers(model: nn.Module) -> None:
    """Swap the layers in place, for inference only. Other devices and precisions are left alone."""
    for parent, name, weight, bias in _linear_layers(model):
        setattr(parent, name, _PackedLinear(weight, bias, _DECODING_ROWS))
    release_file(model)


def release_file(model: nn.Module) -> None:
    """Copy what is left of a packed model. One view keeps a whole mapped checkpoint in memory."""
    for weight in model.parameters():
        if _can_pack(weight):
            weight.data = weight.data.clone()


def pack_adapted_layers(model: nn.Module) -> None:
    """For training: the frozen layers under LoRA adapters, which keep their own weights too."""
    for parent, name, weight, bias in _linear_layers(model):
        if name == "base_layer" and hasattr(parent, "lora_A"):
            layer = _PackedLinear(weight, bias, _TRAINING_ROWS)
            transpose = _PackedLinear(weight.T, None, _TRAINING_ROWS)
            getattr(parent, name).forward = partial(_FrozenProduct.apply, layer, transpose)


def _linear_layers(model: nn.Module) -> Iterator[tuple[nn.Module, str, Tensor, Tensor | None]]:
    """Each layer that can be packed: its parent, its name there, its weight and its bias."""
    if not _can_pack(next(model.parameters())):
        return
    # The list holds no layer itself, so a swapped one is freed at once.
    for parent in [module for module in model.modules() if list(module.children())]:
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear | Conv1D):
                weight = layer.weight.data if isinstance(layer, nn.Linear) else layer.weight.data.T
                yield parent, name, weight, None if layer.bias is None else layer.bias.data


def _can_pack(weight: Tensor) -> bool:
    is_cpu = weight.device.type == "cpu" and torch.backends.mkldnn.is_available()
    return is_cpu and weight.dtype == torch.float32
