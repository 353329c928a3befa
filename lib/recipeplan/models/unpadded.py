"""BERT's and DistilBERT's logits, without the work that cannot change them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from recipeplan.decoding.tensors import padded
from recipeplan.models.packing import linear, release_file

# Each architecture's names for a layer's parts: query, key, value and output; then the rest.
_PARTS = {
    "distilbert": "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
    "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
    "bert": "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
}
_TEXTS, _TOKENS = 4, 16

Function = Callable[[Tensor], Tensor]


class _Layer(NamedTuple):
    query: Function
    key: Function
    value: Function
    output: Function
    first_norm: nn.Module
    widen: Function  # with the GELU
    narrow: Function
    second_norm: nn.Module


class UnpaddedClassifier:
    """Only attention sees padding. The last layer computes only the token that the head reads."""

    def __init__(self, model: Any, products: torch.dtype | None = None) -> None:
        """The layers' products can be in a coarser type than the model's own."""
        base, self._heads = model.base_model, model.config.num_attention_heads
        self._embed, self._device = base.embeddings, model.device
        self._dtype = products or model.dtype
        if model.config.model_type == "bert":
            layers, head = base.encoder.layer, [base.pooler.dense, nn.Tanh()]
        else:
            layers, head = base.transformer.layer, [model.pre_classifier, nn.ReLU()]
        self._head = nn.Sequential(*head, model.classifier)
        self._layers = [
            _layer(layer, _PARTS[model.config.model_type], self._dtype) for layer in layers
        ]
        norms = (part for layer in self._layers for part in (layer.first_norm, layer.second_norm))
        release_file(nn.ModuleList([self._embed, self._head, *norms]))

    @staticmethod
    def suits(config: Any) -> bool:
        activation = getattr(config, "activation", None) or getattr(config, "hidden_act", None)
        return config.model_type in _PARTS and activation == "gelu"

    def __call__(self, inputs: Sequence[Sequence[int]]) -> Tensor:
        # The indices are worked out on the host, so a GPU need not wait. Both kinds of rows are
        # rounded up, since each new number of them costs a CPU a new kernel.
        ids = padded([*inputs, *[inputs[0][:1]] * (-len(inputs) % _TEXTS)], -1)
        mask = ids >= 0
        real, places = mask.flatten().nonzero()[:, 0], mask.flatten().cumsum(0).view_as(mask) - 1
        real = pad(real, (0, -len(real) % _TOKENS))
        ids, mask, real, places = (x.to(self._device) for x in (ids, mask, real, places))
        hidden = self._embed(ids.clamp(min=0)).flatten(0, 1)[real]  # [real tokens, width]

        def by_head(values: Tensor) -> Tensor:
            spread = values.index_select(0, places.flatten()).to(hidden.dtype)
            return spread.view(*places.shape, self._heads, -1).transpose(1, 2)

        for layer in self._layers:
            read = hidden.to(self._dtype)
            keys, values = by_head(layer.key(read)), by_head(layer.value(read))
            if is_last := layer is self._layers[-1]:
                hidden, read = hidden[places[:, 0]], read[places[:, 0]]
                queries = layer.query(read).to(hidden.dtype).view(len(read), self._heads, 1, -1)
            else:
                queries = by_head(layer.query(read))
            mixed = scaled_dot_product_attention(queries, keys, values, mask[:, None, None])
            mixed = mixed.transpose(1, 2).reshape(-1, hidden.shape[1])
            mixed = mixed if is_last else mixed.index_select(0, real)
            hidden = layer.first_norm(hidden.add_(layer.output(mixed.to(self._dtype))))
            wide = layer.widen(hidden.to(self._dtype))
            hidden = layer.second_norm(hidden.add_(layer.narrow(wide)))
        logits: Tensor = self._head(hidden[: len(inputs)])
        return logits


def _layer(module: nn.Module, names: str, dtype: torch.dtype) -> _Layer:
    parts: dict[str, Any] = dict(
        zip(_Layer._fields, map(module.get_submodule, names.split()), strict=True)
    )
    return _Layer(
        *(
            part if "norm" in name else linear(part, name == "widen", dtype)
            for name, part in parts.items()
        )
    )
