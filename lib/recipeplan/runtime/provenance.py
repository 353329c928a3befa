"""What made a result: the commit, the versions of libraries and models, and the device."""

import json
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.locations import PACKAGE, ROOT
from recipeplan.runtime.parallel import cores

if TYPE_CHECKING:
    import torch

_LIBRARIES = ("torch", "transformers", "peft", "datasets", "spacy", "sacrebleu", "rouge-score")
_HUB_ID = re.compile(r"[\w.-]+(?:/[\w.-]+)?")


def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # training and decoding need only some
            versions[name] = metadata.version(name)
    return {"commit": _commit(), "versions": versions}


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
    return f"Apple GPU, {processor()}" if device.type == "mps" else processor()


def processor() -> str:
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.+)$", info.read_text() if info.exists() else ""))
    name = facts.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in facts:  # a virtual machine's name can hide the generation
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return f"{name}, {cores()} cores"


def _commit() -> str | None:
    if ROOT not in PACKAGE.parents or not (ROOT / ".git").exists():
        return None
    command = ["git", "-C", str(ROOT), "rev-parse", "--short=12", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def device_used() -> str:
    """The GPU, if this process has used one."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return str(torch.cuda.get_device_name())
    if torch and torch.backends.mps.is_available() and torch.mps.driver_allocated_memory():
        return "Apple GPU"
    return f"{platform.machine()} CPU, {cores()} cores"
