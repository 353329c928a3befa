"""Noticing that a decoder has been changed, so that its text is never stored as ours.

Keys do not see the code. So before a job of ours decodes, we look for a user's functions and
constants in the decoder's modules, and run it on a toy model, which shows an edited file too.
"""

import ast
import inspect
import json
import sys
from collections.abc import Hashable, Iterator
from contextlib import redirect_stderr, suppress
from functools import cache
from io import StringIO
from types import FunctionType, ModuleType
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.files import digest
from recipeplan.settings import GUIDED_METHODS, METHODS
from recipeplan.store.fingerprints import is_users, members

# Digests of `toy_text`. Whoever changes one must raise the version of the jobs that decode.
# Strict and checked decoding have versions of their own in their keys.
PINNED = {
    "greedy": "db7b3246c7e8",
    "top-k": "736b5c8a52e5",
    "beam": "3a85b7b1d346",
    "neurologic": "3ab6a502e7a7",
    "plan-aware": "8f356fa1ceeb",
}
EDITED = "what it writes on a toy model"

_WATCHED = (
    "decoding.",
    *(f"writing.{name}" for name in ("writer", "methods", "guides", "rules", "checks")),
    *(f"models.{name}" for name in ("generator", "classifier", "separators", "numbered")),
    *(f"recipes.{name}" for name in ("phrases", "markup")),
    *(f"translation.{name}" for name in ("searches", "translator", "layout")),
)
TRANSLATING = "translation"  # stands for the beam search of the second paper's models
_STEPWISE = ("greedy", "top-k", "plan-aware")
_USED_BY = {  # a module, or a name in one, that only some decoders use
    **{method.replace("-", "_"): (method,) for method in (*METHODS, TRANSLATING)},
    **dict.fromkeys(["guidance", "guides", "classifier"], GUIDED_METHODS),
    **dict.fromkeys(["stepwise", "transcript"], _STEPWISE),
    **dict.fromkeys(["drafts", "rules"], ("strict",)),
    "checks": ("checked",),
    "beam": ("beam", "neurologic", TRANSLATING),
    "neurologic": ("neurologic", TRANSLATING),
}


def find_patches(method: str) -> dict[str, Any]:
    """What differs from the library in the code that a method runs, by name."""
    from recipeplan.experiments.toy import toy_text

    parts = {name: value for name, value in _parts() if _is_used(name, method)}
    found = {name: value for name, value in parts.items() if is_users(value)}
    for module in _modules():
        for name, written in _constants(module).items():
            if parts.get(name, written) != written:
                found[name] = parts[name]
    if toy := "beam" if method == TRANSLATING else method if method in PINNED else None:
        try:
            with redirect_stderr(StringIO()):  # its progress bar
                text = digest(json.dumps(toy_text(toy)))
        except Exception as error:  # a patch may need the real model
            text = repr(error)
        if text != PINNED[toy]:
            code = [part for part in parts.values() if isinstance(part, FunctionType)]
            found[EDITED] = text, code
    return found


def patch_names(patches: dict[str, Any]) -> str:
    return ", ".join(name for name in patches if name != EDITED or len(patches) == 1)


def refuse_patches(*methods: str) -> None:
    for method in methods:
        if patches := find_patches(method):
            raise RecipeplanError(
                f"{method} decoding has been changed ({patch_names(patches)}), so its text cannot "
                "be stored as ours. Undo the change and restart the kernel. To score a changed "
                "decoder, use `try_out` in the Generation chapter"
            )


def _modules() -> list[ModuleType]:
    prefixes = tuple(f"recipeplan.{prefix}" for prefix in _WATCHED)
    return [sys.modules[name] for name in sorted(sys.modules) if name.startswith(prefixes)]


def _parts() -> Iterator[tuple[str, Any]]:
    """Each module's names, and those in its classes and its tables of functions."""
    for module in _modules():
        for name, value in members(module).items():
            path = _path(module, name)
            yield path, value
            if isinstance(value, type) and value.__module__ == module.__name__:
                yield from ((f"{path}.{key}", item) for key, item in members(value).items())
            elif isinstance(value, dict):
                yield from ((f"{path}[{key!r}]", item) for key, item in value.items())


def _path(module: ModuleType, name: str) -> str:
    return f"{module.__name__.partition('.')[2]}.{name}"


def _is_used(path: str, method: str) -> bool:
    package, module, name, *_ = path.split(".")
    if name.startswith("DECODERS["):
        return name == f"DECODERS[{method!r}]"
    names = package, module, name.strip("_").lower()
    return all(method in _USED_BY.get(part, (method,)) for part in names)


@cache
def _constants(module: ModuleType) -> dict[str, Any]:
    """The plain values that its source assigns."""
    found = {}
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.Assign):
            names, values = (getattr(n, "elts", [n]) for n in (node.targets[0], node.value))
            for name, value in zip(names, values if names[1:] else [node.value], strict=False):
                with suppress(ValueError):
                    if isinstance(plain := ast.literal_eval(value), Hashable):  # not a memo
                        found[_path(module, ast.unparse(name))] = plain
    return found
