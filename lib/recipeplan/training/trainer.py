"""A Trainer whose updates do not depend on how a batch is spread over passes and processes."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.trainer_pt_utils import LengthGroupedSampler

from recipeplan.models.loading import IGNORED
from recipeplan.runtime import distributed
from recipeplan.training.checkpoints import OPTIMISER
from recipeplan.training.examples import lengths_of

_COUNTED = "counted_labels"

log = logging.getLogger(__name__)


class DistributedTrainer(Trainer):
    """Every process draws the same batches, and takes its share of each.

    The usual sharding multiplies the batch by the processes, and repeats examples to fill the last.
    """

    loss_is_scaled_for_ga = True

    def get_train_dataloader(self) -> DataLoader[Any]:
        examples, at_once = self.train_dataset, self.args.per_device_train_batch_size
        sampler = LengthGroupedSampler(
            at_once * self.args.gradient_accumulation_steps, lengths=lengths_of(examples)
        )
        return DataLoader(
            examples,
            at_once,
            sampler=sampler,
            collate_fn=self._own_part,
            num_workers=(workers := self.args.dataloader_num_workers),
            multiprocessing_context="fork" if workers else None,  # the collator is a closure
            pin_memory=self.args.dataloader_pin_memory,
        )

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        """Without the optimiser's state, the run still keeps its place in the schedule."""
        if not checkpoint or Path(checkpoint, OPTIMISER).exists():
            super()._load_optimizer_and_scheduler(checkpoint)
            return
        log.info("Going on from %s, with the optimiser started anew", Path(checkpoint).name)
        self.lr_scheduler.load_state_dict(torch.load(Path(checkpoint, "scheduler.pt")))
        rates = self.lr_scheduler.get_last_lr()
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    def _own_part(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        own = distributed.share(rows)
        inputs = self.data_collator(own or rows[:1])  # with none, it must still join the update
        return {**inputs, _COUNTED: int((inputs["labels"] != IGNORED).sum()) if own else 0}

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: Any
    ) -> tuple[list[Any], int]:
        parts = [part for _, part in zip(range(num_batches), epoch_iterator, strict=False)]
        return parts, sum(distributed.gathered(sum(part[_COUNTED] for part in parts)))

    def compute_loss(self, model: Any, inputs: dict[str, Any], num_items_in_batch: int) -> Any:
        """Its part of the mean over the whole batch's labels. The gradients are then averaged."""
        weight = inputs.pop(_COUNTED) / num_items_in_batch * distributed.size()
        return super().compute_loss(model, inputs) * weight
