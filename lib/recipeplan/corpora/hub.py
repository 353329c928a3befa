"""Recipes from a data set on huggingface.co."""

import re
from collections.abc import Iterator
from pathlib import Path

from recipeplan.corpora.lines import Located
from recipeplan.errors import RecipeplanError, first_line
from recipeplan.runtime.files import write_text

_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?")
_FILE_ENDING = re.compile(
    r"\.(json|jsonl|ndjson|jsonld|csv|tsv|txt|parquet|gz|xlsx?)$", re.IGNORECASE
)


def is_hub_id(source: str | Path) -> bool:
    """``owner/name`` or ``owner/name@revision``, unless that could be a file here."""
    looks_so = isinstance(source, str) and _ID.fullmatch(source) and not _FILE_ENDING.search(source)
    return bool(looks_so) and not Path(source).exists()


def revision(name: str) -> str:
    from huggingface_hub import dataset_info

    try:
        return str(dataset_info(name).sha)
    except Exception as error:  # the hub's client and its transport share no base class
        raise _unreachable(name, error) from error


def pinned(name: str, folder: Path) -> str:
    """``owner/name@revision``. The hub is asked once, and ``folder`` keeps its answer."""
    if "@" in name:
        return name
    path = folder / f"{name.replace('/', '--')}.revision"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_text(path, revision(name))
    return f"{name}@{path.read_text(encoding='utf-8').strip()}"


def hub_records(name: str) -> Iterator[Located]:
    """Streams every split. With three or more, their names are the recipes' partitions."""
    import datasets

    repository, _, commit = name.partition("@")
    try:
        splits = datasets.load_dataset(repository, revision=commit or None, streaming=True)
        for split, rows in splits.items():
            partition = {"partition": split} if len(splits) > 2 else {}
            for number, row in enumerate(rows, 1):
                yield f"{split} row {number}", partition | row
    except Exception as error:
        raise _unreachable(name, error) from error


def _unreachable(name: str, error: Exception) -> RecipeplanError:
    return RecipeplanError(
        f"{name}: no such file, and no data set of that name could be read from huggingface.co: "
        f"{first_line(error)}"
    )
