"""The content planner: Equation 1 of Liu et al."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from recipeplan.decoding.core import padded
from recipeplan.decoding.layout import plain_tokenizer, token_ids
from recipeplan.models.loading import check_schema, load_trained, stage_tokens
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import planner_source
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.settings import Settings

MAX_SOURCE_TOKENS = 128


def source_encoder(tokenizer: Any) -> Callable[[str, Sequence[str]], list[int]]:
    plain = plain_tokenizer(tokenizer, MAX_SOURCE_TOKENS)
    return lambda title, ingredients: plain.encode(planner_source(title, ingredients)).ids


class Planner:
    """Chooses only among the stages and the end token, so that every output is a plan.

    None of the checkpoint's generation settings apply: a summariser's would forbid short plans
    and repeated stages.
    """

    def __init__(self, source: str | Path, schema: Schema, placement: Placement = FLOAT32) -> None:
        check_schema(Path(source), schema)
        self.model, tokenizer = load_trained(AutoModelForSeq2SeqLM, source, placement)
        self.encode, self._pad = source_encoder(tokenizer), tokenizer.pad_token_id
        self.start = [self.model.config.decoder_start_token_id, tokenizer.bos_token_id]
        choices = [*token_ids(tokenizer, stage_tokens(schema)), tokenizer.eos_token_id]
        self.choices = torch.tensor(choices, device=self.model.device)
        self._longest = schema.step_filter.max_steps

    @torch.inference_mode()
    def plan(
        self, recipes: Sequence[Procedure], beams: int = Settings.plan_beams
    ) -> list[list[int]]:
        """One beam is greedy. More search as the authors' BART does, by what it inherits.

        That ends once a beam's worth of plans has ended, and allows no three stages in a row twice.
        """
        inherited = {"no_repeat_ngram_size": 3, "early_stopping": True} if beams > 1 else {}
        sources = [self.encode(recipe.title, recipe.ingredients) for recipe in recipes]
        ids, choices = padded(sources, self._pad).to(self.model.device), self.choices.tolist()
        self.model.generation_config = GenerationConfig(
            num_beams=beams,
            max_new_tokens=self._longest,
            decoder_start_token_id=self.start[0],
            eos_token_id=choices[-1],
            pad_token_id=self._pad,
            **inherited,
        )
        written = self.model.generate(
            ids,
            attention_mask=ids != self._pad,
            decoder_input_ids=ids.new_tensor([self.start] * len(ids)),
            logits_processor=[self._only_plans],
        )
        return [[choices.index(t) for t in row if t in choices[:-1]] for row in written.tolist()]

    def _only_plans(self, so_far: Tensor, scores: Tensor) -> Tensor:
        allowed = self.choices if so_far.shape[1] > len(self.start) else self.choices[:-1]
        return torch.full_like(scores, -torch.inf).index_copy(1, allowed, scores[:, allowed])
