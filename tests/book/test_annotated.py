"""The methods that chapters write in a cell, run in a real kernel and changed as a reader would."""

import ast
import os
import re
from dataclasses import dataclass, field
from html import unescape
from urllib.parse import unquote

import jupytext
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from recipeplan.book.plots import DIFFERENT, SAME
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import cases
from recipeplan.experiments.cases import example_plan, example_recipe
from recipeplan.experiments.run import Run
from recipeplan.settings import RATINGS, ROOT

# The generator is loaded once. In place of drawing a figure, the kernel shows its numbers.
SET_UP = """
import recipeplan.notebook
from functools import cache
import matplotlib.pyplot as plt
from recipeplan.models.generator import Generator

Generator.load = cache(Generator.load)

def show():
    data = [
        [line.get_xydata().tolist() for line in axes.lines]
        + [patch.get_bbox().bounds for patch in axes.patches]
        + [(one.get_array(), one.get_offsets(), one.get_facecolor()) for one in axes.collections]
        for axes in plt.gcf().axes
    ]
    plt.close("all")
    display({"text/x-figure": repr(data)}, raw=True)

plt.show = show
"""


@dataclass
class Shown:
    html: str = ""
    figures: list[str] = field(default_factory=list)

    @property
    def checks(self):
        return [said == SAME for said in re.findall(f"{SAME}|{DIFFERENT}", self.html)]

    @property
    def steps(self):
        return list(map(unescape, re.findall(r'data-column="Instruction">([^<]+)', self.html)))


class Lab:
    def __init__(self, client, runs):
        self.client, self.runs, self.cells = client, runs, []

    def open(self, chapter, until=None, without=None, **parameters):
        """Runs a chapter down to the heading ``until``, but for a cell that holds ``without``."""
        self.cells, given = [], {"runs": str(self.runs), **parameters}
        for cell in jupytext.read(ROOT / "chapters" / f"{chapter}.md").cells:
            if cell.cell_type == "markdown" and until and until in cell.source:
                break
            if cell.cell_type == "code" and not (without and without in cell.source):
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
            shown.figures += [data["text/x-figure"]] if "text/x-figure" in data else []

        for cell in cells:
            reply = self.client.execute_interactive(cell, output_hook=collect)["content"]
            assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return shown


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """One kernel for all, started as JupyterLab starts one."""
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel(cwd=ROOT / "chapters", env=os.environ | {"JPY_SESSION_NAME": "a.md"})
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready()
    lab = Lab(client, tmp_path_factory.mktemp("runs"))
    lab.run(f"exec({SET_UP!r}, {{}})")  # in a namespace of its own, which no reset clears
    yield lab
    client.stop_channels()
    manager.shutdown_kernel()


def all_differ(before, after):
    """Whether every figure that was drawn again has other data."""
    pairs = zip(before.figures[-len(after.figures) :], after.figures, strict=True)
    return all(old != new for old, new in pairs)


def test_plan_aware_decoding_is_the_library_s_until_its_rule_is_changed(lab):
    before = lab.open("method")
    assert before.checks == [True]
    assert len(before.steps) == len(set(before.steps)) == len(lab.value("stages"))
    assert lab.value("shown.best") > 0 and lab.value("shown.before")

    # A model that was trained whole is saved with its cache off.
    lab.run("model.config.use_cache, limit = False, 6")
    assert lab.value("decode(recipe, stages, alpha, shortlist)[0] == tokens[:6]")

    after = lab.change("+ alpha * log_f", "- alpha * log_f")
    assert after.checks == [False]
    assert not before.steps[0].startswith(after.steps[0])
    assert len(after.figures) == 2 and all_differ(before, after)


def test_neurologic_s_step_is_the_library_s_until_it_has_one_group(lab):
    before = lab.open("neurologic", overrides="max_new_tokens=8")
    after = lab.change("groups[met(text)].append", "groups[0].append")
    assert (before.checks, after.checks) == ([True], [False])
    assert before.steps != after.steps and all_differ(before, after)


def test_the_tagger_s_rule_mostly_agrees_and_the_last_verb_agrees_less(lab):
    before = lab.open("tagging", "## The stage distribution")
    first = lab.value("agreement.value")
    after = lab.change("instruction):\n        said", "instruction)[::-1]:\n        said")
    assert lab.value("agreement.value") < 85 < first < 100
    assert all_differ(before, after)


@pytest.mark.slow
def test_both_planners_are_the_library_s_until_one_is_changed(lab):
    before = lab.open("planner", "## Table 2")
    after = lab.change("+ 8 * np.eye", "+ 0.5 * np.eye")
    assert (before.checks, after.checks) == ([True, True], [False])
    assert all_differ(before, after)


def test_the_layout_and_tau_are_the_library_s_until_the_threshold_is_changed(lab):
    before = lab.open("translation", without="Moses is slow")
    assert before.checks == [True, True]
    assert lab.value("matched") == {0: 1, 1: 0, 2: 2, 3: 3}
    assert lab.value("[float(kendall_tau(one)) for one in ([1, 1, 3], [3, 2, 1])]") == [2 / 3, -1]
    after = lab.change("threshold=0.5", "threshold=2")
    assert after.checks == [False] and all_differ(before, after)


@pytest.mark.slow
def test_the_length_mismatch_is_the_library_s(lab):
    assert lab.open("plan-lengths").checks == [True]


@pytest.mark.slow
def test_in_jupyterlab_a_link_holds_its_rating_page_and_the_key_is_kept(lab, tmp_path):
    lab.run(f"import pathlib, {cases.__name__} as s; s.KEYS = pathlib.Path({str(tmp_path)!r})")
    html = lab.open("human-evaluation", "## Table 5", ratings="no-such-folder").html
    pages = re.findall(r'download="[\w-]+\.html" href="data:[^,]+,([^"]+)', html)
    ids = [path.name.partition(".")[0] for path in tmp_path.iterdir()]
    assert len(pages) == len(ids) == 4 and "../rate/" not in html
    assert all(any(id_ in unquote(page) for page in pages) for id_ in ids)
    assert "There is no folder no-such-folder" in html


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chapter", "parameters"),
    [
        ("neurologic", {}),
        ("method", {"alpha": 0}),
        ("method", {"alpha": 1, "overrides": "no_repeat=0 max_new_tokens=80"}),
        ("method", {"title": "Leek Soup", "ingredients": ["2 leeks", "1 l stock"]}),
    ],
)
def test_the_cells_agree_at_full_length_and_on_a_reader_s_parameters(lab, chapter, parameters):
    assert lab.open(chapter, **parameters).checks == [True]


def test_the_ratings_folder_starts_at_the_project_s_root(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "chapters")
    assert cases.ratings_folder("ratings/") == cases.ratings_folder("") == RATINGS
    assert cases.ratings_folder(tmp_path) == tmp_path


def test_a_reader_s_example_is_taken_whole_or_refused(tmp_path):
    run = Run.open(runs=tmp_path)
    recipe = example_recipe(run, "Tea", ["water"])
    assert (recipe.title, recipe.ingredients) == ("Tea", ["water"])
    assert run.schema.named(example_plan(run, recipe, "cooking, final")) == ["cooking", "final"]
    for title, ingredients, cause in [("Tea", [], "no ingredients"), ("", ["water"], "a title")]:
        with pytest.raises(RecipeplanError, match=cause):
            example_recipe(run, title, ingredients)
