"""The reference implementation of plan-aware decoding, on models as transformers loads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from recipeplan.decoding.core import padded, precise
from recipeplan.decoding.engines import CACHE
from recipeplan.decoding.layout import Layout, Place
from recipeplan.decoding.methods import equation_3
from recipeplan.models.classifier import InstructionEncoder


@dataclass
class Reference:
    """One recipe at a time. The generator and the classifier run on every candidate."""

    generator: Any
    layout: Layout
    classifier: Any
    encode: InstructionEncoder
    alpha: float
    candidates: int

    @torch.inference_mode()
    def decode(self, prompt: list[int], plan: Sequence[int], limit: int) -> list[int]:
        ids = torch.tensor([prompt], device=self.generator.device)
        output = self.generator(ids, use_cache=True, logits_to_keep=1)
        cache, logits, written = output[CACHE], output.logits[0, -1], list[int]()
        while len(written) < limit:
            log_probs, tokens = logits.float().log_softmax(-1).topk(self.candidates)
            cache.batch_repeat_interleave(self.candidates)
            output = self.generator(tokens[:, None], use_cache=True, **{CACHE: cache})
            place = self.layout.place(written)
            fits = self._fits(place, place.stage(plan), tokens.tolist()) if place else 0
            best = equation_3(precise(log_probs), fits, self.alpha).argmax()
            if int(tokens[best]) in self.layout.stop_ids:
                break
            written.append(int(tokens[best]))
            cache.batch_select_indices(best[None])
            logits = output.logits[best, -1]
        return written

    def _fits(self, place: Place, stage: int, tokens: list[int]) -> Any:
        texts = [self.layout.text([*place.tokens, token]) for token in tokens]
        pad = self.classifier.config.pad_token_id
        ids = padded(self.encode(texts), pad).to(self.classifier.device)
        logits = self.classifier(input_ids=ids, attention_mask=ids != pad).logits
        return precise(logits.float().log_softmax(-1)[:, stage])
