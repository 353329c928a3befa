"""The ``recipeplan`` command's arguments. A command's own module loads only when it is run."""

import argparse
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from recipeplan import __version__
from recipeplan.errors import RecipeplanError, first_line, run_command
from recipeplan.ratings.study import DEFAULT_ITEMS
from recipeplan.runtime.devices import AUTO, DTYPES
from recipeplan.runtime.files import writing
from recipeplan.settings import DEFAULT_BERTSCORE_MODEL, DEFAULT_MODEL, Decoding, Settings

Add = Callable[..., None]  # adds a command's argument, given as it is typed and what it means


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    flags = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")

    def run() -> None:
        for word in arguments:
            if re.search("[\0\ud800-\udfff]", word) and not Path(word).exists():
                raise RecipeplanError(f"the argument {word!a} is not UTF-8 text")
        with writing("standard output"):  # any other file has named itself by then
            resolve_name(f"{__name__}.{flags.function}")(flags)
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
    summary = "Tag, plan, generate and score recipes."
    root = argparse.ArgumentParser("recipeplan", description=summary, allow_abbrev=False)
    root.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    group = root.add_subparsers(required=True, metavar="COMMAND")
    for add_commands in (_tag, _generate, _score, _files, _machine, _rate):
        add_commands(group)
    return root


def _command(group: Any, function: str, summary: str) -> Add:
    """``function`` runs it, as in "scoring:score", and gives it its name."""
    name = function.partition(":")[2].rstrip("_")
    command = group.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(function=function)

    def add(usage: str, meaning: str, *aliases: str, **more: Any) -> None:
        """A flag with nothing after it is a switch, and one with N takes a whole number."""
        flag, _, value = usage.partition(" ")
        if value:
            more = {"metavar": value, "type": int if value == "N" else str} | more
        elif flag.startswith("--"):
            more["action"] = "store_true"
        if more.get("default") not in (None, "", []) and "(default" not in meaning:
            meaning += " (default: %(default)s)"
        command.add_argument(flag, *aliases, help=meaning, **more)

    return add


def _names(text: str) -> list[str]:
    """Of a list with commas. A text with no name is kept, for its reader to refuse."""
    return [name.strip() for name in text.split(",") if name.strip()] or [text]


_NAMES: dict[str, Any] = {"type": _names, "action": "extend"}


def _tag(group: Any) -> None:
    add = _command(group, "tagging:tag", "Print the stage of each instruction, one a line.")
    source = "a corpus file, or one instruction a line (default: standard input)"
    add("file", source, nargs="?", default="-")
    _add_schema(add)
    add("--verbs", "also print the verb that decided, and the step")
    unlisted = "instead, print the fallback stage's share, and the N (20) commonest unlisted verbs"
    add("--unlisted N", unlisted, nargs="?", const=20)
    add("--json", "print one JSON line for each step")
    add("--corpus", "read recipes, whatever the file's name")
    _add_reading(add)


def _generate(group: Any) -> None:
    add = _command(group, "generating:generate", "Write a recipe's instructions.")
    add("--title TEXT", "the dish (default: BART writes one for the ingredients)")
    add("--ingredient LINE", "repeat for each line", action="extend", nargs="+")
    add("--input FILE", "many recipes to write, in place of the two above")
    add("--out FILE", "save JSON lines as they are done; run again to go on")
    plan = "such as mixing,cooking,final (default: none, or the planner's for a --method)"
    add("--plan STAGES", plan, **_NAMES)
    add(
        "--method NAME",
        "greedy, top-k, beam, neurologic, plan-aware, plan-beam, adapter or strict (default: "
        "greedy, or strict with a plan; plan-aware for small, and beam for a translator)",
    )
    model = "a hub id, a folder, or the study's small (GPT-2) or bart"
    add("--model NAME", model, default=DEFAULT_MODEL)
    add("--alpha WEIGHT", f"the plan's weight, 0 to 1 (default: {Settings.alpha})", type=float)
    beams = f"{Settings.beams}; {Settings.translation_beams} for a translator"
    add("--beams N", f"of a beam search (default: {beams})")
    add("--plan-in-prompt", "also state the plan in the prompt")
    add("--examples FILE", "show the model its most similar recipe; or: cookbook")
    add("--avoid WORD", "keep it and its plural out", default=[], **_NAMES)
    add("--seed N", "for top-k sampling", default=Decoding.seed)
    add("--max-new-tokens N", "the length cap (default: 512; 320 for the study's models)")
    add(
        "--no-repeat N",
        "ban a second run of N words; 0 allows loops (default: 0 for the study's models, "
        f"and for a chat model that is left alone or strict; else {Settings.control_no_repeat})",
    )
    _add_batch_size(add, "16, or 3 with 8-bit weights,")
    _add_placement(add)
    add("--json", "print one JSON line for each recipe")
    _add_schema(add)
    for flag in ("--planner", "--classifier"):
        add(f"{flag} FOLDER", "trained for the schema (default: the run's or the study's)")
    _add_reading(add)


def _score(group: Any) -> None:
    add = _command(group, "scoring:score", "Score predicted instructions against references.")
    add("--references FILE", "the recipes as people wrote them", required=True)
    paired = "paired by id or order, and checked by title; several are tested against the first"
    add("--predictions FILE", paired, required=True, action="extend", nargs="+")
    add("--metrics NAMES", "such as bleu,rouge_l (default: all)", **_NAMES)
    add("--model NAME", "the language model whose perplexity on the references is wanted")
    add("--bertscore-model NAME", "behind BERTScore and tau", default=DEFAULT_BERTSCORE_MODEL)
    _add_placement(add)
    add("--keep-steps", "do not cut steps into sentences")
    add("--titles", "score the titles in place of the instructions")
    add("--ignore-titles", "pair without checking the titles")
    add("--json", "print one object, keyed by metric, or by file first")
    add("--latex", "print a table for a paper, with a row for each file")
    add("--per-recipe", "print each recipe's scores as a JSON line")
    add("--details", "with --json: intervals, counts and signatures too")
    _add_schema(add)
    _add_reading(add)


def _files(group: Any) -> None:
    summary = "Write the test recipes and every stored row, to compare your own system."
    add = _command(group, "commands:export", summary)
    add("folder DIR", "where to write them")
    add("--results FOLDER", "a run's results (default: the study's)", default="")
    add("--data FILE", "their corpus (default: it is fetched)", default="")
    add("--train", "also write the training split; tagging takes minutes")
    add("--runs FOLDER", "the run store (default: runs/)", default="")

    add = _command(group, "commands:convert", "Print a recipe file as JSON Lines.")
    add("file", "JSON, JSON Lines, CSV, TSV or Parquet, gzipped or not; or a hub data set")
    _add_reading(add)

    summary = "List what a run store holds, and the run that made each job."
    add = _command(group, "commands:runs", summary)
    add("folder", "the run store (default: runs/)", nargs="?")
    add("--json", "print one line for each job, with its settings")


def _machine(group: Any) -> None:
    summary = "Time the decoders against reference implementations. Takes minutes."
    add = _command(group, "commands:bench", summary)
    add("--results FOLDER", "whose models (default: the study's)", default="")
    add("--recipes N", "to decode (default: 32 on a CPU, else all)")
    add("--max-new-tokens N", "the length cap (default: 100 on a CPU, else the study's)")
    _add_batch_size(add, "64")
    _add_placement(add, "float32")
    add("--alpha WEIGHT", f"the plan's weight (default: {Settings.alpha})", type=float)
    add("--json", "print one object")

    summary = "Test this machine before a long run, with tiny random models."
    add = _command(group, "commands:check", summary)
    _add_placement(add)
    add("--json", "print one object")


def _rate(group: Any) -> None:
    summary, folder = "Run a blind human evaluation.", "where ratings are kept (default: ratings/)"
    rate = group.add_parser("rate", help=summary, description=summary)
    group = rate.add_subparsers(required=True, metavar="ACTION")
    add = _command(group, "rating:export", "Write a rating page that needs no server, and its key.")
    add("--a FILE", "one system's recipes")
    add("--b FILE", "the other's, paired by id or order, and checked by title")
    add("--references FILE", "titles and ingredients, if those files lack them")
    add("--ignore-titles", "the systems wrote titles of their own")
    add("--stages FILE", "recipes whose steps to label, in place of --a and --b")
    add("--out PAGE.html", "or ITEMS.jsonl, for a model judge", required=True)
    add("--key FILE", "where to write the key (default: PAGE.key.json)")
    add("--items N", "pairs or steps to rate", default=DEFAULT_ITEMS)
    add("--seed N", "for the sample and the sides", default=0)
    _add_schema(add)

    add = _command(group, "rating:import_", "Check and store raters' files, and print the result.")
    add("files FILE", "CSV files from a rating page", nargs="+")
    key = "a study's key (default: keys nearby, and the book's)"
    add("--key FILE", key, action="append", default=[])
    add("--into FOLDER", folder)
    add("--replace", "let an answer replace an earlier one")

    add = _command(group, "rating:remove", "Take a rater's answers out of the stored ratings.")
    add("rater NAME", "the rater, as import prints the name")
    add("--study ID", "only from this study (default: from all)")
    add("--from FOLDER", folder, "--into", dest="into")


def _add_schema(add: Add) -> None:
    add("--schema FILE", "other stages and verbs (default: the seven of cooking)")


def _add_reading(add: Add) -> None:
    add("--columns MAP", "unusual names, as in title=Dish,instructions=How", default="")
    add("--skip-bad", "go on past a broken record, and count them")


def _add_batch_size(add: Add, on_cpu: str) -> None:
    usual = f"{on_cpu} on a CPU; on a GPU, as many as fit"
    add("--batch-size N", f"sequences decoded at once (default: {usual})")


def _add_placement(add: Add, dtype: str = AUTO) -> None:
    devices = "cuda, cuda:1, mps or cpu (default: the first of those found)"
    add("--device NAME", devices, default=AUTO)
    automatic = "bfloat16 on a card that has it, int8 for a large model on a CPU, else float32"
    usual = automatic if dtype == AUTO else dtype
    add("--dtype NAME", f"{', '.join(DTYPES[1:])} (default: {usual})", default=dtype)
