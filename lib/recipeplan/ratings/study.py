"""A study: what the raters see, and the key that stays with the researcher."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.ratings.blinding import alike
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import words
from recipeplan.runtime.files import digest, read_json, write_json, write_rows, write_text

FORMAT = 1  # of a key, of a rater's file, and of imported ratings
PAIRS, STAGES = "pairs", "stages"
KEY_SUFFIX = ".key.json"
ITEMS_SUFFIX = ".jsonl"  # of a file of items, in place of a page
DEFAULT_ITEMS = 100

_TEMPLATE = Path(__file__).with_name("page.html")


@dataclass(frozen=True)
class Study:
    page: dict[str, Any]
    key: dict[str, Any]

    @property
    def id(self) -> str:
        return str(self.key["study"])

    def html(self) -> str:
        # With no "<" in it, no text can close the script element that holds it.
        data = json.dumps(self.page).replace("<", "\\u003c")
        script = _TEMPLATE.with_suffix(".js").read_text(encoding="utf-8")
        page = _TEMPLATE.read_text(encoding="utf-8").replace("/* script */", script)
        return page.replace("/* study */", data)

    def items(self) -> list[dict[str, Any]]:
        """What the page shows, for a model judge."""
        named = zip(self.key["items"], self.page["items"], strict=True)
        return [{"study": self.id, "item": name, **item} for name, item in named]

    def write(self, page: Path, key: Path) -> None:
        for path in (page, key):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_json(key, self.key)
        if page.suffix == ITEMS_SUFFIX:
            write_rows(page, self.items())
        else:
            write_text(page, self.html())


def is_page(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(2000)
    return b"<title>Rating study</title>" in start or start.startswith(b'{"study": "study-')


def pair_study(
    recipes: Sequence[Procedure],
    systems: Mapping[str, Sequence[Sequence[str]]],
    count: int = DEFAULT_ITEMS,
    seed: int = 0,
    credit: str = "",
) -> Study:
    """``systems`` holds the instructions of two systems, each for every recipe."""
    stream, names = random.Random(f"{seed} {list(systems)}"), list(systems)
    chosen = stream.sample(range(len(recipes)), min(count, len(recipes)))
    sides = [names[::-1] if number % 2 else names for number in range(len(chosen))]
    stream.shuffle(sides)
    written = {name: [systems[name][index] for index in chosen] for name in names}

    def page(steps: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, Any]:
        items = [
            {"title": recipes[index].title, "ingredients": recipes[index].ingredients}
            | {"a": steps[a][number], "b": steps[b][number]}
            for number, (index, (a, b)) in enumerate(zip(chosen, sides, strict=True))
        ]
        return {"mode": PAIRS, "items": items}

    hidden = [
        {"recipe": recipes[index].id or index + 1, "a": a, "b": b}
        for index, (a, b) in zip(chosen, sides, strict=True)
    ]
    # The id comes from the texts and not from their layout. Stored ratings are found by it.
    texts = {name: [list(map(str.capitalize, steps)) for steps in written[name]] for name in names}
    about = {"systems": names, "texts": [words_digest(written[name]) for name in names]}
    study = _study(page(texts), about, hidden, credit)
    return Study(study.page | page(alike(written)), study.key)


def words_digest(recipes: Sequence[Sequence[str]]) -> str:
    """Of one system's rated texts, in the items' order and whatever their layout."""
    return digest(json.dumps([words(" ".join(steps)) for steps in recipes]))


def stage_study(
    steps: Sequence[tuple[str, int, str]],
    schema: Schema,
    count: int = DEFAULT_ITEMS,
    seed: int = 0,
    credit: str = "",
) -> Study:
    """``steps`` are a recipe's id, a step's position in it, and that step's text."""
    chosen = random.Random(seed).sample(list(steps), min(count, len(steps)))
    stages = [{"name": name, "definition": schema.definitions[name]} for name in schema.names]
    page = {"mode": STAGES, "stages": stages, "fallback": schema.fallback}
    page |= {"items": [{"text": text} for _, _, text in chosen]}
    hidden = [{"recipe": id_, "step": step} for id_, step, _ in chosen]
    return _study(page, {"stages": list(schema.names)}, hidden, credit)


def _study(page: dict[str, Any], about: dict[str, Any], hidden: list[Any], credit: str) -> Study:
    # Ids start with a word, so that a spreadsheet never reads one as a number or a date.
    shared = {"format": FORMAT, "study": f"study-{digest(json.dumps([page, hidden]))}"}
    items = {f"item-{number}": item for number, item in enumerate(hidden, 1)}
    key = {**shared, "mode": page["mode"], **about, "items": items}
    return Study({**shared, **page, "credit": credit}, key)


def read_versioned(path: Path, what: str) -> dict[str, Any]:
    """A key, or imported ratings, which hold their key."""
    try:
        found: dict[str, Any] = read_json(path)
        is_newer = found["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        found, is_newer = {}, False
    if is_newer:
        raise RecipeplanError(f"{path} has ratings format {found['format']}; upgrade recipeplan")
    about = "systems" if found.get("mode") == PAIRS else "stages"
    kinds = {"study": str, "mode": str, "items": dict, about: list}
    if not all(isinstance(found.get(name), kind) for name, kind in kinds.items()):
        raise RecipeplanError(f"{path} is not {what}, or is damaged")
    return found
