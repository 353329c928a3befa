"""An LSTM encoder-decoder with global attention (Luong et al., 2015), without input feeding."""

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from recipeplan.translation.network import Network, NetworkConfig, State, attend


class LstmConfig(NetworkConfig):
    model_type = "recipeplan-lstm"
    layers: int = 1


class _Stack(nn.Module):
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
    config_class = LstmConfig

    def __init__(self, config: LstmConfig) -> None:
        super().__init__(config)
        width = config.width
        self.encoder, self.decoder = _Stack(config), _Stack(config, embeds=not config.tied)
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
            logits = (logits + context[..., width:]) @ self.encoder.embed[0].weight.T
        return logits, State([tensor.transpose(0, 1) for tensor in end])


AutoConfig.register(LstmConfig.model_type, LstmConfig)
AutoModelForSeq2SeqLM.register(LstmConfig, Lstm)
