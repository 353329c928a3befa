"""What the arguments of several subcommands share."""

import logging
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

log = logging.getLogger(__name__)


def subcommand(group: Any, command: Any, summary: str) -> Any:
    """Gives the function that adds its arguments."""
    name = command.__name__.rstrip("_")
    sub = group.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    sub.set_defaults(command=command)
    return sub.add_argument


def count(default: int, meaning: str) -> dict[str, Any]:
    return {
        "type": int,
        "default": default,
        "metavar": "N",
        "help": f"{meaning} (default: {default})",
    }


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def warn_of_idle(options: Namespace, idle: Mapping[str, str]) -> None:
    """``idle`` says why an option has no effect. Only those that were typed are named."""
    for flag in options.typed:
        if why := idle.get(flag.removeprefix("--").replace("-", "_")):
            log.warning("%s has no effect %s", flag, why)


def add_schema(add: Any) -> None:
    add("--schema", metavar="FILE", help="other stages and verbs (default: the seven of cooking)")


def add_reading(add: Any) -> None:
    meaning = "unusual names, as in title=Dish,instructions=How"
    add("--columns", default="", metavar="MAP", help=meaning)
    add("--skip-bad", action="store_true", help="go on past a broken record, and count them")
