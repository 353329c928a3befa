"""A progress bar over recipes as they end."""

from collections.abc import Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def counted(groups: Iterator[list[T]], total: int, label: str) -> Iterator[list[T]]:
    with tqdm(desc=label, total=total, unit="recipe", disable=None, leave=False) as progress:
        for group in groups:
            progress.update(len(group))
            yield group
