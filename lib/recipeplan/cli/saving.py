"""The file of ``generate --out``. Each line says what it was written from, so a run can go on."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from filelock import FileLock, Timeout

from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import append_rows, cache_folder, digest
from recipeplan.runtime.text_files import user_path

FORMAT = 1
_OPENING = b'{"run": {"format": '  # of every line, which marks even half of one as ours


def source_of(recipe: Procedure, plan: Sequence[str] | None) -> str:
    return digest(json.dumps([recipe.id, recipe.title, recipe.ingredients, plan]))


def _is_cut_short(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    start = line.rstrip(b"\0")[: len(_OPENING)]  # a power cut can leave zeros
    return not line.endswith(b"\n") and _OPENING.startswith(start)


class SavedRecipes:
    def __init__(self, name: str, settings: dict[str, Any], inputs: Sequence[str | None]) -> None:
        self._name, self._path, self._settings = name, user_path(name), settings
        if name.endswith("/") or (self._path.exists() and not self._path.is_file()):
            raise RecipeplanError(f"--out {name!r} is not a file; name one")
        for path in (user_path(file) for file in inputs if file and self._path.exists()):
            if path.exists() and path.samefile(self._path):
                raise RecipeplanError(f"--out {name} is one of the inputs; choose another name")

    @contextmanager
    def open(self) -> Iterator[Self]:
        """One run at a time may have it. A killed run lets go at once."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.open("ab").close()
        lock = FileLock(cache_folder() / "locks" / digest(str(self._path.resolve())))
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            raise RecipeplanError(f"another run is writing {self._name}") from None
        with held:
            yield self

    def resume(self, sources: Sequence[str]) -> list[int]:
        """The positions that the file lacks. Half a last line goes, once the rest is found ours."""
        wanted, line = Counter(sources), b"\n"
        with self._path.open("rb+") as stream:
            for number, line in enumerate(stream, 1):
                if _is_cut_short(line):
                    stream.truncate(stream.tell() - len(line))
                elif line.strip():
                    self._count(line, f"{self._name}, line {number}", wanted)
            if not (line.endswith(b"\n") or _is_cut_short(line)):
                stream.write(b"\n")
        left = []
        for position in reversed(range(len(sources))):  # of equal recipes, the first are done
            if wanted[sources[position]]:
                wanted[sources[position]] -= 1
                left.append(position)
        return left[::-1]

    def append(self, row: dict[str, Any], source: str) -> None:
        run = {"format": FORMAT, "input": source, "settings": self._settings}
        append_rows(self._path, [{"run": run, **row}])

    def _count(self, line: bytes, place: str, wanted: Counter[str]) -> None:
        problem = "it was not written by generate --out, or is damaged"
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            run = json.loads(line)["run"]
            problem = self._mismatch(run, wanted)
            wanted[run["input"]] -= 1
        if problem:
            raise RecipeplanError(f"{place}: {problem}; choose another --out")

    def _mismatch(self, run: dict[str, Any], wanted: Counter[str]) -> str:
        if run["format"] > FORMAT:
            return f"it has format {run['format']}, which needs a newer recipeplan"
        then, now = dict(run["settings"]), self._settings
        if then.get("method") in ("checked", "strict") and "strict" not in then:
            return f"it was written by an earlier release's {then['method']} decoding"
        if changes := [
            f"--{name.replace('_', '-')} was {then.get(name, 'not given')}"
            for name in now | then
            if then.get(name) != now.get(name)
        ]:
            return f"it was written with other settings ({', '.join(changes)})"
        return "" if wanted[run["input"]] else "it was written from other input"
