"""DistilBERT's logits without the work that cannot change them."""

from typing import Any

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


def distilbert_logits(model: Any, ids: Tensor, mask: Tensor) -> Tensor:
    """What ``model(ids, mask).logits`` gives, through the model's own layers.

    Only attention sees padding, and the last layer computes only the token that the head reads.
    """
    real = mask.flatten().nonzero()[:, 0]
    places = (mask.flatten().cumsum(0) - 1).view_as(mask)  # of each token in `hidden`
    hidden = model.distilbert.embeddings(ids).flatten(0, 1)[real]  # [real tokens, width]
    layers = model.distilbert.transformer.layer

    def by_head(values: Tensor) -> Tensor:
        return values.unflatten(-1, (model.config.n_heads, -1)).transpose(1, 2)

    for layer in layers:
        attention = layer.attention
        keys, values = attention.k_lin(hidden)[places], attention.v_lin(hidden)[places]
        if layer is layers[-1]:
            hidden = hidden[places[:, 0]]
            queries = attention.q_lin(hidden)[:, None]
        else:
            queries = attention.q_lin(hidden)[places]  # [texts, longest, width]
        mixed = scaled_dot_product_attention(
            by_head(queries), by_head(keys), by_head(values), mask[:, None, None]
        )
        mixed = mixed.transpose(1, 2).reshape(-1, hidden.shape[1])
        mixed = mixed if layer is layers[-1] else mixed[real]
        hidden = layer.sa_layer_norm(attention.out_lin(mixed) + hidden)
        hidden = layer.output_layer_norm(layer.ffn(hidden) + hidden)
    logits: Tensor = model.classifier(model.pre_classifier(hidden).relu())
    return logits
