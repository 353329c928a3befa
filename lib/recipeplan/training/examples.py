"""Tokenising a corpus into a file of training examples, on all cores."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from tqdm import tqdm

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.parallel import ITEMS_AT_ONCE, map_batches

if TYPE_CHECKING:
    from datasets import Dataset

Example = tuple[list[int], Any]  # input ids, and labels or one label
Encoder = Callable[[dict[str, Any]], list[Example]]  # of one recipe

_IDS = pa.list_(pa.int32())


def write_examples(
    recipes: "Dataset", encode: Encoder, path: Path, on_all_cores: bool = True
) -> None:
    from datasets.arrow_writer import ArrowWriter

    def table(start: int) -> pa.Table | None:
        rows = recipes.with_format("arrow")[start : start + ITEMS_AT_ONCE].to_pylist()
        if not (examples := [example for row in rows for example in encode(row)]):
            return None
        ids, labels = zip(*examples, strict=True)
        kind = _IDS if isinstance(labels[0], list) else pa.int32()
        return pa.table({"input_ids": pa.array(ids, _IDS), "labels": pa.array(labels, kind)})

    starts = range(0, len(recipes), ITEMS_AT_ONCE)
    tables = map_batches(table, starts) if on_all_cores else map(table, starts)
    count = 0
    with ArrowWriter(path=str(path)) as writer:
        for one in tqdm(tables, "Tokenising", len(starts), unit="batch", disable=None, delay=5):
            if one is not None:
                writer.write_table(one)
                count += len(one)
        if not count:
            raise RecipeplanError("no training recipe is left, after the filter and the length cap")
        writer.finalize()
