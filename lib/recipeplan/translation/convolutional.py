"""ConvS2S (Gehring et al., 2017): gated convolutions, with attention in every decoder layer."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import glu, pad
from torch.nn.utils.parametrizations import weight_norm
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from recipeplan.translation.network import Network, NetworkConfig, State, attend

_HALF = math.sqrt(0.5)  # keeps the variance of a sum of two
_POSITIONS = 1024


class ConvS2SConfig(NetworkConfig):
    model_type = "recipeplan-convs2s"
    convolutions: list[list[int]] | None = None  # each layer's channels and kernel width


def _embedding(count: int, width: int) -> nn.Embedding:
    table = nn.Embedding(count, width)
    nn.init.normal_(table.weight, std=0.1)
    return table


def _linear(inputs: int, outputs: int, dropout: float = 0.0, gain: int = 1) -> nn.Module:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=math.sqrt(gain * (1 - dropout) / inputs))
    nn.init.zeros_(layer.bias)
    return weight_norm(layer)


class _Gate(nn.Module):
    """A convolution and a gated linear unit, as a product with each window of the input."""

    def __init__(self, inputs: int, channels: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.kernel, self.dropout = kernel, nn.Dropout(dropout)
        self.convolution = _linear(inputs * kernel, 2 * channels, dropout, gain=4)
        self.residual = _linear(inputs, channels) if inputs != channels else nn.Identity()

    def forward(self, padded: Tensor) -> Tensor:
        """From [rows, length + kernel - 1, inputs] to [rows, length, channels]."""
        return glu(self.convolution(self.dropout(padded).unfold(1, self.kernel, 1).flatten(2)))


class _Stack(nn.Module):
    def __init__(self, config: ConvS2SConfig, embeds: bool = True) -> None:
        super().__init__()
        layers, width, dropout = (
            config.convolutions or [[config.width, 3]],
            config.width,
            config.dropout,
        )
        self.channels = [channels for channels, _ in layers]
        if embeds:
            self.tokens = _embedding(config.vocab_size, width)
        self.positions = _embedding(_POSITIONS, width)
        self.dropout = nn.Dropout(dropout)
        self.widen = _linear(width, self.channels[0], dropout)
        self.gates: list[_Gate] = nn.ModuleList(  # type: ignore[assignment]
            _Gate(inputs, channels, kernel, dropout)
            for (inputs, _), (channels, kernel) in pairwise([layers[0], *layers])
        )
        self.narrow = _linear(self.channels[-1], width)

    def placed(self, words: Tensor, start: int = 0) -> Tensor:
        """Tokens' embeddings, with those of their positions."""
        positions = torch.arange(start, start + words.shape[1], device=words.device)
        embedded: Tensor = self.dropout(words + self.positions(positions))
        return embedded

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        """As the encoder: each token's key and value, side by side."""
        embedded = self.placed(self.tokens(input_ids))
        hidden = self.widen(embedded)
        for gate in self.gates:
            hidden = hidden * attention_mask[..., None]  # padding must look like the text's edge
            around = (0, 0, (gate.kernel - 1) // 2, gate.kernel // 2)
            hidden = (gate(pad(hidden, around)) + gate.residual(hidden)) * _HALF
        keys = self.narrow(hidden)
        if keys.requires_grad:  # every decoder layer sends a gradient, to keys and to values
            keys.register_hook(lambda gradient: gradient / (2 * len(self.gates)))
        return (torch.cat([keys, (keys + embedded) * _HALF], -1),)


class ConvS2S(Network):
    config_class = ConvS2SConfig

    def __init__(self, config: ConvS2SConfig) -> None:
        super().__init__(config)
        self.encoder, self.decoder = _Stack(config), _Stack(config, embeds=not config.tied)
        self.queries = nn.ModuleList(_linear(c, config.width) for c in self.decoder.channels)
        self.answers = nn.ModuleList(_linear(config.width, c) for c in self.decoder.channels)
        self.head = _linear(
            config.width, config.width if config.tied else config.vocab_size, config.dropout
        )
        self.post_init()

    def decode(
        self, tokens: Tensor, memory: Tensor, mask: Tensor, state: State | None
    ) -> tuple[Tensor, State]:
        keys, values = memory.chunk(2, -1)
        source_scale = mask.sum(1).sqrt()[:, None, None].to(memory.dtype)
        written = state.length if state else 0
        table = (self.encoder if self.config.tied else self.decoder).tokens
        embedded = self.decoder.placed(table(tokens), written)
        hidden, recent = self.decoder.widen(embedded), []
        for layer, gate in enumerate(self.decoder.gates):
            # A window ends at its own token: before it come earlier inputs, or zeros.
            if state:
                padded = torch.cat([state.tensors[layer], hidden], 1)
            else:
                padded = pad(hidden, (0, 0, gate.kernel - 1, 0))
            recent.append(padded[:, tokens.shape[1] :])
            gated = gate(padded)
            query = (self.queries[layer](gated) + embedded) * _HALF
            context = attend(query, keys, values, mask) * source_scale
            answer = self.answers[layer](context)
            hidden = ((gated + answer) * _HALF + gate.residual(hidden)) * _HALF
        logits = self.head(self.decoder.dropout(self.decoder.narrow(hidden)))
        if self.config.tied:  # the values hold the source's embeddings, and so vote for its words
            logits = (logits + context) @ table.weight.T
        return logits, State(recent, written + tokens.shape[1])


AutoConfig.register(ConvS2SConfig.model_type, ConvS2SConfig)
AutoModelForSeq2SeqLM.register(ConvS2SConfig, ConvS2S)
