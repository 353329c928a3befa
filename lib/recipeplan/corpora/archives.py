"""A folder or an archive of recipe files."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from recipeplan.errors import RecipeplanError, first_line

MAX_FILE_BYTES = 1 << 29
RECIPE_FILE = re.compile(r"\.(json|jsonl|ndjson|jsonld|csv|tsv|parquet|html?)$", re.IGNORECASE)
_TAR = re.compile(r"\.(tar(\.\w+)?|tgz)$", re.IGNORECASE)
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError)


def is_collection(path: Path) -> bool:
    is_named = bool(_TAR.search(path.name)) or path.suffix.lower() == ".zip"
    return path.is_dir() or is_named or tarfile.is_tarfile(path)


def recipe_files(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each file that may hold recipes. Nothing is unpacked to disk."""
    try:
        for name, size, read in _members(path):
            parts = PurePosixPath(name).parts
            if not RECIPE_FILE.search(name) or any(part.startswith(".") for part in parts):
                continue
            if size > MAX_FILE_BYTES:
                raise RecipeplanError(f"{path}: {name} is too large to read there; name it alone")
            yield name, read()
    except _DAMAGE as error:
        cause = first_line(error).rstrip(":")
        raise RecipeplanError(f"{path} is damaged, or is no archive: {cause}") from error


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    if path.is_dir():
        for file in filter(Path.is_file, sorted(path.rglob("*"))):
            yield file.relative_to(path).as_posix(), file.stat().st_size, file.read_bytes
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                yield entry.filename, entry.file_size, partial(zipped.read, entry)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, member.size, stream.read
