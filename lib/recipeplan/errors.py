"""The errors that a user can mend, and how the entry points report them in one plain message."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any


class RecipeplanError(ValueError):
    """A problem that the user can fix. The message names the cause and the place."""


class MissingResource(RecipeplanError):
    """A model or a data file that could be neither found nor fetched."""


def first_line(error: BaseException | str) -> str:
    """The gist of another library's exception, for quoting in our own message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < float("inf"):
            raise RecipeplanError(f"{name} must be more than 0, not {value!r}")


def check_functions(**values: object) -> None:
    for name, value in values.items():
        if value is not None and not callable(value):
            raise RecipeplanError(f"{name} must be a function, not {value!r}")


def not_one_string(name: str, items: Iterable[str]) -> Iterable[str]:
    if isinstance(items, str):
        raise RecipeplanError(f"{name} must be a list of strings, not one string")
    return items


_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
_INTERRUPTED = "What was finished is stored. Run the cell again, and the work resumes."


def quiet_libraries(downloads: bool = False) -> None:
    """Call before they are imported. A user's own environment variables win."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if not downloads:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    warnings.filterwarnings("ignore", "IProgress not found")  # our bars are text


def set_up_kernel() -> None:
    """In Jupyter: progress as in a terminal, and one line for an interrupt or a user's mistake."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return
    assert shell
    shell.set_custom_exc((RecipeplanError, KeyboardInterrupt), _in_one_line)
    sys.stderr.isatty = lambda: True  # type: ignore[method-assign]  # else tqdm shows no bar
    log = logging.getLogger("recipeplan")
    log.setLevel(logging.INFO)
    log.propagate, log.handlers = False, [logging.StreamHandler()]


def _in_one_line(shell: Any, kind: type, error: Any, traceback: Any, tb_offset: Any = None) -> None:
    """The cell still fails, so that the cells after it do not run."""
    line = f"Interrupted. {_INTERRUPTED}" if kind is KeyboardInterrupt else f"recipeplan: {error}"
    error._render_traceback_ = lambda: [line]
    shell.showtraceback((kind, error, traceback))


def run_command(command: Callable[[], None], log_level: int = logging.WARNING) -> int:
    """The command's exit status: 2 for a user's mistake."""
    quiet_libraries(downloads=sys.stderr.isatty())
    log, handler = logging.getLogger("recipeplan"), logging.StreamHandler()
    log.setLevel(log_level)
    log.propagate = False
    log.addHandler(handler)
    try:
        command()
        sys.stdout.flush()
    except BrokenPipeError:  # as in `recipeplan convert big.json | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RecipeplanError, OSError, UnicodeDecodeError) as error:
        print(f"recipeplan: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
        log.propagate = True
    return 0
