"""Imports go one way, and the light layers stay free of torch."""

import ast
import subprocess
import sys

from recipeplan.locations import PACKAGE

LAYERS = [
    "errors words files locations provenance requirements recipes stages markup settings store"
    " cards printed inventory cores team resumable",
    "corpora tagging metrics ratings",
    "models training wording scorers",
    "decoding",
    "critic generation translation shipped evaluation steering drafting",
    "benchmark",
    "experiments",
    "report",
    "api processor console commands cli notebook book __init__ __main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in ((prefix + alias.name).split(".") for alias in node.names):
                if parts[0] == "recipeplan":
                    yield parts[1]


def test_no_layer_imports_from_a_later_one():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in PACKAGE.rglob("*.py")
        for name in imported_layers(path)
        if LEVEL[name] > LEVEL[layer_of(path)]
    ]
    assert upward == []


def test_the_first_two_layers_and_the_command_line_import_without_torch():
    modules = [
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for path in PACKAGE.rglob("*.py")
        if LEVEL[layer_of(path)] < 2 or path.name == "cli.py"
    ]
    code = f"import sys, {', '.join(modules)}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
