"""What ``recipeplan tag`` reads and prints."""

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

from recipeplan.cli.commands import print_json
from recipeplan.corpora.formats import RECIPE_FILE, is_collection
from recipeplan.corpora.lines import MAX_RECIPE_CHARACTERS, cut_steps
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.recipes.schema import open_schema
from recipeplan.recipes.tagger import Tagger
from recipeplan.runtime.files import as_text, existing_corpus, open_bytes

Step = dict[str, Any]  # its text, and in a corpus its recipe's id and title and its number

_OPENS_A_RECORD = re.compile(rb'\W{0,8}\{\s*"')
_EXAMPLE_CHARACTERS = 70

log = logging.getLogger(__name__)


def tag(flags: Namespace) -> None:
    check_positive(unlisted=flags.unlisted)
    tagger = Tagger(open_schema(flags.schema))
    steps, same = tee(tqdm(_steps(flags), "Tagging", unit=" steps", disable=None, delay=5))
    sentences = tagger.sentences(step["text"] for step in same)
    if flags.unlisted:
        _print_unlisted(tagger, zip(steps, sentences, strict=True), flags)
        return
    for step, found in zip(steps, map(tagger.tag, sentences), strict=True):
        if flags.json:
            print_json(step | found._asdict())
        else:
            print(*((*found, step["text"]) if flags.verbs else found[:1]), sep="\t")


def _steps(flags: Namespace) -> Iterator[Step]:
    if flags.corpus or flags.columns or _is_corpus(flags.file):
        yield from _corpus_steps(flags)
        return
    source = sys.stdin.buffer if flags.file == "-" else open_bytes(flags.file)
    limit = MAX_RECIPE_CHARACTERS
    with as_text(source, flags.file) as lines:
        for number, line in enumerate(iter(partial(lines.readline, limit + 1), ""), 1):
            if len(line) > limit:
                problem = f"a step may have at most {limit:,} characters"
                raise RecipeplanError(f"{flags.file}, line {number}: {problem}")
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


def _corpus_steps(flags: Namespace) -> Iterator[Step]:
    """Cut into sentences, as for training and for scoring."""
    if flags.file == "-":
        raise RecipeplanError("a corpus must be a file, and cannot come from standard input")
    for row in read_records(flags.file, ("instructions",), flags.columns, flags.skip_bad):
        for number, text in enumerate(cut_steps(row["instructions"]), 1):
            yield {"id": row["id"], "title": row["title"], "step": number, "text": text}


def _print_unlisted(tagger: Tagger, steps: Iterable[tuple[Step, Any]], flags: Namespace) -> None:
    stages = Counter(dict.fromkeys(tagger.schema.names, 0))
    verbs, examples = Counter[str](), dict[str, str]()
    for step, sentence in (pair for pair in steps if pair[0]["text"]):
        found = tagger.tag(sentence)
        stages[found.stage] += 1
        if not found.verb and (verb := tagger.unlisted_verb(sentence)):
            verbs[verb] += 1
            examples.setdefault(verb, step["text"])
    commonest = verbs.most_common(flags.unlisted)
    if flags.json:
        rows = [{"verb": verb, "steps": n, "example": examples[verb]} for verb, n in commonest]
        print_json({"stages": stages, "unlisted": rows})
        return
    fallback, total = tagger.schema.fallback, stages.total()
    share = stages[fallback] / max(1, total)
    print(f"{stages[fallback]:,} of {total:,} steps ({share:.1%}) are in the fallback stage.")
    for verb, count in commonest:
        print(f"{count:6}  {verb:16}  {examples[verb][:_EXAMPLE_CHARACTERS]}")
