"""Imports go one way, and the light packages stay free of torch."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

from recipeplan import notebook
from recipeplan.settings import PACKAGE
from recipeplan.store import results

ROWS = [  # a package may use those before it, in its own row or above
    "errors settings runtime recipes",
    "decoding",
    "metrics corpora store",
    "models training translation",
    "shipped",
    "ratings experiments api",
    "__init__ book cli notebook __main__",
]
ORDER, LIGHT = " ".join(ROWS).split(), f"{ROWS[0]} {ROWS[2]}".split()


def name_of(path):
    parts = path.relative_to(PACKAGE).with_suffix("").parts
    return ".".join(parts[:-1] if parts[1:] and parts[-1] == "__init__" else parts)


MODULES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imports(path):
    """Our modules that it imports, in a function or for type checking too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, _, name = (prefix + alias.name).partition(".")
                if top == "recipeplan":
                    yield name if name in MODULES else name.rpartition(".")[0] or "__init__"


GRAPH = {name: set(imports(path)) for name, path in MODULES.items()}
USES = {(a.split(".")[0], b.split(".")[0]) for a, used in GRAPH.items() for b in used}


def test_no_package_imports_a_later_one():
    assert {name.split(".")[0] for name in MODULES} == set(ORDER)
    assert [(a, b) for a, b in USES if ORDER.index(b) > ORDER.index(a)] == []


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(MODULES)  # a cycle raises


def test_the_decoding_core_knows_only_the_first_row():
    assert {b for a, b in USES if a == "decoding"} <= {"decoding", *ROWS[0].split()}


def test_the_light_packages_and_the_command_line_import_without_torch():
    light = [f"recipeplan.{name}" for name in MODULES if name.split(".")[0] in (*LIGHT, "cli")]
    code = f"import sys, {', '.join(light)}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_chapters_import_from_the_notebook_module_which_renames_nothing_and_has_no_idle_name():
    text = "".join(
        page.read_text("utf-8") for page in (PACKAGE.parents[1] / "chapters").glob("*.md")
    )
    found = re.findall(r"^ *from recipeplan\.([\w.]+) import (.*)", text, re.MULTILINE)
    assert {module for module, _ in found} == {"notebook"}
    used = {name.split()[0] for _, names in found for name in names.split(",")}
    used |= set(re.findall(r"\bnotebook\.(\w+)[.(]", text))
    assert used <= set(notebook.__all__) <= used | set(vars(results))  # the rows' names are for all
    for name in notebook.__all__:
        assert getattr(getattr(notebook, name), "__name__", name).rpartition(".")[2] == name
