"""What ``recipeplan tag`` reads and prints."""

import sys
from argparse import Namespace
from typing import Any

from recipeplan.cli.options import add_schema, subcommand
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.text_files import as_text, open_bytes
from recipeplan.tagging.tagger import Tagger


def tag(options: Namespace) -> None:
    from tqdm import tqdm

    schema = open_schema(options.schema)
    source = sys.stdin.buffer if options.file == "-" else open_bytes(options.file)
    with as_text(source, options.file) as lines:
        for found in tqdm(
            Tagger(schema).tags(lines), "Tagging", unit=" lines", disable=None, delay=5
        ):
            print(found.stage)


def add_tag(subcommands: Any) -> None:
    add = subcommand(subcommands, tag, "Print the stage of each instruction, one a line.")
    add("file", nargs="?", default="-", help="one instruction a line (default: standard input)")
    add_schema(add)
