"""A language model with 8-bit weights, which OpenVINO runs on the CPU.

The graph is Llama's forward pass. The caller passes the cached keys and values, and a mask over
them, and gets the new ones back. SmolLM3 is a Llama with some layers that ignore positions, and
Granite one with four multipliers.
"""

import gc
import logging
import mmap
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, GenerationConfig
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.files import cache_folder, digest, locked

sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # or it reports its import

import openvino as ov  # noqa: E402
import openvino.opset14 as op  # noqa: E402

VERSION = 2  # raise it when the graph changes: saved graphs follow
_MAPPED_BYTES = 3e8  # of a checkpoint, before it is opened afresh
_ZERO, _LEVELS = 128, 127
_ROWS_AT_ONCE = 256  # of a weight, so that its passes stay in the processor's cache

Node = Any
_WAIT_MILLISECONDS = 50
_GROUP = 128  # activations are rounded to 8 bits too, with a scale for each so many channels

log = logging.getLogger(__name__)


def head_width(config: Any) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads


def build(config: Any, weight: Callable[[str], Tensor]) -> Any:
    """Takes tokens, positions, a mask, the tokens whose logits are wanted, and then the cache."""
    tokens, positions = (op.parameter([-1, -1], np.int64) for _ in range(2))
    mask = op.parameter([-1, 1, -1, -1], np.float32)  # over the cache, and then the new tokens
    wanted = op.parameter([-1], np.int64)
    shape = [-1, config.num_key_value_heads, -1, head_width(config)]
    cache = [op.parameter(shape, np.float32) for _ in range(2 * config.num_hidden_layers)]

    def normed(states: Node, name: str) -> Node:
        mean = op.reduce_mean(op.power(states, np.float32(2)), [-1], True)
        root = op.sqrt(op.add(mean, np.float32(config.rms_norm_eps)))
        scale = weight(f"model.{name}.weight").float().numpy()
        return op.multiply(scale, states * op.power(root, np.float32(-1)))

    def linear(states: Node, layer: int, *names: str) -> Node:
        parts = [weight(f"model.layers.{layer}.{name}_proj.weight") for name in names]
        return op.matmul(states, _quantized(torch.cat(parts)), False, True)

    def scaled(states: Node, multiplier: str, power: int = 1) -> Node:
        factor = getattr(config, multiplier, 1) ** power
        return states if factor == 1 else op.multiply(states, np.float32(factor))

    table = _quantized(weight("model.embed_tokens.weight"))
    states, new = scaled(op.gather(table, tokens, 0), "embedding_multiplier"), list[Node]()
    attend = _attention(config, positions, mask)
    rotary = getattr(config, "no_rope_layers", [True] * config.num_hidden_layers)  # 1 means rotary
    for n in range(config.num_hidden_layers):
        inputs = normed(states, f"layers.{n}.input_layernorm")
        heads = linear(inputs, n, "self_attn.q", "self_attn.k", "self_attn.v")
        attended, keys, values = attend(heads, rotary[n], *cache[2 * n : 2 * n + 2])
        new += [keys, values]
        states += scaled(linear(attended, n, "self_attn.o"), "residual_multiplier")
        inputs = normed(states, f"layers.{n}.post_attention_layernorm")
        gate, up = (linear(inputs, n, f"mlp.{name}") for name in ("gate", "up"))
        states += scaled(linear(op.swish(gate) * up, n, "mlp.down"), "residual_multiplier")
    head = table if config.tie_word_embeddings else _quantized(weight("lm_head.weight"))
    states = scaled(normed(op.gather(states, wanted, 1), "norm"), "logits_scaling", -1)
    logits = op.matmul(states, head, False, True)
    return ov.Model([logits.output(0), *new], [tokens, positions, mask, wanted, *cache])


def _attention(config: Any, positions: Node, mask: Node) -> Callable[..., tuple[Node, ...]]:
    """The cache and the new tokens are attended to apart, since joining them copies the cache."""
    heads, shared = config.num_attention_heads, config.num_key_value_heads
    width = head_width(config)
    scale = np.float32(getattr(config, "attention_multiplier", width**-0.5))
    frequencies = LlamaRotaryEmbedding(config).inv_freq.repeat(2).numpy()
    angles = op.multiply(op.unsqueeze(op.convert(positions, np.float32), [1, 3]), frequencies)
    cos, sin = op.cos(angles), op.sin(angles)
    mask = op.tile(mask, [1, 1, heads // shared, 1])  # heads that share their keys take turns

    def turned(states: Node) -> Node:
        first, second = op.split(states, 3, 2).outputs()
        return op.multiply(states, cos) + op.concat([op.negative(second), first], 3) * sin

    def attend(states: Node, is_rotary: bool, old_keys: Node, old_values: Node) -> tuple[Node, ...]:
        states = op.transpose(op.reshape(states, [0, 0, -1, width], True), [0, 2, 1, 3])
        queries, keys, values = op.variadic_split(states, 1, [heads, shared, shared]).outputs()
        if is_rotary:
            queries, keys = turned(queries).output(0), turned(keys).output(0)
        queries = op.multiply(op.reshape(queries, [0, shared, -1, width], True), scale)
        scores = [op.matmul(queries, part, False, True) for part in (old_keys, keys)]
        sizes = op.concat([op.gather(op.shape_of(part), [2], 0) for part in (old_keys, keys)], 0)
        old, own = op.variadic_split(op.softmax(op.concat(scores, 3) + mask, 3), 3, sizes).outputs()
        mixed = op.matmul(old, old_values, False, False) + op.matmul(own, values, False, False)
        mixed = op.transpose(op.reshape(mixed, [0, heads, -1, width], True), [0, 2, 1, 3])
        return op.reshape(mixed, [0, 0, heads * width], True), keys, values

    return attend


def _quantized(weight: Tensor) -> Node:
    """Each row has a scale. OpenVINO knows this pattern, and multiplies the bytes themselves."""
    levels, scales = torch.empty(weight.shape, dtype=torch.uint8), torch.empty(len(weight), 1)
    for start in range(0, len(weight), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        values = weight[rows].to(torch.float32, copy=True)
        scales[rows] = values.abs().amax(1, keepdim=True).clamp(min=1e-12) / _LEVELS
        levels[rows] = values.div_(scales[rows]).add_(_ZERO + 0.5)
    zeros = np.full((len(weight), 1), _ZERO, np.uint8)
    stored, zeros = (
        op.convert(op.constant(part, shared_memory=True), np.float32)
        for part in (levels.numpy(), zeros)
    )
    return op.multiply(stored - zeros, scales.numpy())


def convert(checkpoint: Path, target: Path) -> None:
    """transformers maps the files, whose pages then stay in memory. So it opens them many times."""
    weights: dict[str, Tensor] = {}
    read = 0

    def weight(name: str) -> Tensor:
        nonlocal read
        if not weights or read > _MAPPED_BYTES:
            weights.clear()
            gc.collect()
            weights.update(
                AutoModelForCausalLM.from_pretrained(checkpoint, dtype="auto").state_dict()
            )
            read = 0
        read += weights[name].nbytes
        return weights[name]

    model = build(AutoConfig.from_pretrained(checkpoint), weight)
    ov.save_model(model, target, compress_to_fp16=False)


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
        shape = rows, self.config.num_key_value_heads, 1, head_width(self.config)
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


def _weight_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix in (".safetensors", ".bin"))


def graph_of(folder: Path) -> Path:
    """Where a checkpoint's graph is saved. The name changes with the checkpoint's files."""
    stamps = [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in _weight_files(folder)]
    stamp = digest(repr([VERSION, stamps, (folder / "config.json").read_bytes()]))
    return cache_folder() / "int8" / stamp / "model.xml"


def _converted(folder: Path) -> Path:
    with locked((graph := graph_of(folder)).parent):
        if not graph.exists():
            size = sum(file.stat().st_size for file in _weight_files(folder)) / 2e9
            log.warning("Saving 8-bit weights, once: about %.1f GB, in %s", size, graph.parent)
            partial = graph.parent.with_suffix(".partial")
            # In a process of its own, which gives all of its memory back.
            command = [sys.executable, "-m", __name__, str(folder), str(partial / graph.name)]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                cause = (done.stderr.strip() or "it was killed").splitlines()[-1]
                raise RecipeplanError(f"could not save 8-bit weights in {partial}: {cause}")
            partial.rename(graph.parent)
    return graph


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
