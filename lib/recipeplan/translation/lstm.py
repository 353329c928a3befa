"""An LSTM encoder-decoder with global attention (Luong et al., 2015), without input feeding."""

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from recipeplan.translation.network import Network, NetworkConfig, State, attend


class LstmConfig(NetworkConfig):
    model_type = "recipeplan-lstm"
    layers: int = 1


class _Stack(nn.Module):
    def __init__(self, config: LstmConfig) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Embedding(config.vocab_size, config.width), nn.Dropout(config.dropout)
        )
        self.lstm = nn.LSTM(config.width, config.width, config.layers, batch_first=True)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        """As the encoder. Padding follows the text, so it cannot reach a real token."""
        return (self.lstm(self.embed(input_ids))[0],)


class Lstm(Network):
    config_class = LstmConfig

    def __init__(self, config: LstmConfig) -> None:
        super().__init__(config)
        width = config.width
        self.encoder, self.decoder = _Stack(config), _Stack(config)
        self.bridge = nn.Linear(width, 2 * config.layers * width)
        self.query = nn.Linear(width, width, bias=False)
        self.head = nn.Sequential(
            nn.Linear(2 * width, width),
            nn.LayerNorm(width),  # Luong's tanh saturates early in a short run, and learning stalls
            nn.Dropout(config.dropout),
            nn.Linear(width, config.vocab_size),
        )
        self.post_init()

    def decode(
        self, tokens: Tensor, memory: Tensor, mask: Tensor, state: State | None
    ) -> tuple[Tensor, State]:
        embedded = self.decoder.embed(tokens)
        if state is None:  # start from the encoder's output at the last real token
            last = memory[torch.arange(len(memory)), mask.sum(1) - 1]
            both = self.bridge(last).tanh().unflatten(1, (2, self.config.layers, -1))
            state = State(list(both.to(embedded.dtype).unbind(1)))
        start = tuple(tensor.transpose(0, 1).contiguous() for tensor in state.tensors)
        outputs, end = self.decoder.lstm(embedded, start)
        context = attend(self.query(outputs), memory, memory, mask)
        logits = self.head(torch.cat([outputs, context], -1))
        return logits, State([tensor.transpose(0, 1) for tensor in end])


AutoConfig.register(LstmConfig.model_type, LstmConfig)
AutoModelForSeq2SeqLM.register(LstmConfig, Lstm)
