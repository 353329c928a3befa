"""Timing llama.cpp on Q8_0 weights of a Llama checkpoint."""

import json
import subprocess
from pathlib import Path
from typing import Any

import gguf
from safetensors import safe_open

from recipeplan.errors import RecipeplanError

_Q8_0 = gguf.GGMLQuantizationType.Q8_0


def write_q8_0(checkpoint: Path, config: Any, target: Path) -> None:
    """For timing only: it has no tokenizer, and keeps transformers' order of rotary channels."""
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for path in sorted(checkpoint.glob("model*.safetensors")):
        with safe_open(path, "pt", backend="pread") as file:
            for key in file.keys():  # noqa: SIM118
                name, weight = (
                    names.get_name(key, [".weight"]),
                    file.get_tensor(key).float().numpy(),
                )
                if weight.ndim == 2:
                    writer.add_tensor(name, gguf.quantize(weight, _Q8_0), raw_dtype=_Q8_0)
                else:
                    writer.add_tensor(name, weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_writing(program: str, weights: Path, prompt: int, tokens: int, threads: int) -> Any:
    """llama-bench's report on writing so many tokens. The prompt's pass is not in its time."""
    sizes = {"-m": weights, "-t": threads, "-d": prompt, "-p": 0, "-n": tokens, "-ngl": 0, "-r": 1}
    command = [program, "-o", "json", *(str(part) for pair in sizes.items() for part in pair)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RecipeplanError(f"{program} failed: {done.stderr.strip()[-300:]}")
    return json.loads(done.stdout)[0]
