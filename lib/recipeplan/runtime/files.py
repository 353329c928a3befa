"""Reading users' files, writing ours whole or not at all, and data fetched through pip."""

import errno
import gzip
import hashlib
import io
import json
import logging
import os
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from recipeplan.errors import MissingResource, RecipeplanError, first_line

_HASHED_UP_TO = 32 << 20  # larger files are checked by size
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EIO)

Row = dict[str, Any]  # a line of a JSON Lines file, or a recipe as the reader gives it

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """Where downloads are kept: ``$RECIPEPLAN_CACHE``, else the user's cache folder."""
    import platformdirs

    return Path(os.environ.get("RECIPEPLAN_CACHE") or platformdirs.user_cache_dir("recipeplan"))


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of a folder's files."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        listing = [(file.relative_to(path).as_posix(), checksum(file)) for file in files]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def describe(path: Path) -> dict[str, Any]:
    """What a manifest says of a file."""
    size = path.stat().st_size
    return {"bytes": size, **({"sha256": checksum(path)} if size <= _HASHED_UP_TO else {})}


def digest(text: str) -> str:
    """A short name for a text, so that a label can point at it without holding it."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def text_digest(steps: Iterable[str]) -> str:
    return digest("\n".join(steps))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One run at a time may work on ``path``. A killed run lets go at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.warning("Waiting for another run that is building %s", path)
        lock.acquire()
    try:
        with writing(path):
            yield
    finally:
        lock.release()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    _replace(path, [json.dumps(value, indent=1, ensure_ascii=False) + "\n"])


def write_text(path: Path, text: str) -> None:
    _replace(path, [text])


def read_rows(path: Path) -> list[Row]:
    with path.open("rb") as stream:
        return [json.loads(line) for line in stream]


def write_rows(path: Path, rows: Iterable[Row], compact: bool = True) -> None:
    """Stored results are compact, for they are committed. A file for people to read is not."""
    _replace(path, (_line(row, compact) for row in rows))


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    with writing(path), path.open("a", encoding="utf-8", newline="\n") as stream:
        stream.writelines(map(_line, rows))
        stream.flush()
        os.fsync(stream.fileno())


def resume_rows(path: Path) -> list[Row]:
    """The rows appended so far. A line that is cut short or spoilt goes, with all after it."""
    rows, whole = [], 0
    with suppress(FileNotFoundError), path.open("rb+") as stream:
        with suppress(ValueError):
            for line in takewhile(lambda line: line.endswith(b"\n"), stream):
                rows.append(json.loads(line))
                whole += len(line)
        stream.truncate(whole)
    return rows


def _line(row: Row, compact: bool = False) -> str:
    return json.dumps(row, ensure_ascii=False, separators=(",", ":") if compact else None) + "\n"


def _replace(path: Path, chunks: Iterable[str]) -> None:
    """The file is replaced whole, or not at all."""
    draft = path.with_name(path.name + ".draft")
    try:
        with writing(path), draft.open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(target: str | Path) -> Iterator[None]:
    """Names it in the error for a full disk, which has no name, and each library's own type."""
    try:
        yield
    except Exception as error:
        is_named = isinstance(error, RecipeplanError) or getattr(error, "filename", None)
        for code in () if is_named else _NO_ROOM:
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code), str(target)) from error
        raise


def download(name: str, requirement: str, sha256: str, target: Path) -> Path:
    """The package's archive, fetched unless ``target`` is it. pip checks it before it opens it."""
    if target.exists() and checksum(target) == sha256:
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        wanted, folder = Path(scratch, "requirements.txt"), Path(scratch, "archives")
        wanted.write_text(f"{requirement} --hash=sha256:{sha256}\n", encoding="utf-8")
        options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--dest", str(folder)]
        command = [sys.executable, "-m", "pip", "download", *options, "-r", str(wanted)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            errors = (line for line in result.stderr.splitlines() if line.startswith("ERROR"))
            cause = next(errors, result.stderr.strip()).rstrip(".")
            raise MissingResource(
                f"could not download {name} (pip download {requirement}): {cause}. "
                "Check the network and pip's settings, then try again"
            )
        next(folder.iterdir()).replace(target)
    return target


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
