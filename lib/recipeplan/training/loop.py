"""The one training path: full fine-tuning or LoRA, checkpointed by the clock, resumable."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import linear, pad
from torch.utils.data import DataLoader
from tqdm import tqdm
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments, set_seed
from transformers.pytorch_utils import Conv1D
from transformers.trainer_callback import ProgressCallback
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.trainer_utils import get_last_checkpoint

from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import IGNORED, load_base, save_trained
from recipeplan.models.packing import pack_adapted_layers
from recipeplan.runtime import parallel
from recipeplan.runtime.devices import FLOAT32, Placement, is_out_of_memory, release_memory
from recipeplan.runtime.files import describe, read_json, write_json, write_rows
from recipeplan.runtime.parallel import ITEMS_AT_ONCE, map_batches, workers
from recipeplan.settings import Settings, Training
from recipeplan.store.jobs import OUT_OF_MEMORY, SCRATCH

Rows = Any  # a `datasets.Dataset`, or a list of dicts, which needs no library
Example = tuple[list[int], Any]  # input ids, and labels or one label
Encoder = Callable[[dict[str, Any]], list[Example]]  # of one recipe

CHECKPOINT_SECONDS = 90.0
_WORK_PER_SAVE = 20  # a large model saves less often, so that saving takes a twentieth at most
_WHOLE = "whole"  # written last; lists the checkpoint's files
_EXAMPLES, _BEST = "examples.arrow", "best.pt"
_COUNTED = "counted_labels"
_CURVE_POINTS = 12
_LOADERS = 4  # processes that collate for a GPU

log = logging.getLogger(__name__)


def lengths_of(examples: Rows) -> list[int]:
    """Those of a `Dataset` are found without reading its tokens."""
    if isinstance(examples, list):
        return [len(example["input_ids"]) for example in examples]
    chunks = examples.data["input_ids"].chunks
    return [length for chunk in chunks for length in chunk.value_lengths().to_pylist()]


def _write_examples(recipes: Rows, encode: Encoder, path: Path) -> None:
    import pyarrow as pa
    from datasets.arrow_writer import ArrowWriter

    def table(start: int) -> pa.Table | None:
        rows = recipes.with_format("arrow")[start : start + ITEMS_AT_ONCE].to_pylist()
        if not (examples := [example for row in rows for example in encode(row)]):
            return None
        (ids, labels), tokens = zip(*examples, strict=True), pa.list_(pa.int32())
        kind = tokens if isinstance(labels[0], list) else pa.int32()
        return pa.table({"input_ids": pa.array(ids, tokens), "labels": pa.array(labels, kind)})

    starts, count = range(0, len(recipes), ITEMS_AT_ONCE), 0
    tables = map_batches(table, starts)
    with ArrowWriter(path=str(path)) as writer:
        for one in filter(None, tqdm(tables, "Tokenising", len(starts), disable=None, delay=5)):
            writer.write_table(one)
            count += len(one)
        if not count:
            raise RecipeplanError("no training recipe is left, after the filter and the length cap")
        writer.finalize()


def last_checkpoint(root: Path) -> str | None:
    """The latest whole one. The others go, or the Trainer might keep them in its place."""
    for folder in root.glob("checkpoint-*") if parallel.is_first() else ():
        if not _is_whole(folder):
            log.warning("%s is not whole, and is passed over", folder)
            shutil.rmtree(folder)
    return parallel.agreed(get_last_checkpoint(root))


def _is_whole(folder: Path) -> bool:
    try:
        return bool(read_json(folder / _WHOLE) == _listing(folder))
    except (OSError, ValueError):
        return False


def _listing(folder: Path) -> dict[str, Any]:
    return {path.name: describe(path) for path in folder.iterdir() if path.name != _WHOLE}


class Resumable(TrainerCallback):
    """Saves by the clock, so that a kill costs as little on a slow machine as on a fast one."""

    def __init__(self) -> None:
        self._asked = time.monotonic()
        self._due = self._asked + CHECKPOINT_SECONDS

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # The sampler shuffles before a resumed run has its random state back.
        torch.manual_seed(args.seed + int(state.epoch or 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._asked = time.monotonic()
        # A state saved between epochs would be restored over the seed above.
        mid_epoch = state.epoch % 1 > 0
        if parallel.agreed(mid_epoch and self._asked >= self._due):
            control.should_save = True

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        parallel.wait()  # each process saves its random state
        if parallel.is_first():
            folder = Path(args.output_dir, f"checkpoint-{state.global_step}")
            write_json(folder / _WHOLE, _listing(folder))
        saving = min(time.monotonic() - self._asked, CHECKPOINT_SECONDS)
        self._due = time.monotonic() + max(CHECKPOINT_SECONDS, _WORK_PER_SAVE * saving)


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

    def _own_part(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        own = parallel.share(rows)
        inputs = self.data_collator(own or rows[:1])  # with none, it must still join the update
        return {**inputs, _COUNTED: int((inputs["labels"] != IGNORED).sum()) if own else 0}

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: Any
    ) -> tuple[list[Any], int]:
        parts = [part for _, part in zip(range(num_batches), epoch_iterator, strict=False)]
        return parts, sum(parallel.gathered(sum(part[_COUNTED] for part in parts)))

    def compute_loss(self, model: Any, inputs: dict[str, Any], num_items_in_batch: int) -> Any:
        """Its part of the mean over the whole batch's labels. The gradients are then averaged."""
        weight = inputs.pop(_COUNTED) / num_items_in_batch * parallel.size()
        return super().compute_loss(model, inputs) * weight


@dataclass(frozen=True)
class Task:
    """What one kind of model brings to the training path."""

    auto_class: Any
    peft_task: str
    recipes: Rows
    encoder: Callable[[Any], Encoder]  # of a tokenizer
    collate: Callable[[Any, list[dict[str, Any]]], Any]  # a tokenizer and examples -> a batch
    new_tokens: dict[str, str] = field(default_factory=dict)  # token -> a word to start it from
    options: dict[str, Any] = field(default_factory=dict)  # for the model's config
    card: dict[str, Any] = field(default_factory=dict)  # saved beside the weights
    start: Callable[[], tuple[Any, Any]] | None = None  # a model and tokenizer, if not the base's
    validate: Callable[[Any, Any], float] | None = None  # of those two; the least is kept
    cpu_examples: int = 8  # in one pass, since a CPU that runs out of memory kills the process

    def examples(self, tokenizer: Any, folder: Path) -> Rows:
        """With ``input_ids`` and ``labels``. Those of a `Dataset` are mapped from ``folder``."""
        recipes, encode = self.recipes, self.encoder(tokenizer)
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(recipes, list):
            return [{"input_ids": ids, "labels": y} for row in recipes for ids, y in encode(row)]
        if parallel.is_first():
            _write_examples(recipes, encode, folder / _EXAMPLES)
        parallel.wait()
        return type(recipes).from_file(str(folder / _EXAMPLES))


def train(
    task: Task,
    settings: Training,
    folder: Path,
    seed: int = Settings.seed,
    placement: Placement = FLOAT32,
    device_batch_size: int = Settings.device_batch_size,
    callbacks: Sequence[TrainerCallback] = (),
) -> int:
    """Train into ``folder``, going on from the last whole checkpoint that it holds.

    Gives the examples in one pass. If they run out of memory, it goes on with half as many.
    """
    if settings.tiny and settings.lora_rank:
        raise RecipeplanError("an adapter of a tiny model cannot be loaded, so set lora_rank=0")
    if placement.torch_device().type == "cpu":
        device_batch_size = min(device_batch_size, task.cpu_examples)
    fitting = folder / SCRATCH / OUT_OF_MEMORY
    while True:
        most = min(device_batch_size, read_json(fitting) if fitting.exists() else device_batch_size)
        at_once = _examples_at_once(settings.batch_size, most * parallel.size())
        try:
            _fit(task, settings, folder, seed, placement, at_once, callbacks)
            return at_once
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if not (half := at_once // parallel.size() // 2):
                raise RecipeplanError(
                    f"the GPU has too little memory to train {settings.base} on one example"
                ) from error
            write_json(fitting, half)
            log.warning("Out of GPU memory; going on with %d examples a pass", half)
            if parallel.size() > 1:  # the others cannot be told, so all are launched again
                raise
        release_memory()


def _examples_at_once(batch_size: int, most: int) -> int:
    """The largest equal part of a batch, for all processes together."""
    return next(size for size in range(min(batch_size, most), 0, -1) if batch_size % size == 0)


def _fit(
    task: Task,
    settings: Training,
    folder: Path,
    seed: int,
    placement: Placement,
    at_once: int,
    callbacks: Sequence[TrainerCallback],
) -> None:
    set_seed(seed)
    new_tokens, scratch = list(task.new_tokens), folder / SCRATCH
    base = partial(
        load_base, task.auto_class, settings.base, new_tokens, settings.tiny, **task.options
    )
    model, tokenizer = (task.start or base)()
    _start_embeddings(model, tokenizer, task.new_tokens)
    if settings.lora_rank:
        model = _with_lora(model, task, settings, tokenizer.convert_tokens_to_ids(new_tokens))
    examples = task.examples(tokenizer, scratch)
    model.to(placement.torch_device())
    if settings.lora_rank and placement.torch_dtype() == torch.float32:
        pack_adapted_layers(model)
    elif settings.lora_rank and model.get_output_embeddings():
        _align_vocabulary(model.get_output_embeddings())

    trainer = DistributedTrainer(
        model,
        _arguments(settings, scratch, seed, placement, at_once),
        data_collator=partial(task.collate, tokenizer),
        train_dataset=examples,
        callbacks=[Resumable(), *callbacks],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    trainer.add_callback(_ProgressBar())
    if task.validate:
        trainer.add_callback(_KeepBest(partial(task.validate, model, tokenizer)))
    trainer.train(resume_from_checkpoint=last_checkpoint(scratch))
    if parallel.is_first():
        card = {"base": settings.base, "new_tokens": new_tokens, **task.card}
        save_trained(model, tokenizer, folder, card)
        _save_history(trainer.state.log_history, folder)


def _save_history(history: list[dict[str, float]], folder: Path) -> None:
    for file, value in [("losses.jsonl", "loss"), ("curve.jsonl", "validation")]:
        if entries := [entry for entry in history if value in entry]:
            names = ("step", "epoch", value)
            write_rows(folder / file, ({n: round(entry[n], 4) for n in names} for entry in entries))


def _start_embeddings(model: Any, tokenizer: Any, starts: dict[str, str]) -> None:
    """Start each new token from a word of like meaning: a short run cannot learn it from noise."""
    for token, word in starts.items():
        embeddings = model.get_input_embeddings().weight.data
        like = tokenizer(word, add_special_tokens=False).input_ids
        embeddings[tokenizer.convert_tokens_to_ids(token)] = embeddings[like].mean(0)


def _with_lora(model: Any, task: Task, settings: Training, new_ids: list[int]) -> Any:
    for module in model.modules():  # a small adapter does not overfit, and dropout is slow on CPUs
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        for name in ("dropout", "activation_dropout"):
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, 0.0)
    config = LoraConfig(
        task_type=task.peft_task,
        r=settings.lora_rank,
        lora_alpha=2 * settings.lora_rank,
        target_modules="all-linear",
        # DistilBERT's head is trained whole.
        exclude_modules=["pre_classifier"] if hasattr(model, "pre_classifier") else None,
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),
        trainable_token_indices=new_ids or None,
    )
    adapted: Any = get_peft_model(model, config)
    for module in adapted.modules():  # in mixed precision, each input would go to float32 and back
        module.cast_input_dtype_enabled = False
    # The new rows are in the adapter. Without this, every checkpoint holds the whole table too.
    adapted.save_pretrained = partial(adapted.save_pretrained, save_embedding_layers=False)
    return adapted


def _align_vocabulary(head: Any) -> None:
    """A GPU's quick products need a multiple of eight columns, which few vocabularies have."""

    def forward(hidden: torch.Tensor) -> torch.Tensor:
        weight = head.weight
        return linear(hidden, pad(weight, (0, 0, 0, -len(weight) % 8)))[..., : len(weight)]

    if getattr(head, "bias", None) is None:
        head.forward = forward


def _arguments(
    settings: Training, checkpoints: Path, seed: int, placement: Placement, at_once: int
) -> TrainingArguments:
    device, dtype = placement.torch_device(), placement.torch_dtype()
    arguments = TrainingArguments(
        output_dir=str(checkpoints),
        num_train_epochs=settings.epochs,
        max_steps=getattr(settings, "updates", 0) or -1,
        label_smoothing_factor=getattr(settings, "smoothing", 0.0),
        per_device_train_batch_size=at_once,  # `DistributedTrainer` divides it among the processes
        gradient_accumulation_steps=settings.batch_size // at_once,
        learning_rate=settings.learning_rate,
        warmup_steps=settings.warmup_steps,
        weight_decay=settings.weight_decay,
        bf16=dtype == torch.bfloat16,
        fp16=dtype == torch.float16,
        use_cpu=device.type == "cpu",
        seed=seed,
        logging_steps=0.02,
        logging_nan_inf_filter=False,  # it would wait for the GPU at every pass
        save_strategy="no",  # `Resumable` decides
        save_total_limit=2,
        remove_unused_columns=False,
        dataloader_pin_memory=device.type == "cuda",
        dataloader_num_workers=_loaders(device),
        report_to="none",
    )
    # Given several GPUs, the Trainer would multiply the batch, which is part of the job's key.
    arguments._n_gpu = min(1, arguments.n_gpu)
    return arguments


def _loaders(device: torch.device) -> int:
    """A CPU's cores are better spent on the model."""
    return 0 if device.type == "cpu" else min(_LOADERS, max(0, workers() // parallel.size() - 1))


class _KeepBest(TrainerCallback):
    """Validates now and then, and ends the run with the weights that had the least loss.

    The losses go in the Trainer's history, which is saved with each checkpoint.
    """

    def __init__(self, validate: Callable[[], float]) -> None:
        self._validate = validate

    def on_step_end(
        self, args: Any, state: Any, control: Any, model: Any = None, **kwargs: Any
    ) -> None:
        step, last = state.global_step, state.max_steps
        if step * _CURVE_POINTS // last == (step - 1) * _CURVE_POINTS // last:
            return
        model.eval()  # the Trainer switches back before each step
        loss = self._validate()
        if parallel.is_first() and all(loss < e.get("validation", inf) for e in state.log_history):
            trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
            torch.save(trained, draft := Path(args.output_dir, f"{_BEST}.draft"))
            draft.replace(draft.with_name(_BEST))
        state.log_history.append({"step": step, "epoch": state.epoch, "validation": loss})

    def on_train_end(
        self, args: Any, state: Any, control: Any, model: Any = None, **kwargs: Any
    ) -> None:
        if parallel.is_first():
            if not (best := Path(args.output_dir, _BEST)).exists():
                raise RecipeplanError("the training diverged; try a lower learning rate")
            model.load_state_dict(torch.load(best, "cpu"), strict=False)


class _ProgressBar(ProgressCallback):
    """Shows the loss in the bar, and so keeps standard output for results."""

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if self.training_bar is not None and "loss" in logs:
            self.training_bar.set_postfix(loss=f"{logs['loss']:.3f}")
