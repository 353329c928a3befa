"""What the arguments of several subcommands share."""

from typing import Any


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


def add_schema(add: Any) -> None:
    add("--schema", metavar="FILE", help="other stages and verbs (default: the seven of cooking)")


def add_reading(add: Any) -> None:
    meaning = "unusual names, as in title=Dish,instructions=How"
    add("--columns", default="", metavar="MAP", help=meaning)
    add("--skip-bad", action="store_true", help="go on past a broken record, and count them")
