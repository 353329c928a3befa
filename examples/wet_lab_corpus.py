"""Turns the Wet Lab Protocol corpus (Kulkarni et al. 2018) into a corpus file.

    git clone https://github.com/chaitanya2334/WLP-Dataset
    python examples/wet_lab_corpus.py WLP-Dataset > protocols.jsonl

Each protocol is a text, whose first line is its title, and a file of brat annotations beside it.
"""

import argparse
import json
from pathlib import Path
from typing import Any


def spans(path: Path, kind: str) -> list[tuple[int, str]]:
    """The start and the text of each annotation of a kind, as in "T1<tab>Action 37 44<tab>Mix"."""
    lines = path.read_text(encoding="utf-8").split("\n")
    fields = (line.split("\t") for line in lines if line.startswith("T"))
    return sorted(
        (int(place.split()[1]), " ".join(text[0].split()))
        for _, place, *text in fields
        if text and place.split()[0] == kind
    )


def protocol(annotations: Path) -> dict[str, Any]:
    # Not read_text, which would change the line endings and so the offsets.
    title, *lines = annotations.with_suffix(".txt").read_bytes().decode().split("\n")
    verbs, start = spans(annotations, "Action"), len(title) + 1
    tasks, actions, reagents = [], [], {}
    for line in lines:
        if line.strip():
            tasks.append(line.strip())
            actions.append([verb.lower() for at, verb in verbs if 0 <= at - start < len(line)])
        start += len(line) + 1
    for _, name in spans(annotations, "Reagent"):
        reagents.setdefault(name.lower(), name)
    return {
        "id": annotations.stem,
        "title": title.strip(),
        "requirements": list(reagents.values()),
        "tasks": tasks,
        "actions": actions,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a clone of chaitanya2334/WLP-Dataset")
    folder = parser.parse_args().folder
    files = {path.stem: path for path in sorted(folder.rglob("protocol_*.ann"))}
    if not files:
        parser.error(f"{folder} holds no protocol_*.ann")
    for path in files.values():
        try:
            found = protocol(path)
        except (OSError, ValueError, IndexError) as error:
            parser.error(f"{path}: {error}")
        print(json.dumps(found))


if __name__ == "__main__":
    main()
