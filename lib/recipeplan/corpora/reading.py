"""The one reader of users' recipes, from files or the hub, and the pairing of two files."""

import logging
import re
import tomllib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from recipeplan.corpora.fields import Columns, match_fields, normalise, parse_columns
from recipeplan.corpora.formats import located_records
from recipeplan.corpora.lines import BadRecord, Located
from recipeplan.errors import RecipeplanError, first_line
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import Row, existing_corpus, write_text
from recipeplan.runtime.parallel import map_items
from recipeplan.settings import DATA

WHOLE_RECIPE = ("title", "ingredients", "instructions")
SEARCHED_RECORDS = 1000  # for a name in ``columns``
_NAMED_SKIPS = 10


log = logging.getLogger(__name__)


def raw_records(source: str | Path, columns: Columns) -> Iterator[Located]:
    if is_hub_id(source):
        return hub_records(str(source))
    return located_records(existing_corpus(source), columns)


def share_columns(columns: str | Columns, sources: Sequence[str | Path]) -> list[Columns]:
    """For each source, those of ``columns`` that it has. Each must be in at least one source."""
    wanted = parse_columns(columns)
    names = [_column_names(source, wanted) if wanted else [] for source in sources]
    every = list(dict.fromkeys(chain(*names)))
    for field, name in wanted.items():
        # A file with no readable record is left to say what is wrong with it.
        if every and field not in match_fields(every, wanted):
            place, listed = " and ".join(map(str, sources)), ", ".join(every[:30])
            raise RecipeplanError(f"{place}: no column {name.strip()!r} (found {listed})")
    return [{f: wanted[f] for f in wanted if f in match_fields(own, wanted)} for own in names]


def _column_names(source: str | Path, columns: Columns) -> list[str]:
    with _reading(source):
        head = islice(raw_records(source, columns), SEARCHED_RECORDS)
        return list(dict.fromkeys(n for _, row in head if isinstance(row, Mapping) for n in row))


def read_records(
    source: str | Path,
    required: Sequence[str] = WHOLE_RECIPE,
    columns: str | Columns = "",
    skip_bad: bool = False,
    on_all_cores: bool = False,
    replies: bool = False,
) -> Iterator[Row]:
    """Each recipe's fields, the ``place`` that it was read from, and its ``number`` there.

    Nothing is filtered. With ``skip_bad``, a broken record is counted and passed over, unless the
    rest of the file cannot be read past it. The source must have every name in ``columns``.
    With ``replies``, steps in one text are read as a chat model's reply.
    """
    names, count, skipped = parse_columns(columns), 0, 0
    share_columns(names, [source])
    omissions: Counter[str] = Counter()
    examples: dict[str, str] = {}

    def checked(located: Located) -> Located:
        where, record = located
        if isinstance(record, BadRecord):
            return located
        try:
            return where, normalise(record, required, names, replies)
        except BadRecord as problem:
            return where, problem

    with _reading(source):
        records = raw_records(source, names)
        for where, fields in map_items(checked, records) if on_all_cores else map(checked, records):
            place = f"{source}, {where}"
            if isinstance(fields, BadRecord):
                if not skip_bad or fields.ends_file:
                    raise RecipeplanError(f"{place}: {fields}")
                skipped += 1
                if skipped <= _NAMED_SKIPS:
                    log.warning("%s: skipped: %s", place, fields)
                continue
            if required == WHOLE_RECIPE and not (fields["ingredients"] or fields["instructions"]):
                log.warning("%s: no ingredients and no instructions; is it a recipe?", place)
            for kind, example in fields.pop("omitted").items():
                omissions[kind] += 1
                examples.setdefault(kind, f"{example[:60]!r} ({where})")
            count += 1
            yield {**fields, "place": place, "number": count + skipped}
    for kind, times in omissions.items():
        message = "%s: left out %s in %d of %d recipes, such as %s"
        log.warning(message, source, kind, times, count, examples[kind])
    if skipped:
        log.warning("%s: skipped %d of %d records", source, skipped, count + skipped)
    if not count:
        raise RecipeplanError(f"{source}: no recipes found")


@dataclass(frozen=True)
class PlannedProcedure(Procedure):
    """A procedure with the plan that its file gave it."""

    plan: tuple[str, ...] = ()


def as_procedure(row: Row) -> Procedure:
    found = Procedure.from_text(row["title"], row["ingredients"], row["instructions"], row["id"])
    plan = tuple(row.get("plan", ()))
    return PlannedProcedure(found.title, found.methods, found.id, plan) if plan else found


@contextmanager
def _reading(source: str | Path) -> Iterator[None]:
    try:
        yield
    except RecipeplanError:
        raise
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise RecipeplanError(f"{source}: cannot be read: {first_line(error)}") from error


_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?")
_FILE_ENDING = re.compile(
    r"\.(json|jsonl|ndjson|jsonld|csv|tsv|txt|parquet|gz|xlsx?)$", re.IGNORECASE
)


def is_hub_id(source: str | Path) -> bool:
    """``owner/name`` or ``owner/name@revision``, unless that could be a file here."""
    looks_so = isinstance(source, str) and _ID.fullmatch(source) and not _FILE_ENDING.search(source)
    return bool(looks_so) and not Path(source).exists()


def pinned(name: str, folder: Path) -> str:
    """``owner/name@revision``. The hub is asked once, and ``folder`` keeps its answer."""
    from huggingface_hub import dataset_info

    if "@" in name:
        return name
    path = folder / f"{name.replace('/', '--')}.revision"
    if not path.exists():
        with _reaching(name):
            revision = str(dataset_info(name).sha)
        folder.mkdir(parents=True, exist_ok=True)
        write_text(path, revision)
    return f"{name}@{path.read_text(encoding='utf-8').strip()}"


def hub_records(name: str) -> Iterator[Located]:
    """Streams every split. With three or more, their names are the recipes' partitions."""
    import datasets

    repository, _, commit = name.partition("@")
    with _reaching(name):
        splits = datasets.load_dataset(repository, revision=commit or None, streaming=True)
        for split, rows in splits.items():
            partition = {"partition": split} if len(splits) > 2 else {}
            for number, row in enumerate(rows, 1):
                yield f"{split} row {number}", partition | row


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client and its transport share no base class
        problem = "no such file, and no data set of that name could be read from huggingface.co"
        raise RecipeplanError(f"{name}: {problem}: {first_line(error)}") from error


def pair_records(
    references: list[Row],
    predictions: list[Row],
    skip_bad: bool = False,
    *,
    check_titles: bool = True,
    nouns: tuple[str, str] = ("reference", "prediction"),
) -> list[tuple[Row, Row]]:
    """By ``id`` if both files have ids, else by order, in which a skipped record keeps its place.

    By id, there may be more predictions, if every reference has one.
    If that would pair different dishes, the files are paired by title, or refused. Titles that a
    model wrote need ``check_titles=False``. Messages call the two files' records by ``nouns``.
    """
    has_ids = [any(record["id"] for record in file) for file in (references, predictions)]
    field = "id" if all(has_ids) else "number"
    known, given = _by(field, references), _by(field, predictions)
    if field == "id" and known.keys() < given.keys():
        message = "%d of %d %ss have no %s and are left out"
        log.warning(message, len(given) - len(known), len(given), *nouns[::-1])
        predictions = [given[id_] for id_ in given if id_ in known]
    partners = [known.get(value) for value in _by(field, predictions)]
    named = _named(references, predictions) if check_titles else [None] * len(predictions)
    ends = references[-1]["number"], predictions[-1]["number"]
    is_uneven = field == "number" and ends[0] != ends[1]
    by_title = (is_uneven and all(named)) or any(
        partner and found and partner["number"] not in found
        for partner, found in zip(partners, named, strict=True)
    )
    if is_uneven and not by_title:
        if not skip_bad:
            raise RecipeplanError(
                f"there are {len(references)} {nouns[0]}s and {len(predictions)} {nouns[1]}s; "
                "give both files an id field, or the same number of rows"
            )
        log.warning(
            "The %ss end at record %d, and the %ss at %d", nouns[0], ends[0], nouns[1], ends[1]
        )

    pairs: dict[int, tuple[Row, Row]] = {}
    for prediction, partner, found in zip(predictions, partners, named, strict=True):
        try:
            if by_title:
                partner = _only(found, prediction, nouns[0])
            elif not partner and field == "number":
                continue  # the reader has named the reference that it skipped
            elif not partner:
                raise RecipeplanError(f"no {nouns[0]} has the id {prediction['id']!r}")
            elif found == {} and partner["title"]:
                raise RecipeplanError(
                    f"{prediction['title']!r} would be paired with {partner['title']!r} "
                    f"({partner['place']}); if the titles are meant to differ, pass --ignore-titles"
                )
            if taken := pairs.get(partner["number"]):
                raise RecipeplanError(f"{partner['title']!r} is also at {taken[1]['place']}")
            pairs[partner["number"]] = partner, prediction
        except RecipeplanError as problem:
            if not skip_bad:
                raise RecipeplanError(f"{prediction['place']}: {problem}") from None
            log.warning("%s: %s; skipped", prediction["place"], problem)

    if not pairs:
        raise RecipeplanError(f"none of the {nouns[1]}s can be paired with the {nouns[0]}s")
    if by_title:
        basis = "ids" if field == "id" else "rows"
        log.warning(
            "The %s of the %ss and %ss do not line up, so they are paired by title", basis, *nouns
        )
    elif any(has_ids) and field == "number" and not all(named):
        log.warning("Only the %ss have ids, so the files are paired by order", nouns[has_ids[1]])
    if unpaired := len(references) - len(pairs):
        log.warning("%d of %d %ss have no %s and are left out", unpaired, len(references), *nouns)
    return [pairs[number] for number in sorted(pairs)]


def _by(field: str, records: list[Row]) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for record in records:
        value = re.sub(r"^(\d+)\.0$", r"\1", str(record[field]))  # as a data frame saves the id 1
        if not value:
            raise RecipeplanError(f"{record['place']}: no {field}, though other rows have one")
        if found.setdefault(value, record) is not record:
            raise RecipeplanError(f"{record['place']}: the {field} {record[field]!r} is used twice")
    return found


def _named(references: list[Row], predictions: list[Row]) -> list[dict[int, Row] | None]:
    """The references that each prediction may be, by their numbers. None if nothing tells.

    Ingredients tell apart the dishes that share a title, or that have none.
    """
    index: dict[tuple[str, str], dict[int, Row]] = defaultdict(dict)
    for reference in references:
        title, ingredients = _dish(reference)
        for key in {(title, ingredients), (title, ""), ("", ingredients)} - {("", "")}:
            index[key][reference["number"]] = reference
    has_titles = any(title for title, _ in index)
    return [
        index.get((title, ingredients)) or index.get((title, ""), {})
        if title and has_titles
        else index.get(("", ingredients))
        for title, ingredients in map(_dish, predictions)
    ]


def _dish(record: Row) -> tuple[str, str]:
    """Its title and its ingredients, whatever their case, spacing and punctuation."""
    title, ingredients = (
        re.sub(r"[\s!-/:-@\[-`{-~‐-‧]+", "", text.casefold())
        for text in (record["title"], "".join(record["ingredients"]))
    )
    return title, ingredients


def _only(found: dict[int, Row] | None, prediction: Row, noun: str) -> Row:
    """The one reference that a prediction's title names."""
    if found and len(found) == 1:
        return next(iter(found.values()))
    title = prediction["title"]
    if found:
        problem = f"{len(found)} {noun}s could be {title or 'this recipe'!r}"
    else:
        problem = f"no {noun} has the title {title!r}" if title else "this recipe has no title"
    raise RecipeplanError(f"the files do not line up, and {problem}; give both the same ids")


def paper_examples(paper: str) -> list[Procedure]:
    found = tomllib.loads((DATA / "examples.toml").read_text(encoding="utf-8"))[paper]
    return [Procedure.from_text(**fields, id=name) for name, fields in found.items()]
