"""The three models that start from nothing, and their vocabulary of Moses and BPE tokens."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn
from torch.nn.functional import glu, pad
from torch.nn.utils.parametrizations import weight_norm
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    MarianConfig,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)
from transformers.modeling_outputs import Seq2SeqLMOutput

from recipeplan.decoding.engines import CACHE
from recipeplan.runtime.parallel import map_items
from recipeplan.settings import Scratch
from recipeplan.translation.layout import SEPARATORS, moses_tokens

_HALF = math.sqrt(0.5)  # keeps the variance of a sum of two
_POSITIONS = 1024
_PAD, _END = "<pad>", "</s>"


class NetworkConfig(PreTrainedConfig):
    is_encoder_decoder: bool = True
    vocab_size: int = 64
    width: int = 16
    dropout: float = 0.0
    tied: bool = False  # the source, the target and the output share the encoder's embeddings
    pad_token_id: int = 0
    eos_token_id: int = 1
    decoder_start_token_id: int = 1


@dataclass
class State:
    """What a decoder remembers of the tokens so far."""

    tensors: list[Tensor]  # each with one row for each sequence
    length: int = 0

    def reorder_cache(self, rows: Tensor) -> None:
        self.tensors = [tensor[rows] for tensor in self.tensors]


class Network(PreTrainedModel):
    """An ``encoder`` from ids and a mask to a 1-tuple of memory, and a `decode` that reads it."""

    def decode(
        self, tokens: Tensor, memory: Tensor, mask: Tensor, state: State | None
    ) -> tuple[Tensor, State]:
        """The logits after each of these tokens, which follow those in ``state``."""
        raise NotImplementedError

    def get_encoder(self, modality: str | None = None) -> nn.Module:
        encoder: nn.Module = self.encoder
        return encoder

    def forward(
        self,
        input_ids: Tensor | None = None,
        *,
        attention_mask: Tensor,
        decoder_input_ids: Tensor,
        encoder_outputs: Any = None,
        labels: Tensor | None = None,
        use_cache: bool = False,
        **cached: State | None,
    ) -> Seq2SeqLMOutput:
        (memory,) = encoder_outputs or self.encoder(input_ids, attention_mask)
        logits, state = self.decode(
            decoder_input_ids, memory, attention_mask.bool(), cached.get(CACHE)
        )
        loss = None
        if labels is not None:
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        return Seq2SeqLMOutput(loss=loss, logits=logits, **{CACHE: state if use_cache else None})

    def _init_weights(self, module: nn.Module) -> None:
        """Each layer is initialised where it is made."""


def _tied_logits(hidden: Tensor, table: nn.Module) -> Tensor:
    """In float32 for a model that was loaded in bfloat16, as `keep_logits_in_float32` has it."""
    weight: Any = table.weight
    logits: Tensor = hidden.float() @ weight.float().T
    return logits


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Unscaled dot-product attention over the source tokens that are not padding."""
    scores = (queries @ keys.mT).masked_fill(~mask[:, None], -torch.inf)  # [rows, target, source]
    return scores.softmax(-1) @ values


class LstmConfig(NetworkConfig):
    model_type = "recipeplan-lstm"
    layers: int = 1


class _LstmStack(nn.Module):
    def __init__(self, config: LstmConfig, embeds: bool = True) -> None:
        super().__init__()
        self.tied = config.tied
        if embeds:
            table = nn.Embedding(config.vocab_size, config.width)
            if config.tied:  # as the output layer, it would start too sure of itself
                nn.init.normal_(table.weight, std=0.25)
            self.embed = nn.Sequential(table, nn.Dropout(config.dropout))
        self.lstm = nn.LSTM(config.width, config.width, config.layers, batch_first=True)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        """As the encoder. Padding follows the text, so it cannot reach a real token."""
        embedded = self.embed(input_ids)
        outputs = self.lstm(embedded)[0]
        return (torch.cat([outputs, embedded], -1) if self.tied else outputs,)


class Lstm(Network):
    """With global attention (Luong et al., 2015), and without input feeding."""

    config_class = LstmConfig

    def __init__(self, config: LstmConfig) -> None:
        super().__init__(config)
        width = config.width
        self.encoder, self.decoder = _LstmStack(config), _LstmStack(config, embeds=not config.tied)
        self.bridge = nn.Linear(width, 2 * config.layers * width)
        self.query = nn.Linear(width, width, bias=False)
        self.head = nn.Sequential(
            nn.Linear(2 * width, width),
            nn.LayerNorm(width),  # Luong's tanh saturates early in a short run, and learning stalls
            nn.Dropout(config.dropout),
            nn.Linear(width, width if config.tied else config.vocab_size),
        )
        self.post_init()

    def decode(
        self, tokens: Tensor, memory: Tensor, mask: Tensor, state: State | None
    ) -> tuple[Tensor, State]:
        tied, width = self.config.tied, self.config.width
        embedded = (self.encoder if tied else self.decoder).embed(tokens)
        keys = memory[..., :width]
        if state is None:  # start from the encoder's output at the last real token
            last = keys[torch.arange(len(memory)), mask.sum(1) - 1]
            both = self.bridge(last).tanh().unflatten(1, (2, self.config.layers, -1))
            state = State(list(both.to(embedded.dtype).unbind(1)))
        start = tuple(tensor.transpose(0, 1).contiguous() for tensor in state.tensors)
        outputs, end = self.decoder.lstm(embedded, start)
        context = attend(self.query(outputs), keys, memory, mask)
        logits = self.head(torch.cat([outputs, context[..., :width]], -1))
        if tied:  # the attended words' own embeddings vote for them (Nguyen and Chiang, 2018)
            logits = _tied_logits(logits + context[..., width:], self.encoder.embed[0])
        return logits, State([tensor.transpose(0, 1) for tensor in end])

    def get_output_embeddings(self) -> nn.Module | None:
        return None if self.config.tied else self.head[-1]

    def set_output_embeddings(self, layer: nn.Module) -> None:
        self.head[-1] = layer


AutoConfig.register(LstmConfig.model_type, LstmConfig)
AutoModelForSeq2SeqLM.register(LstmConfig, Lstm)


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


class _ConvolutionStack(nn.Module):
    def __init__(self, config: ConvS2SConfig, embeds: bool = True) -> None:
        super().__init__()
        layers = config.convolutions or [[config.width, 3]]
        width, dropout = config.width, config.dropout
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
    """Gehring et al. (2017): gated convolutions, with attention in every decoder layer."""

    config_class = ConvS2SConfig

    def __init__(self, config: ConvS2SConfig) -> None:
        super().__init__(config)
        self.encoder = _ConvolutionStack(config)
        self.decoder = _ConvolutionStack(config, embeds=not config.tied)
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
            logits = _tied_logits(logits + context, table)
        return logits, State(recent, written + tokens.shape[1])

    def get_output_embeddings(self) -> nn.Module | None:
        return None if self.config.tied else self.head

    def set_output_embeddings(self, layer: nn.Module) -> None:
        self.head = layer


AutoConfig.register(ConvS2SConfig.model_type, ConvS2SConfig)
AutoModelForSeq2SeqLM.register(ConvS2SConfig, ConvS2S)


def learn_vocabulary(lines: Iterable[str], size: int) -> Any:
    """BPE over bytes, so that no character is unknown."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[_PAD, _END, *SEPARATORS],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    spaced = list(map_items(lambda line: f" {' '.join(moses_tokens(line))}", lines))
    tokenizer.train_from_iterator(spaced, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=_PAD, eos_token=_END)


def new_network(settings: Scratch, tokenizer: Any) -> Any:
    shared = {
        "vocab_size": len(tokenizer),
        "dropout": settings.dropout,
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "decoder_start_token_id": tokenizer.eos_token_id,
    }
    own = {"width": settings.width, "tied": settings.tied}
    if settings.base == "lstm":
        config = LstmConfig(layers=settings.layers, **own, **shared)
    elif settings.base == "cnn":
        config = ConvS2SConfig(convolutions=settings.gates(), **own, **shared)
    else:  # Marian is Vaswani et al.'s Transformer, with sinusoidal positions
        config = MarianConfig(
            d_model=settings.width,
            activation_function="relu",
            scale_embedding=True,
            init_std=settings.width**-0.5,
            forced_eos_token_id=None,
            encoder_layers=settings.layers,
            decoder_layers=settings.layers,
            encoder_ffn_dim=settings.feed_forward,
            decoder_ffn_dim=settings.feed_forward,
            encoder_attention_heads=settings.heads,
            decoder_attention_heads=settings.heads,
            **shared,
        )
    network = AutoModelForSeq2SeqLM.from_config(config)
    if settings.tied and settings.base == "transformer":  # its embeddings are always tied
        _start_as_a_copier(network)
    return network


@torch.no_grad()
def _start_as_a_copier(transformer: Any) -> None:
    """Let a source token's embedding reach the output unchanged, as a long run would learn to."""
    for name, module in transformer.named_modules():
        if name.endswith(("encoder_attn.v_proj", "encoder_attn.out_proj")):
            torch.nn.init.eye_(module.weight)
        elif name.endswith(("self_attn.out_proj", "fc2")):
            module.weight *= 0.1
