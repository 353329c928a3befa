"""What the LSTM and ConvS2S share: the calling convention of transformers' encoder-decoders."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import Seq2SeqLMOutput

from recipeplan.decoding.cache import CACHE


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


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Unscaled dot-product attention over the source tokens that are not padding."""
    scores = (queries @ keys.mT).masked_fill(~mask[:, None], -torch.inf)  # [rows, target, source]
    return scores.softmax(-1) @ values
