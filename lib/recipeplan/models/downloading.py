"""Fetching a model's files from the hub, after saying how large they are."""

import logging
from contextlib import suppress
from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache

_FILES = ["*config.json", "model*.safetensors", "model.safetensors.index.json"]
_WORTH_SAYING = 100e6  # bytes

log = logging.getLogger(__name__)


def announce(name: str) -> None:
    if Path(name).is_dir() or _cached(name):
        return
    with suppress(OSError, ValueError):  # the download itself will say what is wrong
        files = snapshot_download(name, allow_patterns=_FILES, dry_run=True)
        size = sum(file.file_size or 0 for file in files if file.will_download)
        if size > _WORTH_SAYING:
            log.warning("Downloading %s, once: %.1f GB", name, size / 1e9)


def checkpoint_folder(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    announce(name)
    return _cached(name) or Path(snapshot_download(name, allow_patterns=_FILES))


def _cached(name: str) -> Path | None:
    found = try_to_load_from_cache(name, "model.safetensors")
    return Path(found).parent if isinstance(found, str) else None
