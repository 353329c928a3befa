"""The study's corpus: the Allrecipes part of the repository dpapathanasiou/recipes.

GitHub may compress one commit's archive differently each time, so the pin is on the recipe files.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from functools import lru_cache
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

from recipeplan.corpora.fields import normalise
from recipeplan.corpora.formats import recipe_files
from recipeplan.errors import MissingResource, RecipeplanError, first_line
from recipeplan.runtime.files import cache_folder, digest
from recipeplan.runtime.parallel import map_items

NAME = "Allrecipes"
CREDIT = "Allrecipes, as collected in dpapathanasiou/recipes"
COMMIT = "312b3ad7e17f25689a31ae52f555e542befe8304"
URL = f"https://github.com/dpapathanasiou/recipes/archive/{COMMIT}.tar.gz"

log = logging.getLogger(__name__)


def fetch(sha256: str) -> Path:
    """The checked archive, downloaded on first use."""
    target = cache_folder() / f"recipes-{sha256[:12]}.tar.gz"
    if not target.exists():
        log.info("Downloading %s", URL)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            try:
                with urlopen(URL, timeout=60) as response:
                    draft.write_bytes(response.read())
                check(draft, sha256)
            except (OSError, HTTPException, RecipeplanError) as error:
                cause = first_line(error).replace(str(draft), "the download")
                raise MissingResource(
                    f"could not fetch {URL}: {cause}. Try again, or pass a copy as DATA="
                ) from error
            draft.replace(target)
    check(target, sha256)
    return target


def check(source: Path, sha256: str) -> None:
    """Refuse an archive or a folder that does not hold the pinned files."""
    count, found = _contents(source, source.stat().st_size, source.stat().st_mtime_ns)
    if found != sha256:
        cause = f"its {count:,} recipe files have the digest {found[:12]}, not {sha256[:12]}"
        raise RecipeplanError(
            f"{source} is not the study's corpus, which is commit {COMMIT[:7]} of "
            f"dpapathanasiou/recipes: {cause if count else 'for another, pass PROFILE=small'}"
        )


def content_digest(source: Path) -> tuple[int, str]:
    """The number of recipe files, and the SHA-256 of their names and contents."""
    listing = sorted((name, hashlib.sha256(text).hexdigest()) for name, text in _files(source))
    return len(listing), hashlib.sha256(json.dumps(listing).encode()).hexdigest()


@lru_cache
def _contents(source: Path, size: int, modified: int) -> tuple[int, str]:
    """Reads the archive once, and again whenever it changes."""
    return content_digest(source)


def read(source: Path) -> Iterator[dict[str, Any]]:
    """In the order of the files' names, which decides the copy that is kept of a duplicate."""
    return filter(None, map_items(_recipe, sorted(_files(source))))


def _recipe(file: tuple[str, bytes]) -> dict[str, Any] | None:
    name, record = file[0], json.loads(file[1])
    if record["source"] != "allrecipes.com":
        return None
    return normalise(record, (), {}) | {"id": _id(name)}


def links(source: Path) -> dict[str, str]:
    """The page that each recipe was collected from, by its id."""
    return {_id(name): json.loads(text)["url"] for name, text in _files(source)}


def is_copy(source: Path) -> bool:
    """Whether it has the corpus's layout. `check` tells whether it is whole."""
    return next(_files(source), None) is not None


def _id(name: str) -> str:
    return digest(name)[:10]  # a file's name is its title


def _files(source: Path) -> Iterator[tuple[str, bytes]]:
    """By their own names, whatever the folder above the index is called."""
    is_packed = source.name.endswith((".zip", ".tar", ".tar.gz", ".tgz"))
    for name, text in recipe_files(source) if is_packed or source.is_dir() else ():
        if (path := PurePosixPath(source.resolve().name, name)).match("index/*/*.json"):
            yield path.name, text
