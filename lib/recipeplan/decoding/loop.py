"""The loop that every decoder runs in. A recipe that ends gives its place to one that waits."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm import tqdm

from recipeplan.decoding.core import Batch, NoRepeatNGram, prefill, reorder, retire, step
from recipeplan.decoding.engines import StatelessModel, open_engine
from recipeplan.errors import RecipeplanError
from recipeplan.runtime.devices import is_out_of_memory

_CPU_ROWS, _GPU_ROWS = 64, 4096
_STATELESS_ROWS = 3  # such a model is large for its CPU, and so is its cache
_FREE_SHARE = 0.6  # of a GPU's memory; the rest is for reading prompts, and for the guide
_REFILL_SHARE = 1 / 8  # prompts wait for so many free places, and then share a pass
# Not cuDNN's, the default on an H100, which makes a new plan for each new shape.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

log = logging.getLogger(__name__)


class Search(Protocol):
    """What the host knows of one recipe."""

    @property
    def done(self) -> bool: ...


T = TypeVar("T")
S = TypeVar("S", bound=Search)
# From the log probabilities: the beams that go on, or None for the same, and their next tokens.
Choose = Callable[[Batch, Tensor, list[S]], tuple[Tensor | None, Tensor]]


def decode(
    model: Any,
    prompts: Sequence[list[int]],
    start: Callable[[int], S],  # the search for the prompt at a position
    choose: Choose[S],
    new_tokens: int,
    beams: int = 1,
    rows: int | None = None,  # beams at once; None is as many as suit the device
    no_repeat: NoRepeatNGram | None = None,
) -> Iterator[list[tuple[int, S]]]:
    """Yields searches as they end, with their positions. After running out of memory it goes on."""
    room = max(map(len, prompts), default=0) + new_tokens + 2
    size, left = max(1, (rows or rows_that_fit(model, room)) // beams), set(range(len(prompts)))
    while left:
        try:
            waiting = deque((index, prompts[index]) for index in sorted(left))
            batch = Batch.empty(open_engine(model, room), room)
            for ended in _run(batch, waiting, size, start, choose, no_repeat):
                left.difference_update(index for index, _ in ended)
                yield ended
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if not (size := min(size, len(left)) // 2):
                raise RecipeplanError("the GPU has too little memory for one recipe") from error
            log.warning("Out of GPU memory; going on with %d recipes at a time", size)


@torch.inference_mode()
def _run(
    batch: Batch,
    waiting: deque[tuple[int, list[int]]],
    size: int,
    start: Callable[[int], S],
    choose: Choose[S],
    no_repeat: NoRepeatNGram | None,
) -> Iterator[list[tuple[int, S]]]:
    positions, searches = list[int](), list[S]()  # of each row
    tokens = batch.lengths  # [recipes, beams], of which there are none yet
    while searches or waiting:
        free = size - len(searches)
        with sdpa_kernel(_ATTENTION):
            if waiting and free >= size * (_REFILL_SHARE if batch.engine.refills else 1):
                new = [waiting.popleft() for _ in range(min(free, len(waiting)))]
                last = prefill(batch, [prompt for _, prompt in new])
                tokens = torch.cat([tokens, last.expand(-1, tokens.shape[1])]) if searches else last
                positions += [index for index, _ in new]
                searches += [start(index) for index, _ in new]
            log_probs = step(batch, tokens)
            if no_repeat:
                no_repeat.ban(batch, log_probs)
            parents, tokens = choose(batch, log_probs, searches)
        if parents is not None:
            reorder(batch, parents)
        if any(done := [one.done for one in searches]):
            ended = list(compress(zip(positions, searches, strict=True), done))
            kept = _filling_gaps(done)
            retire(batch, kept)
            positions, searches = [positions[n] for n in kept], [searches[n] for n in kept]
            tokens = tokens[kept]
            yield ended


def _filling_gaps(done: list[bool]) -> list[int]:
    """The rows that go on. The last ones take the places of those that are done."""
    count = done.count(False)
    last = (row for row in range(count, len(done)) if not done[row])
    return [next(last) if done[row] else row for row in range(count)]


def most_rows(device: torch.device) -> int:
    """More would be no quicker."""
    return _CPU_ROWS if device.type == "cpu" else _GPU_ROWS


def rows_that_fit(model: Any, room: int) -> int:
    """On a GPU, the beams of ``room`` tokens that its free memory holds."""
    if isinstance(model, StatelessModel):
        return _STATELESS_ROWS
    if not (free := free_bytes(model.device)):
        return most_rows(model.device)
    config = model.config.get_text_config(decoder=True)
    layers, width = getattr(config, "num_hidden_layers", 1), getattr(config, "hidden_size", 1024)
    heads = getattr(config, "num_attention_heads", 1)
    width = width * (getattr(config, "num_key_value_heads", None) or heads) // heads
    row = 2 * layers * width * room * model.dtype.itemsize + 3 * 4 * config.vocab_size
    return max(1, min(most_rows(model.device), int(_FREE_SHARE * free / row)))


def free_bytes(device: torch.device) -> int:
    """With what torch holds and does not use. 0 for a CPU."""
    if device.type == "cuda":
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + spare)
    if device.type == "mps":  # the memory is the whole machine's, so take half
        free = torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
        return max(1, free // 2)
    return 0


def counted(groups: Iterator[list[T]], total: int, label: str) -> Iterator[list[T]]:
    """With a progress bar over recipes as they end."""
    with tqdm(desc=label, total=total, unit="recipe", disable=None, leave=False) as progress:
        for group in groups:
            progress.update(len(group))
            yield group
