"""The content planner: Equation 1 of Liu et al."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from recipeplan.decoding.core import padded
from recipeplan.decoding.engines import CACHE
from recipeplan.metrics.plans import mbr_plan
from recipeplan.models.loading import load_trained, plain_tokenizer, token_ids
from recipeplan.models.model_card import check_schema, stage_tokens
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import planner_source
from recipeplan.runtime.devices import FLOAT32, Placement

MAX_SOURCE_TOKENS = 128


class SourceEncoder:
    def __init__(self, tokenizer: Any) -> None:
        self._plain = plain_tokenizer(tokenizer)
        self._plain.enable_truncation(MAX_SOURCE_TOKENS)

    def __call__(self, title: str, ingredients: Sequence[str]) -> list[int]:
        ids: list[int] = self._plain.encode(planner_source(title, ingredients)).ids
        return ids


class Planner:
    """Chooses only among the stages and the end token, so that every output is a plan.

    None of the checkpoint's generation settings apply: a summariser's would forbid short plans
    and repeated stages.
    """

    def __init__(self, source: str | Path, schema: Schema, placement: Placement = FLOAT32) -> None:
        check_schema(Path(source), schema)
        self.model, tokenizer = load_trained(AutoModelForSeq2SeqLM, source, placement)
        self.encode, self._pad = SourceEncoder(tokenizer), tokenizer.pad_token_id
        self.start = [self.model.config.decoder_start_token_id, tokenizer.bos_token_id]
        choices = [*token_ids(tokenizer, stage_tokens(schema)), tokenizer.eos_token_id]
        self.choices = torch.tensor(choices, device=self.model.device)
        self._end, self._longest = len(choices) - 1, schema.step_filter.max_steps

    @torch.inference_mode()
    def search(self, recipes: Sequence[Procedure], beams: int) -> list[list[int]]:
        """As in the authors' code: a beam search in which no three stages in a row come twice."""
        sources = [self.encode(recipe.title, recipe.ingredients) for recipe in recipes]
        ids, choices = padded(sources, self._pad).to(self.model.device), self.choices.tolist()
        self.model.generation_config = GenerationConfig(
            num_beams=beams,
            no_repeat_ngram_size=3,
            max_new_tokens=self._longest,
            decoder_start_token_id=self.start[0],
            eos_token_id=choices[-1],
            pad_token_id=self._pad,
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

    def plan(
        self, recipes: Sequence[Procedure], samples: int, prior: Mapping[str, float], seed: int = 0
    ) -> list[list[int]]:
        """The MBR plan of ``samples`` sampled plans for each recipe; with 0, the greedy plan."""
        drawn = self.sample(recipes, samples, seed)
        return [mbr_plan(plans, prior, self._end) if samples else plans[0] for plans in drawn]

    @torch.inference_mode()
    def sample(
        self, recipes: Sequence[Procedure], samples: int, seed: int = 0
    ) -> list[list[list[int]]]:
        """Each sample has its own random stream, so it does not depend on the batch."""
        sources = [self.encode(recipe.title, recipe.ingredients) for recipe in recipes]
        each = max(1, samples)
        streams = [random.Random(f"{seed} {n} {source}") for source in sources for n in range(each)]
        plans: list[list[int]] = [[] for _ in streams]

        ids = padded(sources, self._pad).to(self.model.device)
        mask = ids != self._pad
        encoded = self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        tokens = ids.new_tensor([self.start] * len(recipes))
        logits, cache = self._step(tokens, encoded, mask, None)  # [recipes, stages + 1]
        logits[:, self._end] = -torch.inf  # a plan has at least one stage

        going = {number: number // each for number in range(len(plans))}  # plan -> batch row
        while True:
            probabilities = logits.softmax(-1).tolist()
            forks: dict[tuple[int, int], int] = {}  # samples that agree so far share a row
            for number, row in list(going.items()):
                choice = _pick(probabilities[row], streams[number] if samples else None)
                if choice != self._end:
                    plans[number].append(choice)
                if choice == self._end or len(plans[number]) == self._longest:
                    del going[number]
                else:
                    going[number] = forks.setdefault((row, choice), len(forks))
            if not going:
                return [plans[start : start + each] for start in range(0, len(plans), each)]
            rows, choices = ids.new_tensor(list(forks)).T
            cache.reorder_cache(rows)
            encoded, mask = encoded[rows], mask[rows]
            logits, cache = self._step(self.choices[choices, None], encoded, mask, cache)

    def _step(
        self, tokens: Tensor, encoded: Tensor, mask: Tensor, cache: Any
    ) -> tuple[Tensor, Any]:
        output = self.model.get_decoder()(
            input_ids=tokens,
            encoder_hidden_states=encoded,
            encoder_attention_mask=mask,
            use_cache=True,
            **{CACHE: cache},
        )
        weights = self.model.lm_head.weight[self.choices]
        logits = output.last_hidden_state[:, -1].float() @ weights.float().T
        return (logits + self.model.final_logits_bias[0, self.choices]).float(), output[CACHE]


def _pick(probabilities: list[float], stream: random.Random | None) -> int:
    if stream is None:
        return probabilities.index(max(probabilities))
    return stream.choices(range(len(probabilities)), probabilities)[0]
