"""Goes with its two calls in `book/__main__.py`."""

PINNED = ()


def refuse_patches() -> None:
    """Patches are no longer looked for."""
