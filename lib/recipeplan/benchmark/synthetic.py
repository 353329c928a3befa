"""A file of random recipes, with the layout and about the sizes of Recipe1M's layer1.json."""

import json
import random
from pathlib import Path
from typing import Any

from recipeplan.recipes.schema import cooking_schema

_FOODS = [
    f"{kind} {food}"
    for kind in ("fresh", "dried", "red", "sweet", "smoked", "frozen", "white", "wild")
    for food in ("onions", "rice", "beans", "peppers", "apples", "corn", "lentils", "carrots")
]
_STOCK_STEPS = ("Serve at once.", "Mix well.", "Preheat the oven to 350 degrees.")
_PARTITIONS = ["train"] * 14 + ["val"] * 3 + ["test"] * 3


def write_layer1(path: Path, recipes: int, seed: int = 0) -> None:
    """Nearly every sentence is new, which is the hardest case for the search for duplicates."""
    stream, verbs = random.Random(seed), sorted(v for v in cooking_schema().verbs if v.isalpha())

    def recipe(number: int) -> dict[str, Any]:
        foods = stream.choices(_FOODS, k=stream.randint(4, 15))
        steps = [
            f"{verb.title()} the {stream.choice(foods)} with the {stream.choice(foods)} "
            f"for {stream.randint(2, 99)} minutes."
            for verb in stream.choices(verbs, k=stream.randint(4, 15))
        ]
        return {
            "ingredients": [{"text": f"{stream.randint(1, 9)} cups {f}, chopped"} for f in foods],
            "partition": _PARTITIONS[number % len(_PARTITIONS)],
            "title": f"{foods[0]} with {foods[1]}".title(),
            "id": f"{number:010x}",
            "instructions": [{"text": step} for step in [*steps, stream.choice(_STOCK_STEPS)]],
        }

    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        file.writelines((",\n" if n else "") + json.dumps(recipe(n)) for n in range(recipes))
        file.write("]\n")
