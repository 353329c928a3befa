"""Telling a user's code from installed code, and giving it a part in a key."""

import dis
import hashlib
import pickle
import secrets
import sys
from collections.abc import Iterator
from functools import cached_property, partial, partialmethod
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

# Code may also depend on files, which no fingerprint sees. So none outlives its process.
_PROCESS = secrets.token_bytes()
# These may be installed from a checkout, and are libraries all the same.
_LIBRARIES = {"recipeplan", "torch", "transformers", "tokenizers", "peft", "numpy"}


def fingerprint(value: Any) -> str:
    """It changes with a function's code, and with the functions and values that the code reads."""
    found = hashlib.sha256(_PROCESS)
    try:
        _ByValue(SimpleNamespace(write=found.update)).dump(value)
    except Exception:  # what cannot be pickled cannot be known to be unchanged
        found.update(secrets.token_bytes())
    return found.hexdigest()[:12]


def is_users(value: Any) -> bool:
    """Whether its code is from a cell or a script, and not from us, Python or a package."""
    if (inner := wrapped(value)) is not None and is_users(inner):
        return True
    if isinstance(value, FunctionType):
        name = value.__globals__.get("__name__", "")
    elif isinstance(value, ModuleType):
        name = value.__name__
    else:
        name = (value if isinstance(value, type) else type(value)).__module__
    top = name.partition(".")[0]
    if top in _LIBRARIES or top in sys.stdlib_module_names or top.startswith("namedtuple_"):
        return False
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return top == "__main__" or {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def wrapped(value: Any) -> Any:
    """What a decorator, a property or a partial call stands for, or None."""
    if isinstance(value, partial | partialmethod | cached_property):
        return value.func
    if isinstance(value, MethodType | staticmethod | classmethod):
        return value.__func__
    if isinstance(value, property):
        return value.fget
    return getattr(value, "__dict__", {}).get("__wrapped__")


def members(owner: type | ModuleType) -> dict[str, Any]:
    """Without Python's own records of it."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not name.startswith(("__", "_abc_")) or isinstance(value, FunctionType)
    }


class _ByValue(pickle.Pickler):
    """Pickle names a function, which would hide an edit. This writes what it is made of."""

    def reducer_override(self, obj: Any) -> Any:
        state: Any
        if isinstance(obj, CodeType):
            state = obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames
        elif isinstance(obj, FunctionType):
            state = [obj.__module__, obj.__qualname__, obj.__code__]
            state += [cell.cell_contents for cell in obj.__closure__ or ()]
            if is_users(obj):
                read = [obj.__globals__.get(name) for name in _globals_read(obj.__code__)]
                state += [obj.__defaults__, obj.__kwdefaults__, vars(obj), read]
        elif isinstance(obj, ModuleType):
            state = obj.__name__, members(obj) if is_users(obj) else None
        elif isinstance(obj, type) and is_users(obj):
            state = obj.__bases__, members(obj)
        elif (state := wrapped(obj)) is None or isinstance(
            obj, partial | partialmethod | MethodType
        ):
            return NotImplemented  # pickle writes these with their arguments
        return tuple, (), state


def _globals_read(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _globals_read(instruction.argval)
