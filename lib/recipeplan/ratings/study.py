"""A study: what the raters see, and the key that stays with the researcher."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recipeplan.corpora.lines import cut_steps, split_sentences, without_emphasis
from recipeplan.corpora.reading import pair_records, read_records
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import STEP_NUMBER, words
from recipeplan.runtime.files import (
    Row,
    digest,
    read_json,
    user_path,
    write_json,
    write_rows,
    write_text,
)

FORMAT = 1  # of a key, of a rater's file, and of imported ratings
PAIRS, STAGES = "pairs", "stages"
KEY_SUFFIX = ".key.json"
ITEMS_SUFFIX = ".jsonl"  # of a file of items, in place of a page
BY_MODEL = "_model"  # ends the id of such a file, so that a model is never counted as a person
DEFAULT_ITEMS = 100

Ratings = dict[str, Any]  # a key, with `answers`: rater -> item -> question -> answer

_TEMPLATE = Path(__file__).with_name("page.html")
_PAGE_OR_EMPTY = re.compile(rb'(?s).*<title>Rating study</title>|\{"study": "study-|\Z')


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

    def key_in(self, folder: Path) -> Path:
        """Named by its study, so that no other key takes its place."""
        return folder / f"{self.id}{KEY_SUFFIX}"

    def write(self, page: Path, key: Path) -> None:
        for path in (page, key):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_json(key, self.key)
        if page.suffix == ITEMS_SUFFIX:
            named = zip(self.key["items"], self.page["items"], strict=True)
            rows = ({"study": self.id, "item": name, **item} for name, item in named)
            write_rows(page, rows, compact=False)
        else:
            write_text(page, self.html())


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
    steps: Sequence[tuple[str, int, str]], schema: Schema, count: int, seed: int, credit: str = ""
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


def read_study(path: Path) -> Ratings:
    """Imported ratings, or a key, which has no answers yet."""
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
        raise RecipeplanError(f"{path} is not a key or imported ratings, or is damaged")
    return found | {"answers": found.get("answers", {})}


_MARKERS = re.compile(
    r"^(?:[-*+–—>]\s|#+\s|[•·▪●◦]|\s|(?:instructions|directions|method|steps)\s*(?::|$)"
    rf"|(?!step\s*\d+ (?:is|can|may|should|will|and|to)\b)(?:{STEP_NUMBER.pattern}))+",
    re.IGNORECASE,
)
_STAGE = "(?:general|(?:pre|post)-?processing|mixing|transferring|cooking|final)"
_LABEL = re.compile(  # a list's letter, or the stage that a system was told to write
    rf"(?:^|(?<=[.!?] ))(?:\(?[a-z]\) |[a-z]\. (?=[A-Z])|(?i:{_STAGE}: |[\[(]{_STAGE}[\])]:? ))+"
)
_INNER_NUMBER = re.compile(r"(?:^|\s)(?:step\s*)?\(?(\d{1,2})[.):]\s", re.IGNORECASE)
_LOOSE_SPACE = re.compile(r"(?<=\() | (?=[,.;:!?)](?:\W|$))")
_SCALE = re.compile(r"([°º] ?|\bdegrees? |\b\d{3} ?)([fc])\b")
# In lower case, the full stop of "350°f. add" would pass for an abbreviation's.
_AFTER_SCALE = re.compile(rf"{_SCALE.pattern}\. (?!(?:for|or|until|and|to|oven|about)\b)([a-z])")
_WORD = re.compile(r"[^\W\d_]{2,}")
_INNER_WORD = re.compile(rf"(?<=[\w,] ){_WORD.pattern}")


def alike(systems: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, list[list[str]]]:
    """Each system's recipes as plain sentences, one a step, with the same words in capitals."""
    plain = {
        name: [[sentence for step in steps for sentence in _sentences(step)] for steps in recipes]
        for name, recipes in systems.items()
    }
    names = {word.lower(): word for recipes in plain.values() for word in _names(recipes)}
    return {
        name: [[_finished(sentence, names) for sentence in recipe] for recipe in recipes]
        for name, recipes in plain.items()
    }


def _sentences(step: str) -> Iterator[str]:
    """Without numbers, bullets, Markdown or a tokeniser's spaces."""
    step = _LOOSE_SPACE.sub("", without_emphasis(step.lower() if step.isupper() else step))
    step = _LABEL.sub("", step)
    step = _AFTER_SCALE.sub(lambda found: found[0][:-1] + found[3].upper(), step)
    # A paragraph may count its steps. The reader of files takes off a first "1.".
    numbers = [int(number) for number in _INNER_NUMBER.findall(step)]
    counts_up = len(numbers) > 2 and numbers in (
        list(range(start, start + len(numbers))) for start in (1, 2)
    )
    for part in _INNER_NUMBER.split(step)[::2] if counts_up else [step]:
        for sentence in split_sentences(part):
            if sentence := _MARKERS.sub("", sentence):
                yield sentence


def _names(recipes: list[list[str]]) -> Iterator[str]:
    """The words that a system mostly writes with a capital inside a sentence, as "Parmesan"."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for word in _INNER_WORD.findall("\n".join(map("\n".join, recipes))):
        spellings[word.lower()][word] += 1
    usual = (counts.most_common(1)[0][0] for counts in spellings.values())
    return (word for word in usual if not word.islower())


def _finished(sentence: str, names: dict[str, str]) -> str:
    """Capitals are only added, so that a system that writes none does not stand out."""
    sentence = _WORD.sub(lambda word: names.get(word[0], word[0]), sentence)
    sentence = _SCALE.sub(lambda found: found[1] + found[2].upper(), sentence)
    sentence = re.sub(r"^\W*\w", lambda start: start[0].upper(), sentence)
    return sentence if re.search(r"""[.!?:;,…。]["'”’)]*$""", sentence) else f"{sentence}."


def study_of_systems(
    a: str, b: str, references: str | None, count: int, seed: int, check_titles: bool = True
) -> Study:
    if user_path(a).resolve() == user_path(b).resolve():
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


def _dishes(file: str, first: list[Row], second: list[Row], check_titles: bool) -> dict[int, Row]:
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


def destinations(study: Study, out: str, key: str | None) -> tuple[Path, Path]:
    """The paths of the page and the key. They may replace only a page, and this study's key."""
    for flag, name in {"--out": out, "--key": key or None}.items():
        if name is not None and (user_path(name).is_dir() or name.endswith("/")):
            raise RecipeplanError(f"{flag} {name!r} is a folder; name a file")
    page = user_path(out)
    key_path = user_path(key or page.with_suffix(KEY_SUFFIX))
    if page.resolve() == key_path.resolve():
        raise RecipeplanError(f"--out and --key both name {page}")
    if page.name.endswith(KEY_SUFFIX):
        raise RecipeplanError(f"--out {page} is named like a key; name the page, as in study.html")
    if page.is_file() and not _PAGE_OR_EMPTY.match(page.read_bytes()[:2000]):
        raise RecipeplanError(f"{page} exists and is not a rating page; choose another --out")
    if key_path.exists():
        found = read_study(key_path)
        if found["answers"]:
            raise RecipeplanError(f"{key_path} holds imported ratings; choose another --key")
        if found["study"] != study.id:
            raise RecipeplanError(
                f"{key_path} is another study's key, which its ratings need; "
                f"choose another {'--key' if key else '--out'}"
            )
    return page, key_path
