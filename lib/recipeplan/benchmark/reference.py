"""The reference implementation of plan-aware decoding, on models as transformers loads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from recipeplan.decoding.guidance import equation_3
from recipeplan.decoding.layout import Layout
from recipeplan.decoding.plan_aware import Goal
from recipeplan.decoding.tensors import padded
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
        cache, logits, written = output.cache, output.logits[0, -1], list[int]()
        while len(written) < limit:
            log_probs, tokens = logits.float().log_softmax(-1).topk(self.candidates)
            cache.batch_repeat_interleave(self.candidates)
            output = self.generator(tokens[:, None], cache=cache, use_cache=True)
            place = self.layout.place(written)
            fits = self._fits(Goal.at(place, plan), tokens.tolist()) if place else 0
            best = equation_3(log_probs.double(), fits, self.alpha).argmax()
            if int(tokens[best]) in self.layout.stop_ids:
                break
            written.append(int(tokens[best]))
            cache.batch_select_indices(best[None])
            logits = output.logits[best, -1]
        return written

    def _fits(self, goal: Goal, tokens: list[int]) -> Any:
        texts = [self.layout.text([*goal.prefix, token]) for token in tokens]
        pad = self.classifier.config.pad_token_id
        ids = padded(self.encode(texts), pad).to(self.classifier.device)
        logits = self.classifier(input_ids=ids, attention_mask=ids != pad).logits
        return logits.float().log_softmax(-1)[:, goal.stage].double()
