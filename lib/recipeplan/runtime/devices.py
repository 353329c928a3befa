"""Where models run and in which type, and the record of what made a result."""

import gc
import json
import logging
import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.errors import RecipeplanError, first_line
from recipeplan.settings import PACKAGE, ROOT

if TYPE_CHECKING:
    import torch

AUTO, INT8 = "auto", "int8"
DEVICES, DTYPES = (AUTO, "cpu", "cuda", "mps"), (AUTO, "float32", "bfloat16", "float16", INT8)
_SHORT_NAMES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


@dataclass(frozen=True)
class Placement:
    device: str = AUTO  # CUDA, else Apple's GPU, else the CPU
    dtype: str = "float32"  # auto is bfloat16 on a GPU that has it, and else float32

    @classmethod
    def of(cls, device: object, dtype: object) -> "Placement":
        """From a user's names, or from torch's own objects."""
        name = str(dtype).lower().removeprefix("torch.")
        device, name = str(device).lower(), _SHORT_NAMES.get(name, name)
        kind, colon, number = device.partition(":")
        if kind not in DEVICES or (colon and (kind == AUTO or not number.isdecimal())):
            raise RecipeplanError(
                f"unknown device {device!r}; choose from {', '.join(DEVICES)}, or cuda:N"
            )
        if name not in DTYPES:
            raise RecipeplanError(f"unknown dtype {dtype!r}; choose from {', '.join(DTYPES)}")
        if name == INT8 and kind not in (AUTO, "cpu"):
            raise RecipeplanError(f"8-bit weights run only on the CPU, not on {device}")
        return cls("cpu" if name == INT8 else device, name)

    def torch_device(self, insist: bool = False) -> "torch.device":
        """A card that torch cannot use gets a warning, or before a long run, an error."""
        import torch

        counts = {
            "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
            "mps": int(torch.backends.mps.is_available()),
            "cpu": 1,
        }
        if self.device.startswith((AUTO, "cuda")):
            # Each process of a distributed run keeps to its own card.
            card = int(self.device.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
            if fault := _start_card(card % counts["cuda"]) if counts["cuda"] else _idle_card():
                if insist or self.device != AUTO:
                    raise RecipeplanError(fault)
                _warn_once(fault)
                counts["cuda"] = 0
        if self.device == AUTO:
            return torch.device(next(kind for kind, count in counts.items() if count))
        device = torch.device(self.device)
        if (device.index or 0) >= counts[device.type]:
            found = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
            raise RecipeplanError(f"there is no device {self.device} here; torch finds {found}")
        return device

    def dtype_name(self) -> str:
        """The type that models run in. A language model's 8-bit weights are its own affair."""
        import torch

        if self.dtype in (AUTO, INT8):
            return "bfloat16" if self._has_bfloat16() else "float32"
        is_cuda = self.torch_device().type == "cuda"
        if self.dtype == "bfloat16" and is_cuda and not self._has_bfloat16():
            raise RecipeplanError(
                f"{torch.cuda.get_device_name()} has no bfloat16; "
                "pass --dtype float32, or to make, SET=precision=fp32"
            )
        return self.dtype

    def torch_dtype(self) -> "torch.dtype":
        import torch

        dtype: torch.dtype = getattr(torch, self.dtype_name())
        return dtype

    def mixed_precision(self) -> "Placement":
        """For training, in the half type that the GPU has. A CPU keeps the type that was asked."""
        if self.torch_device().type == "cpu":
            return self
        return replace(self, dtype="bfloat16" if self._has_bfloat16() else "float16")

    def _has_bfloat16(self) -> bool:
        import torch

        if (kind := self.torch_device().type) == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return kind == "mps"


FLOAT32 = Placement()


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("%s", message)


@cache
def _start_card(index: int) -> str:
    """What to do, if a kernel fails: torch also counts the cards that it has no kernels for."""
    import torch

    torch.backends.cuda.enable_cudnn_sdp(False)  # it makes a new plan for each new shape
    torch.backends.cudnn.allow_tf32 = False  # an LSTM in float32 would keep only 10 bits
    try:
        torch.ones(1, device=f"cuda:{index}").sum().item()
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise RecipeplanError(f"the memory of cuda:{index} is taken") from error
        return _advice(torch.cuda.get_device_name(index), first_line(error))
    return ""


def _idle_card() -> str:
    """What to do, if the driver knows of a card that torch does not count."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    found = subprocess.run(query, capture_output=True, text=True, check=False)
    if found.returncode or "," not in found.stdout:
        return ""
    card, _, driver = first_line(found.stdout).rpartition(", ")
    return _advice(card, f"the driver is {driver}")


def _advice(card: str, cause: str) -> str:
    import torch

    own = f"is built for CUDA {torch.version.cuda}" if torch.version.cuda else "is a CPU build"
    return (
        f"torch cannot use this machine's {card}: {cause}, and torch "
        f"{torch.__version__} {own}. Install the build that "
        "https://pytorch.org/get-started/locally gives for this card, or pass "
        "--device cpu (to make, SET=device=cpu)"
    )


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether a GPU is full. Apple's says so only in the words of a plain `RuntimeError`."""
    import torch

    is_said = re.search("out of memory|Invalid buffer size", str(error))
    return isinstance(error, torch.OutOfMemoryError) or bool(is_said)


def release_memory() -> None:
    """Give a GPU's memory back, for other processes."""
    import torch

    gc.collect()
    if torch.accelerator.is_available():
        torch.get_device_module().empty_cache()


_LIBRARIES = ("torch", "transformers", "peft", "datasets", "spacy", "sacrebleu", "rouge-score")
_HUB_ID = re.compile(r"[\w.-]+(?:/[\w.-]+)?")


def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # training and decoding need only some
            versions[name] = metadata.version(name)
    return {"commit": _commit(), "date": date.today().isoformat(), "versions": versions}


def revisions(settings: Any) -> dict[str, str]:
    """The commit of each hub model that some settings name, as it was downloaded."""
    from huggingface_hub import try_to_load_from_cache

    found = {}
    for name in sorted(set(_HUB_ID.findall(json.dumps(settings)))):
        with suppress(ValueError):  # a name that the hub would not take
            if isinstance(path := try_to_load_from_cache(name, "config.json"), str):
                found[name] = Path(path).parent.name
    return found


def hardware(device: "torch.device") -> str:
    """What a timing depends on."""
    import torch

    if device.type == "cuda":
        return str(torch.cuda.get_device_name(device))
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.+)$", info.read_text() if info.exists() else ""))
    name = facts.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in facts:  # a virtual machine's name can hide the generation
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return f"{'Apple GPU, ' if device.type == 'mps' else ''}{name}, {cores()} cores"


@cache
def cores() -> int:
    """Those that this process may use, within a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _commit() -> str | None:
    """It ends in "-dirty" if the library differs from that commit's."""
    if ROOT not in PACKAGE.parents or not (ROOT / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "--no-optional-locks", "status", "--porcelain=2", "--branch", "--", "."]
    status = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True).stdout
    found = re.match(r"# branch.oid (\w{12})", status)
    return found[1] + ("-dirty" if re.search(r"(?m)^[^#]", status) else "") if found else None


def device_used() -> str:
    """The GPU, if this process has used one."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return str(torch.cuda.get_device_name())
    if torch and torch.backends.mps.is_available() and torch.mps.driver_allocated_memory():
        return "Apple GPU"
    return f"{platform.machine()} CPU, {cores()} cores"
