"""How many examples go through the model in one pass. The batch of an update stays as it is."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch

from recipeplan.errors import RecipeplanError
from recipeplan.runtime import distributed
from recipeplan.runtime.devices import release_memory

Collator = Callable[[list[dict[str, Any]]], dict[str, Any]]

_SPARE_COPIES = 4  # of the trained weights: Adam's two moments, its update, and sent gradients


def sizes(batch_size: int, most: int) -> list[int]:
    """The passes into which a batch divides, for all processes together, from the largest."""
    room = min(batch_size, most * distributed.size())
    return [size for size in range(room, 0, -1) if batch_size % size == 0]


def largest_that_fits(
    model: Any,
    collate: Collator,
    longest: list[dict[str, Any]],
    options: Sequence[int],
    dtype: torch.dtype,
) -> int:
    """Tries the longest examples, with the optimiser's memory set aside."""
    fitting = (size for size in options if _fits(model, collate, longest, size, dtype))
    if not (size := min(distributed.gathered(next(fitting, 0)))):
        raise RecipeplanError(
            f"the GPU has too little memory to train {model.config.model_type} on one example"
        )
    return size


def one_pass(model: Any, inputs: dict[str, Any], dtype: torch.dtype) -> float:
    """Forward and backward. Gives the loss, and so waits for the device."""
    device = model.device
    inputs = {name: x.to(device) if torch.is_tensor(x) else x for name, x in inputs.items()}
    with torch.autocast(device.type, dtype) if dtype != torch.float32 else nullcontext():
        loss = model.train()(**inputs)["loss"]
    loss.backward()
    return float(loss.detach())


def _fits(
    model: Any, collate: Collator, longest: list[dict[str, Any]], size: int, dtype: torch.dtype
) -> bool:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    spare: list[torch.Tensor] = []
    try:
        spare.extend(map(torch.empty_like, trained * _SPARE_COPIES))
        for _ in range(2):  # the second finds the first one's gradients in place
            one_pass(model, collate(longest[: -(-size // distributed.size())]), dtype)
        return True
    except torch.OutOfMemoryError:
        return False
    finally:
        spare.clear()
        model.zero_grad()
        release_memory()
