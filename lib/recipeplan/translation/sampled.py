"""Sampled softmax (Jean et al., 2015), for fine-tuning on a CPU.

With a small adapter, the 50,000 rows of the output layer are half of BART's training work.
Only training is approximate: validation, perplexity and decoding use every row.
"""

import math
from typing import Any

import torch
from torch import Tensor

from recipeplan.errors import RecipeplanError
from recipeplan.models.tokens import IGNORED

_EMBEDDED = {"input_ids": "inputs_embeds", "decoder_input_ids": "decoder_inputs_embeds"}


def shortlist(certain: Tensor, vocabulary: int, draws: int) -> tuple[Tensor, Tensor]:
    """The certain tokens in order, then a draw of the rest, with each one's log weight."""
    certain = certain.unique()
    rest = torch.ones(vocabulary, dtype=torch.bool).index_fill(0, certain.cpu(), False).nonzero()
    drawn = rest[torch.randperm(len(rest))[:draws], 0].to(certain.device)
    weights = torch.zeros(len(certain) + len(drawn), device=certain.device)
    weights[len(certain) :] = math.log(max(1, len(rest) / draws))  # each stands for this many
    return torch.cat([certain, drawn]), weights


def train_with_sampled_softmax(model: Any, frequent: Tensor, draws: int) -> None:
    """In training, score only the frequent tokens, the batch's own, and some drawn at random."""
    config, exact = model.config, model.forward
    if not config.tie_word_embeddings or getattr(config, "scale_embedding", False):
        raise RecipeplanError(
            f"{config.name_or_path} does not score tokens by their plain embeddings: "
            "set its shortlist to 0"
        )

    def forward(labels: Any = None, num_items_in_batch: Any = None, **inputs: Any) -> Any:
        if not model.training:
            return exact(labels=labels, **inputs)
        ids = {name: inputs[name] for name in _EMBEDDED if name in inputs}
        scored = labels != IGNORED
        own = [frequent.to(labels.device), labels[scored], *(x.flatten() for x in ids.values())]
        tokens, weights = shortlist(torch.cat(own), config.vocab_size, draws)
        rows = tokens.new_zeros(config.vocab_size)
        rows[tokens] = torch.arange(len(tokens), device=tokens.device)
        table = model.get_input_embeddings()(tokens)  # once: each lookup copies the whole table
        hidden = model.base_model(
            **{_EMBEDDED[name]: table[rows[x]] for name, x in ids.items()},
            attention_mask=inputs.get("attention_mask"),
            use_cache=False,
        ).last_hidden_state[:, -labels.shape[1] :]
        logits = hidden[scored] @ table.T + weights
        if hasattr(model, "final_logits_bias"):
            logits = logits + model.final_logits_bias[0, tokens]
        nats = torch.nn.functional.cross_entropy(logits, rows[labels[scored]], reduction="sum")
        return {"loss": nats / (num_items_in_batch or scored.sum())}

    model.forward = forward
