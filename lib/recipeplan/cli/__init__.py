"""The ``recipeplan`` command's arguments."""

import argparse
import io
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from recipeplan import __version__
from recipeplan.api.generation import Options
from recipeplan.cli import commands, generating, rating, scoring, tagging
from recipeplan.cli.options import add_reading, add_schema, subcommand
from recipeplan.errors import RecipeplanError, first_line, run_command
from recipeplan.runtime.devices import AUTO, DTYPES
from recipeplan.runtime.files import writing
from recipeplan.settings import DEFAULT_BERTSCORE_MODEL, Settings

_NOT_ADDED_UP = ("--input", "--references", "--examples", "--metrics", "--columns", "--plan")

log = logging.getLogger(__name__)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = parser().parse_args(arguments)
    options.typed = Counter(word.partition("=")[0] for word in arguments if word.startswith("--"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")

    def run() -> None:
        for word in arguments:
            if re.search("[\0\ud800-\udfff]", word) and not Path(word).exists():
                raise RecipeplanError(f"the argument {word!a} is not UTF-8 text")
        for flag in _NOT_ADDED_UP:
            if options.typed[flag] > 1:
                log.warning("%s is given more than once, and only the last has an effect", flag)
        with writing("standard output"):  # any other file has named itself by then
            options.command(options)
            sys.stdout.flush()

    try:
        return run_command(run)
    except Exception as error:  # another library's answer to input that no check foresaw
        if os.environ.get("RECIPEPLAN_DEBUG"):
            raise
        cause = f"{type(error).__name__}: {first_line(error).rstrip('.')}"
        print(f"recipeplan: unexpected {cause}. RECIPEPLAN_DEBUG=1 shows where.", file=sys.stderr)
        return 1


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        "recipeplan", description="Tag, plan, generate and score recipes.", allow_abbrev=False
    )
    root.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subcommands = root.add_subparsers(required=True, metavar="COMMAND")
    command = partial(subcommand, subcommands)

    tagging.add_tag(subcommands)

    add = command(generating.generate, "Write a recipe's instructions.")
    add("--title", help="the dish (default: BART writes one for the ingredients)")
    add("--ingredient", action="extend", nargs="+", metavar="LINE", help="repeat for each line")
    add("--input", metavar="FILE", help="many recipes to write, in place of the two above")
    add("--out", metavar="FILE", help="save JSON lines as they are done; run again to go on")
    add(
        "--plan",
        metavar="STAGES",
        help="such as mixing,cooking,final (default: none, or the planner's for a --method)",
    )
    add(
        "--method",
        help="greedy, top-k, beam, neurologic, plan-aware, plan-beam, adapter or strict (default: "
        "greedy, or strict with a plan; plan-aware for small, and beam for a translator)",
    )
    add(
        "--model",
        default=Options.model,
        help="a hub id, a folder, or the study's small (GPT-2) or bart (default: %(default)s)",
    )
    add("--alpha", type=float, help=f"the plan's weight, 0 to 1 (default: {Settings.alpha})")
    beams = f"{Settings.beams}; {Settings.translation_beams} for a translator"
    add("--beams", type=int, metavar="N", help=f"of a beam search (default: {beams})")
    add("--plan-in-prompt", action="store_true", help="also state the plan in the prompt")
    add("--examples", metavar="FILE", help="show the model its most similar recipe; or: cookbook")
    add("--avoid", action="append", default=[], metavar="WORD", help="keep it and its plural out")
    add("--seed", type=int, default=Options.seed, help="for top-k sampling (default: %(default)s)")
    add(
        "--max-new-tokens",
        type=int,
        metavar="N",
        help="the length cap (default: 512; 320 for the study's models)",
    )
    add(
        "--no-repeat",
        type=int,
        metavar="N",
        help=f"ban a second run of N words; 0 allows loops (default: 0 for the study's models, "
        f"and for a chat model that is left alone or strict; else {Settings.control_no_repeat})",
    )
    _add_batch_size(add, "16, or 3 with 8-bit weights,")
    _add_placement(add)
    add("--json", action="store_true", help="print one JSON line for each recipe")
    add_schema(add)
    for flag in ("--planner", "--classifier"):
        add(
            flag,
            metavar="FOLDER",
            help="trained for the schema (default: the run's or the study's)",
        )
    add_reading(add)

    add = command(scoring.score, "Score predicted instructions against references.")
    add("--references", required=True, metavar="FILE", help="the recipes as people wrote them")
    add(
        "--predictions",
        required=True,
        action="extend",
        nargs="+",
        metavar="FILE",
        help="paired by id or order, and checked by title; several are tested against the first",
    )
    add("--metrics", metavar="NAMES", help="such as bleu,rouge_l (default: all)")
    add("--model", help="the language model whose perplexity on the references is wanted")
    add(
        "--bertscore-model",
        default=DEFAULT_BERTSCORE_MODEL,
        metavar="NAME",
        help="behind BERTScore and tau (default: %(default)s)",
    )
    _add_placement(add)
    add("--keep-steps", action="store_true", help="do not cut steps into sentences")
    add("--titles", action="store_true", help="score the titles in place of the instructions")
    add("--ignore-titles", action="store_true", help="pair without checking the titles")
    add("--json", action="store_true", help="print one object, keyed by metric, or by file first")
    add("--latex", action="store_true", help="print a table for a paper, with a row for each file")
    add("--per-recipe", action="store_true", help="print each recipe's scores as a JSON line")
    add("--details", action="store_true", help="with --json: intervals, counts and signatures too")
    add_schema(add)
    add_reading(add)

    commands.add_export(subcommands)

    add = command(commands.convert, "Print a recipe file as JSON Lines.")
    add("file", help="JSON, JSON Lines, CSV, TSV or Parquet, gzipped or not; or a hub data set")
    add_reading(add)

    add = command(commands.runs, "List what a run store holds, and the run that made each job.")
    add("folder", nargs="?", help="the run store (default: runs/)")
    add("--json", action="store_true", help="print one line for each job, with its settings")

    add = command(
        commands.bench, "Time the decoders against reference implementations. Takes minutes."
    )
    add("--results", default="", metavar="FOLDER", help="whose models (default: the study's)")
    add("--recipes", type=int, metavar="N", help="to decode (default: 32 on a CPU, else all)")
    cap = "the length cap (default: 100 on a CPU, else the study's)"
    add("--max-new-tokens", type=int, metavar="N", help=cap)
    _add_batch_size(add, "64")
    _add_placement(add, "float32")
    add("--alpha", type=float, help=f"the plan's weight (default: {Settings.alpha})")
    add("--json", action="store_true", help="print one object")

    add = command(
        commands.check, "Test this machine before a long run, with random weights. Takes minutes."
    )
    _add_placement(add)
    add("--json", action="store_true", help="print one object")
    rating.add_rate(subcommands)
    return root


def _add_batch_size(add: Any, on_cpu: str) -> None:
    meaning = f"sequences decoded at once (default: {on_cpu} on a CPU; on a GPU, as many as fit)"
    add("--batch-size", type=int, metavar="N", help=meaning)


def _add_placement(add: Any, dtype: str = AUTO) -> None:
    add(
        "--device",
        default=AUTO,
        help="cuda, cuda:1, mps or cpu (default: the first of those found)",
    )
    automatic = "bfloat16 on a card that has it, int8 for a large model on a CPU, else float32"
    usual = automatic if dtype == AUTO else dtype
    add("--dtype", default=dtype, help=f"{', '.join(DTYPES[1:])} (default: {usual})")
