"""Tokenising recipes into training examples."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from recipeplan.errors import RecipeplanError
from recipeplan.runtime import distributed
from recipeplan.runtime.parallel import ITEMS_AT_ONCE, map_batches

Rows = Any  # a `datasets.Dataset`, or a list of dicts, which needs no library
Example = tuple[list[int], Any]  # input ids, and labels or one label
Encoder = Callable[[dict[str, Any]], list[Example]]  # of one recipe


def tokenise(recipes: Rows, encode: Encoder, folder: Path, on_all_cores: bool = True) -> Rows:
    """With ``input_ids`` and ``labels``. A `Dataset` gives one that is mapped from ``folder``."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(recipes, list):
        return [{"input_ids": ids, "labels": y} for row in recipes for ids, y in encode(row)]
    path = folder / "examples.arrow"
    if distributed.is_first():
        _write_examples(recipes, encode, path, on_all_cores)
    distributed.wait()
    return type(recipes).from_file(str(path))


def lengths_of(examples: Rows) -> list[int]:
    """Those of a `Dataset` are found without reading its tokens."""
    if isinstance(examples, list):
        return [len(example["input_ids"]) for example in examples]
    chunks = examples.data["input_ids"].chunks
    return [length for chunk in chunks for length in chunk.value_lengths().to_pylist()]


def _write_examples(recipes: Rows, encode: Encoder, path: Path, on_all_cores: bool) -> None:
    import pyarrow as pa
    from datasets.arrow_writer import ArrowWriter

    def table(start: int) -> pa.Table | None:
        rows = recipes.with_format("arrow")[start : start + ITEMS_AT_ONCE].to_pylist()
        if not (examples := [example for row in rows for example in encode(row)]):
            return None
        (ids, labels), tokens = zip(*examples, strict=True), pa.list_(pa.int32())
        kind = tokens if isinstance(labels[0], list) else pa.int32()
        return pa.table({"input_ids": pa.array(ids, tokens), "labels": pa.array(labels, kind)})

    starts, count = range(0, len(recipes), ITEMS_AT_ONCE), 0
    tables = map_batches(table, starts) if on_all_cores else map(table, starts)
    with ArrowWriter(path=str(path)) as writer:
        for one in filter(None, tqdm(tables, "Tokenising", len(starts), disable=None, delay=5)):
            writer.write_table(one)
            count += len(one)
        if not count:
            raise RecipeplanError("no training recipe is left, after the filter and the length cap")
        writer.finalize()
