"""A trained translator of any of the five kinds: its search, and its likelihood of a target."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.guard import Guard
from recipeplan.decoding.loop import decode
from recipeplan.decoding.progress import counted
from recipeplan.decoding.tensors import decoder_start, padded
from recipeplan.models.likelihood import Likelihood
from recipeplan.models.loading import load_trained
from recipeplan.models.model_card import read_card
from recipeplan.models.packing import pack_linear_layers
from recipeplan.models.tokens import IGNORED
from recipeplan.recipes import Procedure
from recipeplan.recipes.phrases import recipe_phrases
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.translation import convolutional, lstm  # noqa: F401  (they register their types)
from recipeplan.translation.layout import MAX_TARGET_TOKENS, TranslationLayout
from recipeplan.translation.searches import TITLE_BEAMS, TITLE_TOKENS, TaskSearch, TitleSearch


class Translation(NamedTuple):
    position: int  # of the recipe, in the order given
    title: str  # empty for P1, and for an output of P2 that has none
    instructions: list[str]
    truncated: bool


def teacher_forced(config: Any, pairs: Sequence[tuple[list[int], list[int]]]) -> dict[str, Any]:
    """A model's inputs for sources and targets, with ``labels`` in line with its logits."""
    if not config.is_encoder_decoder:
        skipped = min(len(source) for source, _ in pairs) - 1  # by the output layer
        labels = padded([[IGNORED] * (len(s) - 1 - skipped) + t for s, t in pairs], IGNORED)
        ids = padded([source + target[:-1] for source, target in pairs], config.eos_token_id)
        return {"input_ids": ids, "labels": labels, "logits_to_keep": labels.shape[1]}
    start, pad = decoder_start(config), config.pad_token_id
    return {
        "input_ids": padded([source for source, _ in pairs], pad),
        "attention_mask": padded([[1] * len(source) for source, _ in pairs], 0),
        "decoder_input_ids": padded([start + target[:-1] for _, target in pairs], pad),
        "labels": padded([[IGNORED] * (len(start) - 1) + target for _, target in pairs], IGNORED),
    }


class Translator:
    def __init__(self, model: Any, layout: TranslationLayout) -> None:
        self.model, self.layout = model, layout
        self.parameters: int = model.num_parameters()

    @classmethod
    def load(cls, folder: Path, placement: Placement = FLOAT32) -> "Translator":
        card = read_card(folder)
        auto_class = AutoModelForCausalLM if card["causal"] else AutoModelForSeq2SeqLM
        model, tokenizer = load_trained(auto_class, folder, placement)
        translator = cls(model, TranslationLayout(tokenizer, card["problem"], card["moses"]))
        pack_linear_layers(model)
        return translator

    def translate(
        self,
        recipes: Sequence[Procedure],
        beams: int,
        max_new_tokens: int,
        batch_size: int | None,
        no_repeat: int = 0,
        avoid: Sequence[str] = (),
        min_new_tokens: int = 0,
    ) -> Iterator[list[Translation]]:
        """Yields recipes as they end."""
        layout, limit = self.layout, min(max_new_tokens, MAX_TARGET_TOKENS)

        def start(position: int) -> TaskSearch:
            bans = self._bans(recipes[position], avoid)
            return TaskSearch(beams, range(min_new_tokens, limit), layout.end, bans)

        def translation(position: int, search: BeamSearch) -> Translation:
            (tokens, truncated), bans = search.best(), search.constraints
            return Translation(
                position, *layout.read(bans.trimmed(tokens) if bans else tokens), truncated
            )

        sources, choose = (
            list(map(layout.source, recipes)),
            by_beams(Guard(no_repeat) if no_repeat else None),
        )
        results = decode(self.model, sources, start, choose, limit, beams, batch_size)
        for ended in counted(results, len(recipes), "translating"):
            yield [translation(*one) for one in ended]

    def titles(
        self, recipes: Sequence[Procedure], batch_size: int | None, avoid: Sequence[str] = ()
    ) -> list[str]:
        """The first half of P2: the likeliest title for each recipe's requirements."""
        layout, sources = self.layout, list(map(self.layout.source, recipes))

        def start(position: int) -> TitleSearch:
            return TitleSearch(layout, recipes[position], avoid)

        results = decode(
            self.model, sources, start, by_beams(), TITLE_TOKENS, TITLE_BEAMS, batch_size
        )
        searches = dict(chain.from_iterable(counted(results, len(recipes), "naming")))
        titles = (searches[position].best().tokens for position in range(len(recipes)))
        return [layout.read([*tokens, layout.title_end])[0] for tokens in titles]

    def _bans(self, recipe: Procedure, avoid: Sequence[str]) -> Constraints | None:
        return Constraints(self.layout.spelling, *recipe_phrases(recipe, avoid)) if avoid else None

    @torch.no_grad()
    def likelihood(self, recipe: Procedure) -> Likelihood:
        """Of the recipe's own target, as far as the longest target reaches."""
        target = self.layout.target(recipe)
        inputs = teacher_forced(self.model.config, [(self.layout.source(recipe), target)])
        inputs = {
            k: v.to(self.model.device) if torch.is_tensor(v) else v for k, v in inputs.items()
        }
        labels = inputs.pop("labels")[0]
        logits = self.model(**inputs, use_cache=False).logits[0].float()
        nats = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
        title, tasks = self.layout.read(target)
        return Likelihood(
            float(nats) / math.log(2), len(target), len(" ".join([title, *tasks]).strip())
        )
