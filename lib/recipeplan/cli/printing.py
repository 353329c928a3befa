"""Printing results: as JSON, or recipes as text, a step at a time."""

import json
from collections.abc import Sequence
from typing import Any

from recipeplan import api


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, ensure_ascii=False))


class StepPrinter:
    def __init__(self, schema: str | None) -> None:
        self._schema, self._steps, self._is_first = schema, 0, True

    def step(self, title: str, plan: Sequence[str] | None, text: str) -> None:
        if not self._steps:
            self._heading(title, plan)
        self._steps += 1
        (stage,) = api.tag([text], schema=self._schema)
        print(f"{self._steps:2}. [{stage}] {text}", flush=True)

    def finish(self, generation: api.Generation) -> None:
        """Prints what has not been printed yet."""
        plan = generation.plan if generation.planned else None
        if not generation.instructions:
            self._heading(generation.title, plan)
        for text in generation.instructions[self._steps :]:
            self.step(generation.title, plan, text)
        self._steps, self._is_first = 0, False

    def _heading(self, title: str, plan: Sequence[str] | None) -> None:
        print(title if self._is_first else f"\n{title}")
        if plan:
            print(f"Plan: {', '.join(plan)}")
