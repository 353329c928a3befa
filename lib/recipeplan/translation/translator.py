"""A trained translator of any of the five kinds: its search, and its likelihood of a target."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from recipeplan.decoding.beam import BeamSearch, Hypothesis, NeuroLogic, Rank, by_beams, by_text
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.core import Guard, decoder_start, padded
from recipeplan.decoding.loop import counted, decode
from recipeplan.models.generator import Completion, Likelihood, too_long
from recipeplan.models.loading import IGNORED, load_trained
from recipeplan.models.model_card import read_card
from recipeplan.models.packing import pack_linear_layers
from recipeplan.recipes import Procedure
from recipeplan.recipes.names import recipe_phrases
from recipeplan.recipes.words import stems
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.translation import networks  # noqa: F401  (it registers their types)
from recipeplan.translation.layout import MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS, TranslationLayout

TITLE_BEAMS, TITLE_TOKENS = 5, 16
_NAME_PIECE = re.compile(r" ?[\w'&\ufffd-]+")  # U+FFFD stands for part of a character


class TaskSearch(BeamSearch):
    """Ends once a beam's worth of hypotheses has ended, as in fairseq, which the paper used."""

    def can_stop(self, best: Rank) -> bool:
        return True


class TitleSearch(NeuroLogic):
    """Ends at the title's separator, after a plain name in which no word comes twice.

    It prefers a title that names an ingredient: a briefly trained model often ignores them all.
    """

    def __init__(self, layout: TranslationLayout, recipe: Procedure, avoid: Sequence[str]) -> None:
        clauses, banned, allowed = recipe_phrases(recipe, avoid, require=True)
        names = sorted(name for clause in clauses for name in clause if name not in banned)
        rules = Constraints(layout.spelling, [names], banned, allowed)
        spellings = [layout.encode(name.title()) for name in names]
        super().__init__(TITLE_BEAMS, TITLE_TOKENS, {layout.title_end}, rules, [spellings])
        self._layout = layout

    @property
    def has_bans(self) -> bool:
        return True

    def allows(self, hypothesis: Hypothesis, token: int) -> bool:
        spelling = self._layout.spelling
        if token == self._layout.title_end:
            is_fit = bool(stems(spelling(hypothesis.tokens)))
        else:
            piece, said = spelling([token]), stems(spelling([*hypothesis.tokens, token]))
            is_fit = bool(_NAME_PIECE.fullmatch(piece)) and len(said) == len(set(said))
        return is_fit and super().allows(hypothesis, token)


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
    ) -> Iterator[list[Completion]]:
        """Yields recipes as they end."""
        layout, limit = self.layout, min(max_new_tokens, MAX_TARGET_TOKENS)

        def start(position: int) -> TaskSearch:
            phrases = recipe_phrases(recipes[position], avoid) if avoid else None
            bans = Constraints(layout.spelling, *phrases) if phrases else None
            return TaskSearch(beams, limit, {layout.end}, bans, least=min_new_tokens)

        def completion(position: int, search: BeamSearch) -> Completion:
            tokens, truncated = search.output()
            title, tasks = layout.read(tokens)
            return Completion(position, tasks, truncated, tokens, title)

        sources, guard = list(map(layout.source, recipes)), Guard(no_repeat) if no_repeat else None
        choose = by_text if avoid else by_beams
        results = decode(self.model, sources, start, choose, limit, beams, batch_size, guard)
        for ended in counted(results, len(recipes), "translating"):
            yield [completion(*one) for one in ended]

    def check_length(self, recipe: Procedure) -> None:
        """Refuse a recipe of which the model would not read all."""
        if (length := len(self.layout.whole_source(recipe))) > MAX_SOURCE_TOKENS:
            raise too_long(recipe, length, MAX_SOURCE_TOKENS)

    def titles(
        self, recipes: Sequence[Procedure], batch_size: int | None, avoid: Sequence[str] = ()
    ) -> list[str]:
        """The first half of P2: the likeliest title for each recipe's requirements."""
        layout, sources = self.layout, list(map(self.layout.source, recipes))

        def start(position: int) -> TitleSearch:
            return TitleSearch(layout, recipes[position], avoid)

        results = decode(self.model, sources, start, by_text, TITLE_TOKENS, TITLE_BEAMS, batch_size)
        searches = dict(chain.from_iterable(counted(results, len(recipes), "naming")))
        titles = (searches[position].output().tokens for position in range(len(recipes)))
        return [layout.read([*tokens, layout.title_end])[0] for tokens in titles]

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
