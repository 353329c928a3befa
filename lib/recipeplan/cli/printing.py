"""Printing a result as JSON."""

import json
from typing import Any


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, ensure_ascii=False))
