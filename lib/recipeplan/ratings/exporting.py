"""A study made from a user's files, and the places where it may be written."""

from collections import Counter
from pathlib import Path

from recipeplan.corpora.pairing import Record, pair_records
from recipeplan.corpora.reading import read_records
from recipeplan.corpora.sentences import cut_steps
from recipeplan.errors import RecipeplanError
from recipeplan.ratings.study import (
    KEY_SUFFIX,
    Study,
    is_page,
    pair_study,
    read_versioned,
    stage_study,
)
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema


def study_of_systems(
    a: str, b: str, references: str | None, count: int, seed: int, check_titles: bool = True
) -> Study:
    if _is_same(Path(a), Path(b)):
        raise RecipeplanError("--a and --b are the same file")
    if not (check_titles or references):
        raise RecipeplanError("--ignore-titles needs --references, for the titles that raters see")
    first, second = (list(read_records(file, ["instructions"], replies=True)) for file in (a, b))
    dishes = _dishes(references, first, second, check_titles) if references else {}
    for row in first if dishes else ():  # so that --b is checked against the references too
        dish = dishes[row["number"]]
        row |= {field: row[field] or dish[field] for field in ("id", "title", "ingredients")}
    nouns = "--a recipe", "--b recipe"
    if len(first) >= len(second):  # the shorter file may lack some of the other's recipes
        pairs = pair_records(first, second, check_titles=check_titles, nouns=nouns)
    else:
        swapped = pair_records(second, first, check_titles=check_titles, nouns=nouns[::-1])
        pairs = [(ours, theirs) for theirs, ours in swapped]
    recipes = []
    for ours, theirs in pairs:
        dish = dishes.get(ours["number"], ours if ours["ingredients"] else theirs)
        if not (dish["title"] and dish["ingredients"]):
            hint = "" if references else "; give --references"
            raise RecipeplanError(f"{dish['place']}: no title or no ingredients{hint}")
        recipes.append(Procedure.from_text(dish["title"], dish["ingredients"], id=dish["id"]))
    steps = {name: [pair[n]["instructions"] for pair in pairs] for n, name in enumerate([a, b])}
    return pair_study(recipes, steps, count, seed)


def _dishes(
    file: str, first: list[Record], second: list[Record], check_titles: bool
) -> dict[int, Record]:
    """The reference of each recipe in ``first``, by that recipe's number."""
    references = list(read_records(file, ["title", "ingredients"]))
    nouns = "reference", "--a recipe"
    pairs = pair_records(references, first, check_titles=check_titles, nouns=nouns)
    is_named = any(row["id"] or (check_titles and row["title"]) for row in second)
    is_moved = any(dish["number"] != row["number"] for dish, row in pairs)
    if is_moved and not is_named and len(second) == len(references):
        raise RecipeplanError(
            f"{second[0]['place']}: no id or title says whether --b is in the order of --a or of "
            f"{file}, which differ; give it ids"
        )
    return {row["number"]: dish for dish, row in pairs}


def study_of_steps(file: str, schema: Schema, count: int, seed: int) -> Study:
    rows = list(read_records(file, ["instructions"]))
    uses = Counter(row["id"] for row in rows)
    for row in rows:  # labels are gathered by id, so each recipe needs its own
        if not row["id"] or uses[row["id"]] > 1:
            row["id"] += f"#{row['number']}"
    steps = [
        (row["id"], *step) for row in rows for step in enumerate(cut_steps(row["instructions"]))
    ]
    if not steps:
        raise RecipeplanError(f"{file}: no instructions found")
    return stage_study(steps, schema, count, seed)


def destinations(study: Study, out: str, key: str | None, inputs: list[str]) -> tuple[Path, Path]:
    """The paths of the page and the key. They may replace only a page, and this study's key."""
    page = _file_path("--out", out, inputs)
    key_path = _file_path("--key", key or str(page.with_suffix(KEY_SUFFIX)), inputs)
    if _is_same(page, key_path):
        raise RecipeplanError(f"--out and --key both name {page}")
    if page.name.endswith(KEY_SUFFIX):
        raise RecipeplanError(f"--out {page} is named like a key; name the page, as in study.html")
    if page.is_file() and page.stat().st_size and not is_page(page):
        raise RecipeplanError(f"{page} exists and is not a rating page; choose another --out")
    if key_path.exists():
        found = read_versioned(key_path, "a key")
        if "answers" in found:
            raise RecipeplanError(f"{key_path} holds imported ratings; choose another --key")
        if found["study"] != study.id:
            raise RecipeplanError(
                f"{key_path} is another study's key, which its ratings need; "
                f"choose another {'--key' if key else '--out'}"
            )
    return page, key_path


def _file_path(flag: str, name: str, inputs: list[str]) -> Path:
    path = Path(name).expanduser()
    if path.is_dir() or name.endswith("/"):
        raise RecipeplanError(f"{flag} {name!r} is a folder; name a file")
    if any(_is_same(path, Path(file)) for file in inputs):
        raise RecipeplanError(f"{flag} {name} is one of the inputs; choose another name")
    return path


def _is_same(*paths: Path) -> bool:
    one, other = (path.expanduser().resolve() for path in paths)
    return one.samefile(other) if one.exists() and other.exists() else one == other
