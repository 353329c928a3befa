"""Faster linear layers for decoding on a CPU."""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_TYPICAL_ROWS = 32


class _PackedLinear(nn.Module):
    """Keeps its weight in oneDNN's layout. A plain product packs the weight again at each token."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
        self._bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._weight, self._bias, "none", [], ""
        )
        return product


def pack_linear_layers(model: nn.Module) -> None:
    """Swap the layers in place, for inference only. Other devices and precisions are left alone."""
    first = next(model.parameters())
    supported = torch.backends.mkldnn.is_available() and hasattr(
        torch.ops.mkldnn, "_reorder_linear_weight"
    )
    if not supported or first.device.type != "cpu" or first.dtype != torch.float32:
        return
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear | Conv1D):
                weight = layer.weight.data if isinstance(layer, nn.Linear) else layer.weight.data.T
                bias = None if layer.bias is None else layer.bias.data
                setattr(parent, name, _PackedLinear(weight, bias))
