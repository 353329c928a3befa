"""The one training path: full fine-tuning or LoRA, checkpointed by the clock, resumable."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import PrinterCallback, TrainerCallback, TrainingArguments, set_seed
from transformers.pytorch_utils import Conv1D
from transformers.trainer_callback import ProgressCallback

from recipeplan.errors import RecipeplanError
from recipeplan.models.loading import load_base, save_trained
from recipeplan.models.packing import pack_adapted_layers
from recipeplan.runtime import distributed
from recipeplan.runtime.devices import FLOAT32, Placement, release_memory
from recipeplan.runtime.files import read_json, write_json, write_rows
from recipeplan.runtime.parallel import workers
from recipeplan.settings import Settings, Training
from recipeplan.store.jobs import OUT_OF_MEMORY, SCRATCH
from recipeplan.training.checkpoints import Resumable, last_checkpoint
from recipeplan.training.examples import Encoder, Rows, tokenise
from recipeplan.training.trainer import DistributedTrainer

_CURVE_POINTS = 8
_LOADERS = 4  # processes that collate for a GPU

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """What one kind of model brings to the training path."""

    auto_class: Any
    peft_task: str
    recipes: Rows
    encoder: Callable[[Any], Encoder]  # of a tokenizer
    collator: Callable[[Any], Callable[[list[dict[str, Any]]], Any]]  # tokenizer -> batcher
    new_tokens: dict[str, str] = field(default_factory=dict)  # token -> a word to start it from
    options: dict[str, Any] = field(default_factory=dict)  # for the model's config
    card: dict[str, Any] = field(default_factory=dict)  # saved beside the weights
    start: Callable[[], tuple[Any, Any]] | None = None  # a model and tokenizer, if not the base's
    validate: Callable[[Any, Any], float] | None = None  # of those two, for a learning curve
    arguments: dict[str, Any] = field(default_factory=dict)  # more for the Trainer
    prepare: Callable[[Any, Rows], None] | None = None  # the model, given the examples
    updates: Callable[[Any, Rows], int] | None = None  # of the same, in place of the epochs
    on_all_cores: bool = True  # unless the encoder runs a model

    def examples(self, tokenizer: Any, folder: Path) -> Rows:
        return tokenise(self.recipes, self.encoder(tokenizer), folder, self.on_all_cores)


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
    fitting = folder / SCRATCH / OUT_OF_MEMORY
    while True:
        most = min(device_batch_size, read_json(fitting) if fitting.exists() else device_batch_size)
        at_once = _examples_at_once(settings.batch_size, most * distributed.size())
        try:
            _fit(task, settings, folder, seed, placement, at_once, callbacks)
            return at_once
        except torch.OutOfMemoryError as error:
            if not (half := at_once // distributed.size() // 2):
                raise RecipeplanError(
                    f"the GPU has too little memory to train {settings.base} on one example"
                ) from error
            write_json(fitting, half)
            log.warning("Out of GPU memory; going on with %d examples a pass", half)
            if distributed.size() > 1:  # the others cannot be told, so all are launched again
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
    base_model = model
    _start_embeddings(model, tokenizer, task.new_tokens)
    if settings.lora_rank:
        model = _with_lora(model, task, settings, tokenizer.convert_tokens_to_ids(new_tokens))
    examples = task.examples(tokenizer, scratch)
    updates = task.updates(model, examples) if task.updates else 0
    model.to(placement.torch_device())
    if settings.lora_rank and placement.torch_dtype() == torch.float32:
        pack_adapted_layers(model)
    if task.prepare:
        task.prepare(base_model, examples)

    more = {"max_steps": updates or -1, **task.arguments}
    trainer = DistributedTrainer(
        model,
        _arguments(settings, scratch, seed, placement, at_once, more),
        data_collator=task.collator(tokenizer),
        train_dataset=examples,
        callbacks=[Resumable(), *callbacks],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    trainer.add_callback(_ProgressBar())
    if task.validate:
        trainer.add_callback(_Curve(partial(task.validate, model, tokenizer)))
    trainer.train(resume_from_checkpoint=last_checkpoint(scratch))
    if distributed.is_first():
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
    # The new rows are in the adapter. Without this, every checkpoint holds the whole table too.
    adapted.save_pretrained = partial(adapted.save_pretrained, save_embedding_layers=False)
    return adapted


def _arguments(
    settings: Training,
    checkpoints: Path,
    seed: int,
    placement: Placement,
    at_once: int,
    more: dict[str, Any],
) -> TrainingArguments:
    device, dtype = placement.torch_device(), placement.torch_dtype()
    arguments = TrainingArguments(
        output_dir=str(checkpoints),
        num_train_epochs=settings.epochs,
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
        save_strategy="no",  # `Resumable` decides
        save_total_limit=2,
        remove_unused_columns=False,
        dataloader_pin_memory=device.type == "cuda",
        dataloader_num_workers=_loaders(device),
        report_to="none",
        **more,
    )
    # Given several GPUs, the Trainer would multiply the batch, which is part of the job's key.
    arguments._n_gpu = min(1, arguments.n_gpu)
    return arguments


def _loaders(device: torch.device) -> int:
    """A CPU's cores are better spent on the model."""
    return 0 if device.type == "cpu" else min(_LOADERS, max(0, workers() // distributed.size() - 1))


class _Curve(TrainerCallback):
    """Validates a few times in a run. The Trainer's history is saved with each checkpoint."""

    def __init__(self, validate: Callable[[], float]) -> None:
        self._validate = validate

    def on_step_end(
        self, args: Any, state: Any, control: Any, model: Any = None, **kwargs: Any
    ) -> None:
        step, last = state.global_step, state.max_steps
        if step == last or step % max(2, last // _CURVE_POINTS) == 0:
            model.eval()  # the Trainer switches back before each step
            state.log_history.append(
                {"step": step, "epoch": state.epoch, "validation": self._validate()}
            )


class _ProgressBar(ProgressCallback):
    """Shows the loss in the bar, and so keeps standard output for results."""

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if self.training_bar is not None and "loss" in logs:
            self.training_bar.set_postfix(loss=f"{logs['loss']:.3f}")
