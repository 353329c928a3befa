"""What the entry points share: quiet libraries, and one plain message for a user's mistake."""

import logging
import os
import sys
from collections.abc import Callable

from recipeplan.errors import RecipeplanError

_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


def quiet_libraries(downloads: bool = False) -> None:
    """Call before they are imported. A user's own environment variables win."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if not downloads:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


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
