"""What made a result: the commit, the library versions and the device."""

import os
import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from recipeplan.locations import PACKAGE, ROOT

_LIBRARIES = ("torch", "transformers", "peft", "datasets", "spacy", "sacrebleu", "rouge-score")


def provenance() -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return {
        "commit": _commit(),
        "versions": {"python": platform.python_version(), **versions},
        "device": _device(),
    }


def hardware() -> str:
    """The GPU, or else the processor: what a timing depends on."""
    import torch

    return _device() if torch.cuda.is_available() else processor()


def processor() -> str:
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.+)$", info.read_text() if info.exists() else ""))
    name = facts.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in facts:  # a virtual machine's name can hide the generation
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return f"{name}, {os.cpu_count()} cores"


def _commit() -> str | None:
    if ROOT not in PACKAGE.parents or not (ROOT / ".git").exists():
        return None
    command = ["git", "-C", str(ROOT), "rev-parse", "--short=12", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _device() -> str:
    torch = sys.modules.get("torch")  # a process that never imported torch used no GPU
    if torch and torch.cuda.is_available():
        return str(torch.cuda.get_device_name())
    return f"{platform.machine()} CPU, {os.cpu_count()} cores"
