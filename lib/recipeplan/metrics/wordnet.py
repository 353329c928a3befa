"""WordNet, for METEOR: an installed copy, else Debian's package or NLTK's, fetched once."""

import io
import shutil
import subprocess
import tempfile
import warnings
from contextlib import redirect_stderr, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from recipeplan.errors import MissingResource
from recipeplan.runtime.files import cache_folder

_DEBIAN_PACKAGE, _DEBIAN_FOLDER = "wordnet-base", "usr/share/wordnet"
_LEXICAL_FILES = 45


@cache
def wordnet() -> Any:
    import nltk

    folder = cache_folder() / "wordnet"
    nltk.data.path += [str(folder), f"/{_DEBIAN_FOLDER}"]  # NLTK reads from no other place
    if not (root := _find(folder)):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"), redirect_stderr(io.StringIO()):
            if not (_find(folder) or _fetch_from_debian(folder)):
                nltk.download("wordnet", str(folder), quiet=True)
    if not (root := root or _find(folder)):
        raise MissingResource(
            "WordNet was not found, and could not be downloaded. Install it with "
            f"`python -m nltk.downloader wordnet` or `apt-get install {_DEBIAN_PACKAGE}`"
        )
    return _reader(root)


def _find(folder: Path) -> Any:
    import nltk

    for name in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        with suppress(LookupError):
            return nltk.data.find(name)
    places = (Path("/", _DEBIAN_FOLDER), folder / "debian")
    return next((str(place) for place in places if (place / "data.noun").exists()), None)


def _fetch_from_debian(folder: Path) -> bool:
    """With package lists of its own, so that it needs no root and changes nothing else."""
    if not shutil.which("apt-get"):
        return False
    with tempfile.TemporaryDirectory(dir=folder) as scratch:

        def succeeds(*command: str) -> bool:
            return not subprocess.run(
                command, cwd=scratch, capture_output=True, check=False
            ).returncode

        apt = ["apt-get", "-o", f"Dir::State::Lists={scratch}", "-o", f"Dir::Cache={scratch}"]
        Path(scratch, "partial").mkdir()
        succeeds(*apt, "update")  # one source may fail, and another have the package
        succeeds(*apt, "download", _DEBIAN_PACKAGE)
        for package in Path(scratch).glob("*.deb"):
            if succeeds("dpkg-deb", "--extract", str(package), "unpacked"):
                Path(scratch, "unpacked", _DEBIAN_FOLDER).rename(folder / "debian")
                return True
    return False


def _reader(root: Any) -> Any:
    from nltk.corpus.reader import WordNetCorpusReader

    class Synonyms(WordNetCorpusReader):
        """METEOR needs neither the lexical files' names nor the sense index, which Debian omits."""

        def open(self, file: str) -> Any:
            if file == "lexnames":
                return io.StringIO("".join(f"{n} file{n} 0\n" for n in range(_LEXICAL_FILES)))
            return super().open(file)

        def map_wn(self, version: str = "") -> None:
            return None

    with warnings.catch_warnings(action="ignore"):  # that it has no other language
        return Synonyms(root, None)
