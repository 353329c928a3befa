"""The profiles' settings, side by side."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from recipeplan.settings import PROFILES

_NOT_READ = {
    "lstm": ("feed_forward", "heads", "convolutions"),
    "cnn": ("feed_forward", "heads", "layers"),
    "transformer": ("convolutions",),
}


def profile_rows() -> dict[str, dict[str, str | None]]:
    rows: dict[str, dict[str, str | None]] = defaultdict(dict)
    for profile in ("small", "smoke", "paper"):
        for name, value in asdict(PROFILES[profile]).items():
            if name not in ("profile", "data"):
                rows[name][profile] = _in_words(name, value) or None
    return rows


def _in_words(name: str, value: Any) -> str:
    """A model's parts that are off, or that its kind does not read, are left out."""
    if isinstance(value, dict):
        parts = (part for part in value if value[part] and part not in _NOT_READ.get(name, ()))
        return ", ".join(f"{part} {value[part]}" for part in parts)
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
