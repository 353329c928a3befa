"""A trained translator of any of the five kinds: its search, and its likelihood of a target."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from recipeplan.decoding.beam import BeamSearch, Hypothesis, by_beams
from recipeplan.decoding.constraints import avoiding
from recipeplan.decoding.core import Vocabulary, decoder_start, padded
from recipeplan.decoding.loop import counted, decode
from recipeplan.models.generator import Completion, Likelihood, too_long
from recipeplan.models.loading import IGNORED, load_trained, read_card
from recipeplan.models.packing import pack_linear_layers
from recipeplan.recipes import Procedure
from recipeplan.runtime.devices import FLOAT32, Placement
from recipeplan.translation import networks  # noqa: F401  (it registers their types)
from recipeplan.translation.layout import MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS, TranslationLayout

TITLE_BEAMS, TITLE_TOKENS = 5, 16
_GPU_RECIPES = 16


class TaskSearch(BeamSearch):
    """Ends once a beam's worth of hypotheses has ended, as in fairseq, which the paper used."""

    def can_stop(self, best: float) -> bool:
        return True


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


class Candidate(NamedTuple):
    """One of the outputs that a search has finished."""

    log_prob: float
    length: int  # in tokens, with the end
    output: Completion


def best_candidate(candidates: Sequence[Candidate], length_penalty: float) -> Completion:
    """As in fairseq, the penalty ranks what has ended, and does not change the search."""
    return max(candidates, key=lambda one: one.log_prob / one.length**length_penalty).output


class Translator:
    def __init__(self, model: Any, layout: TranslationLayout) -> None:
        self.model, self.layout = model, layout
        self.parameters: int = model.num_parameters()
        self._vocabulary = Vocabulary(model, layout.spelling)

    @classmethod
    def load(cls, folder: Path, placement: Placement = FLOAT32, problem: str = "") -> "Translator":
        """For that problem if the model has learnt it, and else for the first that it has."""
        card = read_card(folder)
        auto_class = AutoModelForCausalLM if card["causal"] else AutoModelForSeq2SeqLM
        model, tokenizer = load_trained(auto_class, folder, placement)
        learnt = card["problem"].split()
        problem = problem if problem in learnt else learnt[0]
        translator = cls(model, TranslationLayout(tokenizer, problem, card["moses"]))
        pack_linear_layers(model)
        return translator

    def solving(self, problem: str) -> "Translator":
        """The same model, for another of the problems that it has learnt."""
        other = copy(self)
        other.layout = copy(self.layout)
        other.layout.writes_title = problem == "P2"
        return other

    def translate(
        self,
        recipes: Sequence[Procedure],
        beams: int,
        max_new_tokens: int,
        batch_size: int | None,
        no_repeat: int = 0,
        avoid: Sequence[str] = (),
        length_penalty: float = 1.0,
    ) -> Iterator[list[Completion]]:
        """Yields recipes as they end."""
        for ended in self.hypotheses(recipes, beams, max_new_tokens, batch_size, no_repeat, avoid):
            yield [best_candidate(candidates, length_penalty) for candidates in ended]

    def hypotheses(
        self,
        recipes: Sequence[Procedure],
        beams: int,
        max_new_tokens: int,
        batch_size: int | None,
        no_repeat: int = 0,
        avoid: Sequence[str] = (),
    ) -> Iterator[list[list[Candidate]]]:
        """The same, with all that each recipe's search has finished."""
        layout, limit = self.layout, min(max_new_tokens, MAX_TARGET_TOKENS)

        def start(position: int) -> TaskSearch:
            bans = avoiding(avoid, recipes[position], layout.spelling) if avoid else None
            return TaskSearch(beams, limit, {layout.end}, bans=bans)

        def candidate(position: int, search: BeamSearch, one: Hypothesis) -> Candidate:
            tokens, truncated = search.output(one)
            title, tasks = layout.read(tokens)
            output = Completion(position, tasks, truncated, tokens, title)
            return Candidate(one.log_prob, len(one.tokens), output)

        sources, rule = list(map(layout.source, recipes)), self._vocabulary.no_repeat(no_repeat)
        results = decode(self.model, sources, start, by_beams, limit, beams, batch_size, rule)
        for ended in counted(results, len(recipes), "translating"):
            yield [[candidate(n, search, one) for one in search.finished] for n, search in ended]

    def check_length(self, recipe: Procedure) -> None:
        """Refuse a recipe of which the model would not read all."""
        if (length := len(self.layout.whole_source(recipe))) > MAX_SOURCE_TOKENS:
            raise too_long(recipe, length, MAX_SOURCE_TOKENS)

    def titles(
        self, recipes: Sequence[Procedure], batch_size: int | None, avoid: Sequence[str] = ()
    ) -> list[str]:
        """The first half of P2: the likeliest title for each recipe's requirements."""
        layout, sources = self.layout, list(map(self.layout.source, recipes))

        def start(position: int) -> BeamSearch:
            bans = avoiding(avoid, recipes[position], layout.spelling) if avoid else None
            return BeamSearch(TITLE_BEAMS, TITLE_TOKENS, {layout.title_end, layout.end}, bans=bans)

        results = decode(
            self.model, sources, start, by_beams, TITLE_TOKENS, TITLE_BEAMS, batch_size
        )
        searches = dict(chain.from_iterable(counted(results, len(recipes), "naming")))
        titles = (searches[position].output().tokens for position in range(len(recipes)))
        return [layout.read([*tokens, layout.title_end])[0] for tokens in titles]

    def likelihood(self, recipe: Procedure) -> Likelihood:
        """Of the recipe's own target, as far as the longest target reaches."""
        return self.likelihoods([recipe])[0]

    @torch.no_grad()
    def likelihoods(self, recipes: Sequence[Procedure]) -> list[Likelihood]:
        device, found = self.model.device, []
        size = 1 if device.type == "cpu" else _GPU_RECIPES  # a CPU pays in full for padding
        for start in range(0, len(recipes), size):
            batch = recipes[start : start + size]
            pairs = [(self.layout.source(recipe), self.layout.target(recipe)) for recipe in batch]
            inputs = teacher_forced(self.model.config, pairs)
            inputs = {k: v.to(device) if torch.is_tensor(v) else v for k, v in inputs.items()}
            labels = inputs.pop("labels")
            logits = self.model(**inputs, use_cache=False).logits.float().flatten(0, 1)
            nats = cross_entropy(logits, labels.flatten(), reduction="none").view_as(labels).sum(1)
            for (_, target), own in zip(pairs, nats.tolist(), strict=True):
                title, tasks = self.layout.read(target)
                characters = len(" ".join([title, *tasks]).strip())
                found.append(Likelihood(own / math.log(2), len(target), characters))
        return found
