"""A language model with 8-bit weights, which OpenVINO runs on the CPU."""

import logging
import mmap
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig

from recipeplan.errors import RecipeplanError
from recipeplan.models import llama_graph
from recipeplan.models.llama_graph import ov
from recipeplan.runtime.files import cache_folder, digest, locked

_WAIT_MILLISECONDS = 50
_GROUP = 128  # activations are rounded to 8 bits too, with a scale for each so many channels

log = logging.getLogger(__name__)


class Int8Model:
    device, dtype = torch.device("cpu"), torch.float32  # of all but its weights

    def __init__(self, folder: Path, config: Any) -> None:
        self.config, self.name_or_path = config, config.name_or_path
        has_own = (folder / "generation_config.json").exists()
        self.generation_config = GenerationConfig.from_pretrained(folder) if has_own else config
        options = {
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": _GROUP,
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,
        }
        graph, core = _converted(folder), ov.Core()
        with graph.with_suffix(".bin").open("rb") as file:
            self._pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        weights = ov.Tensor(np.frombuffer(self._pages, np.uint8), shared_memory=True)
        model = core.read_model(graph.read_text(encoding="utf-8"), weights)
        self._request = core.compile_model(model, "CPU", options).create_infer_request()
        self._warm_up()

    def _warm_up(self) -> None:
        """The first pass copies each weight into a quicker layout. The file's pages can then go."""
        one = np.zeros((1, 1), np.int64)
        cache = [part.numpy() for part in self.empty_cache(1)]
        self._request.start_async([one, one, np.zeros((1, 1, 1, 2), np.float32), one[0], *cache])
        while not self._request.wait_for(_WAIT_MILLISECONDS):
            if hasattr(mmap, "MADV_DONTNEED"):
                self._pages.madvise(mmap.MADV_DONTNEED)

    def empty_cache(self, rows: int) -> list[Tensor]:
        shape = rows, self.config.num_key_value_heads, 1, llama_graph.head_width(self.config)
        return [torch.zeros(shape)] * (2 * self.config.num_hidden_layers)

    def run(
        self, tokens: Tensor, positions: Tensor, mask: Tensor, cache: list[Tensor], wanted: range
    ) -> tuple[Tensor, list[Tensor]]:
        inputs = (tokens, positions, mask, torch.tensor(wanted), *cache)
        arrays = [part.contiguous().numpy() for part in inputs]
        found = self._request.infer(arrays, share_inputs=True, share_outputs=True)
        logits, *new = map(torch.from_numpy, found.to_tuple())
        return logits, new

    def __call__(self, input_ids: Tensor, **_: Any) -> Any:
        """Every token's logits, as transformers' models give them."""
        rows, count = input_ids.shape
        mask = torch.full((rows, 1, count, count + 1), -1e30).triu(2)
        mask[..., 0] = -1e30
        nothing = self.empty_cache(rows)
        positions = torch.arange(count).expand(rows, -1)
        logits, _new = self.run(input_ids, positions, mask, nothing, range(count))
        return SimpleNamespace(logits=logits.clone())


def _converted(folder: Path) -> Path:
    """The saved graph. Its name changes with the checkpoint's files."""
    files = sorted(folder.glob(llama_graph.WEIGHT_FILES))
    stamps = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    stamp = digest(repr([llama_graph.VERSION, stamps, (folder / "config.json").read_bytes()]))
    graph = cache_folder() / "int8" / stamp / "model.xml"
    with locked(graph.parent):
        if not graph.exists():
            size = sum(size for _, size, _ in stamps) / 2e9
            log.warning("Saving 8-bit weights, once: about %.1f GB, in %s", size, graph.parent)
            partial = graph.parent.with_suffix(".partial")
            # In a process of its own, which gives all of its memory back.
            command = [
                sys.executable,
                "-m",
                llama_graph.__name__,
                f"{folder}",
                f"{partial / graph.name}",
            ]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                cause = (done.stderr.strip() or "it was killed").splitlines()[-1]
                raise RecipeplanError(f"could not save 8-bit weights in {partial}: {cause}")
            partial.rename(graph.parent)
    return graph
