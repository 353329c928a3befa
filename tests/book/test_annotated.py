"""The methods that chapters write in a cell, run in a real kernel and changed as a reader would."""

import ast
import os
import re
from dataclasses import dataclass
from html import unescape

import jupytext
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from recipeplan.book.cards import example_recipe
from recipeplan.book.display import DIFFERENT, SAME
from recipeplan.errors import RecipeplanError
from recipeplan.settings import ROOT
from recipeplan.store.results import Results


@dataclass
class Shown:
    html: str = ""

    @property
    def figures(self):
        return re.findall(r'src="data:image/png[^"]+', self.html)

    @property
    def checks(self):
        return [said == SAME for said in re.findall(f"{SAME}|{DIFFERENT}", self.html)]

    @property
    def steps(self):
        return list(map(unescape, re.findall(r"<li [^>]+>([^<]+)", self.html)))


class Lab:
    def __init__(self, client):
        self.client, self.cells = client, []

    def open(self, chapter, until=None, **given):
        """Runs a chapter with those parameters, down to the prose that holds ``until``."""
        self.cells = []
        for cell in jupytext.read(ROOT / "chapters" / f"{chapter}.md").cells:
            if cell.cell_type == "markdown" and until and until in cell.source:
                break
            if cell.cell_type == "code":
                self.cells.append(cell.source)
            if "parameters" in cell.metadata.get("tags", ()):
                self.cells.append("\n".join(f"{name} = {value!r}" for name, value in given.items()))
        return self.run("%reset -f", *self.cells)

    def change(self, old, new):
        """Edits one cell, and runs it and those below."""
        (first,) = [number for number, cell in enumerate(self.cells) if old in cell]
        return self.run(self.cells[first].replace(old, new), *self.cells[first + 1 :])

    def value(self, expression):
        found = self.run(f"display({{'text/html': repr({expression})}}, raw=True)")
        return ast.literal_eval(found.html)

    def run(self, *cells):
        shown = Shown()

        def collect(message):
            data = message["content"].get("data", {})
            shown.html += data.get("text/html", "")

        for cell in cells:
            reply = self.client.execute_interactive(cell, output_hook=collect)["content"]
            assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return shown


@pytest.fixture(scope="module")
def lab():
    """One kernel for all, started as JupyterLab starts one."""
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel(cwd=ROOT / "chapters", env=os.environ | {"JPY_SESSION_NAME": "a.md"})
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready()
    yield Lab(client)
    client.stop_channels()
    manager.shutdown_kernel()


def all_differ(before, after):
    """Whether every figure that was drawn again has other data."""
    pairs = zip(before.figures[-len(after.figures) :], after.figures, strict=True)
    return all(old != new for old, new in pairs)


def test_both_methods_are_the_library_s_until_a_cell_is_changed(lab):
    before = lab.open("method", most_tokens=18)
    assert before.checks == [True, True] and lab.value("shown.best") > 0

    after = lab.change("int(groups[0, n])", "0")
    assert after.checks == [False] and not {*after.steps} <= {*before.steps}

    after = lab.change("+ alpha * log_f", "- alpha * log_f")
    assert after.checks == [False, True] and all_differ(before, after)


def test_the_tagger_s_rule_mostly_agrees_and_the_last_verb_agrees_less(lab):
    lab.open("tagging", "tagger also settles")
    first = lab.value("agreed / len(steps)")
    lab.change("instruction.lower()):", "instruction.lower())[::-1]:")
    assert lab.value("agreed / len(steps)") < 0.85 < first < 1


@pytest.mark.slow
def test_the_planner_is_the_library_s_until_it_is_changed(lab):
    before = lab.open("planner")
    after = lab.change("logits.argmax()", "logits.argmin()")
    assert (before.checks, after.checks) == ([True], [False]) and all_differ(before, after)


def test_the_layout_and_tau_are_the_library_s_until_the_threshold_is_changed(lab):
    assert lab.open("translation").checks == [True, True]
    assert lab.value("places") == [1, 0, 2, 3]
    assert lab.change("row.max() > 0.5", "row.max() > 2").checks == [False]


def test_the_length_mismatch_is_the_library_s(lab):
    assert lab.open("plan-lengths").checks == [True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chapter", "parameters"),
    [
        ("method", {"alpha": 0}),
        ("method", {"alpha": 1, "most_tokens": 80, "plan": "cooking, final"}),
        ("method", {"title": "Leek Soup", "ingredients": ["2 leeks", "1 l stock"]}),
    ],
)
def test_the_cells_agree_at_full_length_and_on_a_reader_s_parameters(lab, chapter, parameters):
    assert lab.open(chapter, **parameters).checks == [True, True]


def test_a_reader_s_example_is_taken_whole_or_refused():
    recipe = example_recipe(Results(), "Tea", ["water"])
    assert (recipe.title, recipe.ingredients) == ("Tea", ["water"])
    for title, ingredients, cause in [("Tea", [], "no ingredients"), ("", ["water"], "a title")]:
        with pytest.raises(RecipeplanError, match=cause):
            example_recipe(Results(), title, ingredients)
