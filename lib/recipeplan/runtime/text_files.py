"""Opening a user's text file, whatever saved it."""

import gzip
import io
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from recipeplan.errors import RecipeplanError, first_line

ENCODINGS = ["utf_8", "cp1252", "utf_16"]
WITH_NULS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_STANDARD_OUTPUT = 1
SAMPLED_BYTES = 1 << 26  # a larger file's encoding is that of its start


def user_path(name: str | Path) -> Path:
    """With "~" for the home folder. A name such as "~draft.csv" is no one's home."""
    with suppress(RuntimeError):
        return Path(name).expanduser()
    return Path(name)


def existing_corpus(source: str | Path) -> Path:
    """A file, or a folder of them."""
    return user_path(source) if source and user_path(source).is_dir() else existing_file(source)


def existing_file(source: str | Path) -> Path:
    path = user_path(source)
    if not path.is_file():
        raise RecipeplanError(f"{source}: {'not a file' if path.exists() else 'no such file'}")
    return path


class _Gzip(gzip.GzipFile):
    """Names the file if it turns out to be cut or damaged."""

    def read(self, size: int | None = -1) -> bytes:
        try:
            return super().read(size)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise RecipeplanError(f"{self.name}: cannot be read: {first_line(error)}") from error


def open_bytes(source: str | Path) -> IO[bytes]:
    """The file's bytes, unpacked if it is gzip."""
    with (path := existing_file(source)).open("rb") as stream:
        if os.path.sameopenfile(stream.fileno(), _STANDARD_OUTPUT):  # it would never end
            raise RecipeplanError(f"{source} is both the input and the output; name another file")
        is_gzip = stream.read(2) == b"\x1f\x8b"
    opened: Any = _Gzip(path) if is_gzip else path.open("rb")
    return opened


def as_text(stream: IO[bytes], name: str | Path) -> IO[str]:
    """With any line ending, and without its byte-order mark."""
    from charset_normalizer import from_bytes  # `recipeplan check` runs without it

    buffered: Any = io.BufferedReader(stream, SAMPLED_BYTES)
    sample = buffered.peek()
    if len(sample) == SAMPLED_BYTES:  # so that it does not end in half a character
        sample = sample.rstrip(bytes(range(128, 256)))
    # At the usual threshold, a recipe's fractions and degree signs would count as noise.
    matches = from_bytes(sample, cp_isolation=WITH_NULS if 0 in sample else ENCODINGS, threshold=20)
    # Its own best guess is not enough: it takes a short UTF-8 text such as "½" for UTF-16.
    if not (found := min(matches, key=lambda match: match.encoding != "utf_8", default=None)):
        raise RecipeplanError(f"{name}: this is not a text file in UTF-8, UTF-16 or Windows-1252")
    return io.TextIOWrapper(buffered, "utf_8_sig" if found.encoding == "utf_8" else found.encoding)
