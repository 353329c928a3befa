"""What ``recipeplan tag`` reads and prints."""

import json
import logging
import re
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import tee
from typing import Any

from tqdm import tqdm

from recipeplan.cli.options import add_reading, add_schema, subcommand
from recipeplan.corpora.formats import RECIPE_FILE, is_collection
from recipeplan.corpora.lines import MAX_RECIPE_CHARACTERS, cut_steps
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError, warn_of_idle
from recipeplan.recipes.schema import open_schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.runtime.files import as_text, existing_corpus, open_bytes

Step = dict[str, Any]  # its text, and in a corpus its recipe's id and title and its number

_OPENS_A_RECORD = re.compile(rb'\W{0,8}\{\s*"')
_EXAMPLE_CHARACTERS = 70

log = logging.getLogger(__name__)


def tag(options: Namespace) -> None:
    if options.unlisted is not None and options.unlisted < 1:
        raise RecipeplanError(f"--unlisted must be at least 1, not {options.unlisted}")
    if options.json or options.unlisted:
        warn_of_idle(
            options.typed, {"verbs": "with --unlisted" if options.unlisted else "with --json"}
        )
    tagger = Tagger(open_schema(options.schema))
    steps, same = tee(tqdm(_steps(options), "Tagging", unit=" steps", disable=None, delay=5))
    sentences = tagger.sentences(step["text"] for step in same)
    if options.unlisted:
        _print_unlisted(tagger, zip(steps, sentences, strict=True), options)
        return
    for step, found in zip(steps, map(tagger.tag, sentences), strict=True):
        if options.json:
            print(json.dumps(step | found._asdict(), ensure_ascii=False))
        else:
            print(*((*found, step["text"]) if options.verbs else found[:1]), sep="\t")


def _steps(options: Namespace) -> Iterator[Step]:
    if options.corpus or _is_corpus(options.file):
        yield from _corpus_steps(options)
        return
    warn_of_idle(
        options.typed, dict.fromkeys(["columns", "skip_bad"], "on plain lines; see --corpus")
    )
    source = sys.stdin.buffer if options.file == "-" else open_bytes(options.file)
    limit = MAX_RECIPE_CHARACTERS
    with as_text(source, options.file) as lines:
        for number, line in enumerate(iter(partial(lines.readline, limit + 1), ""), 1):
            if len(line) > limit:
                problem = f"a step may have at most {limit:,} characters"
                raise RecipeplanError(f"{options.file}, line {number}: {problem}")
            if number == 1 and _OPENS_A_RECORD.match(line.encode()):
                log.warning("This looks like JSON, but is tagged as text. Name a corpus's file")
            yield {"text": " ".join(line.split())}


def _is_corpus(source: str) -> bool:
    if source == "-":
        return False
    if RECIPE_FILE.search(source.removesuffix(".gz")) or is_collection(existing_corpus(source)):
        return True
    with open_bytes(source) as stream:
        return bool(_OPENS_A_RECORD.match(stream.read(256)))


def _corpus_steps(options: Namespace) -> Iterator[Step]:
    """Cut into sentences, as for training and for scoring."""
    if options.file == "-":
        raise RecipeplanError("--corpus needs a file, and cannot read standard input")
    for row in read_records(options.file, ("instructions",), options.columns, options.skip_bad):
        for number, text in enumerate(cut_steps(row["instructions"]), 1):
            yield {"id": row["id"], "title": row["title"], "step": number, "text": text}


def _print_unlisted(tagger: Tagger, steps: Iterable[tuple[Step, Any]], options: Namespace) -> None:
    stages = Counter(dict.fromkeys(tagger.schema.names, 0))
    verbs, examples = Counter[str](), dict[str, str]()
    for step, sentence in (pair for pair in steps if pair[0]["text"]):
        found = tagger.tag(sentence)
        stages[found.stage] += 1
        if not found.verb and (verb := tagger.unlisted_verb(sentence)):
            verbs[verb] += 1
            examples.setdefault(verb, step["text"])
    commonest = verbs.most_common(options.unlisted)
    if options.json:
        rows = [{"verb": verb, "steps": n, "example": examples[verb]} for verb, n in commonest]
        print(json.dumps({"stages": stages, "unlisted": rows}, ensure_ascii=False))
        return
    fallback, total = tagger.schema.fallback, stages.total()
    share = stages[fallback] / max(1, total)
    print(f"{stages[fallback]:,} of {total:,} steps ({share:.1%}) are in the fallback stage.")
    for verb, count in commonest:
        print(f"{count:6}  {verb:16}  {examples[verb][:_EXAMPLE_CHARACTERS]}")


def add_tag(subcommands: Any) -> None:
    add = subcommand(subcommands, tag, "Print the stage of each instruction, one a line.")
    add(
        "file",
        nargs="?",
        default="-",
        help="a corpus file, or one instruction a line (default: standard input)",
    )
    add_schema(add)
    add("--verbs", action="store_true", help="also print the verb that decided, and the step")
    add(
        "--unlisted",
        type=int,
        nargs="?",
        const=20,
        metavar="N",
        help="instead, print the fallback stage's share, and the N (20) commonest unlisted verbs",
    )
    add("--json", action="store_true", help="print one JSON line for each step")
    add("--corpus", action="store_true", help="read recipes, whatever the file's name")
    add_reading(add)
