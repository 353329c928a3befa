"""Opening a user's text file, whatever saved it."""

import codecs
import gzip
import io
import re
from pathlib import Path
from typing import IO, Any

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("recipeplan-cp1252", _as_windows_1252)


def open_bytes(path: Path) -> IO[bytes]:
    """The file's bytes, unpacked if it is gzip."""
    with path.open("rb") as stream:
        is_gzip = stream.read(2) == b"\x1f\x8b"
    opened: Any = gzip.open(path) if is_gzip else path.open("rb")  # noqa: SIM115
    return opened


def as_text(stream: IO[bytes]) -> IO[str]:
    """UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark and any line ending."""
    buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
    head = buffered.peek(4)[:4]
    encoding = next((name for mark, name in _BOMS if head.startswith(mark)), None)
    if not encoding and re.fullmatch(rb"(?s)[^\0]\0[^\0]\0|\0[^\0]\0[^\0]", head):
        encoding = "utf-16-le" if head[0] else "utf-16-be"
    if encoding:
        return io.TextIOWrapper(buffered, encoding, errors="replace")
    return io.TextIOWrapper(buffered, "utf-8-sig", errors="recipeplan-cp1252")
