"""The chapters in a real kernel on tiny results, changed as they invite."""

import re
import sys
from dataclasses import replace
from typing import NamedTuple

import jupytext
import pytest
from jupyter_client import KernelManager

from recipeplan.experiments import liu, pipeline
from recipeplan.experiments.run import Run
from recipeplan.runtime.files import read_rows, write_rows
from recipeplan.settings import PROFILES, ROOT
from recipeplan.store.jobs import Store
from recipeplan.store.results import Results

PATIENCE = 600  # seconds; only a kernel that hangs takes so long


class Shown(NamedTuple):
    html: str
    printed: str
    error: list[str]


def cell(text, chapter="generation"):
    cells = jupytext.read(ROOT / "chapters" / f"{chapter}.md").cells
    return next(one.source for one in cells if one.cell_type == "code" and text in one.source)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def kernel(folder):
    """Gives a function that runs a cell, and interrupts it when it prints ``interrupt_at``."""
    manager = KernelManager()
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=folder)
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(PATIENCE)

    def run(code, interrupt_at=None, fails=False):
        html, printed, error = [], [], []

        def note(message):
            content = message["content"]
            html.append(content.get("data", {}).get("text/html", ""))
            printed.append(content.get("text", ""))
            error.extend(content.get("traceback", ()))
            if interrupt_at and interrupt_at in printed[-1]:
                manager.interrupt_kernel()

        reply = client.execute_interactive(
            code, output_hook=note, timeout=PATIENCE, stop_on_error=False
        )
        assert reply["content"]["status"] == ("error" if fails else "ok"), "\n".join(error)
        return Shown("".join(html), "".join(printed), error)

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def results(folder, write_layer1):
    """Table 4 and what it rests on, from an invented corpus."""
    write_layer1(data := folder / "layer1.json", 20)
    sizes = {"test_recipes": 2, "sampling_seeds": 1, "max_new_tokens": 8, "deduplicate": False}
    run = Run(replace(PROFILES["smoke"], data=str(data), **sizes), Store(folder / "runs"))
    rows = [name for seeds in liu.tables(run)["table_4"].values() for name in seeds]
    for name in ("recipes", *(f"scores/{row}" for row in rows)):
        run.folder(pipeline.named_jobs(run)[name])
    pipeline.keep_results(run, folder / "results", {})
    return Results(folder / "results")


def parameters(chapter, results, **more):
    given = {"folder": str(results.folder), "data": "layer1.json", "runs": "runs", **more}
    return "\n".join([cell("folder = ", chapter), *(f"{k} = {v!r}" for k, v in given.items())])


@pytest.fixture
def opened(kernel, results):
    """The Generation chapter's Table 4, and its `try_out`."""
    kernel(parameters("generation", results, trial_recipes=2))
    return [kernel(cell(text)) for text in ("Results(folder)", "SHOWN = ", "def try_out")]


def test_no_warning_comes_first(opened):
    assert "Warning" not in "".join(shown.printed for shown in opened)
    assert "Table 4. Fine-tuned GPT-2" in opened[1].html


def test_a_mistake_is_one_line_and_a_bug_keeps_its_traceback(kernel, opened):
    (line,) = kernel("try_out('plan-aware', alpha=2)", fails=True).error
    assert line.startswith("recipeplan: 2 is not a valid value for alpha") and "\n" not in line
    assert len(kernel("1 / 0", fails=True).error) > 1


def test_an_interrupt_is_one_line(kernel, opened):
    waiting = "import time\nprint('waiting', flush=True)\ntime.sleep(600)"
    (line,) = kernel(waiting, interrupt_at="waiting", fails=True).error
    assert line.startswith("Interrupted.") and line.endswith("the work resumes.")


def test_a_rule_is_shown_and_not_run_until_the_reader_asks(kernel, opened):
    shown = kernel(f"trial_recipes, data = 0, 'absent'\n{cell('def planned_verb')}").html
    assert "set trial_recipes" in shown and "<table" not in shown


def test_a_rule_stands_beside_table_4_s_rows(kernel, opened):
    shown = kernel(cell("def planned_verb")).html
    for text in ("Yours: planned_verb", "the first 2 test recipes", "Yours minus Beam", "p = "):
        assert text in shown


def test_editing_a_rule_s_helper_decodes_again(kernel, opened):
    def written(sign):
        code = f"def helper(scores): return {sign} * scores\n"
        code += "print(notebook.try_out(results, rule, 2, data, runs).outputs)"
        return kernel(code).printed.splitlines()[-1]

    kernel("def rule(candidates): return helper(candidates.log_probs)")
    assert written(1) != written(-1)


def test_a_file_has_a_table_and_a_card(kernel, opened, results, folder):
    (folder / "mine").mkdir()
    rows = ({"id": one.id, "instructions": ["Stir my own pot."]} for one in results.recipes())
    write_rows(folder / "mine" / "pot.jsonl", rows)
    systems = str(folder / "mine")
    shown = kernel(f"systems = {systems!r}\n{cell('def try_out')}").html
    assert "Yours: pot" in shown and "Yours minus Plan-aware" in shown
    kernel(parameters("case-studies", results, systems=systems))
    explorer = cell("show_dishes", "case-studies")
    explorer = re.sub(r'for name in \(.*\n.*"rivals"\)\n', "", explorer)  # not in these results
    shown = kernel(f"{cell('Results(folder)', 'case-studies')}\n{explorer}").html
    assert "<b>Yours: pot</b>" in shown and "Stir my own pot." in shown


def test_a_reader_s_dish_is_written_by_every_method(kernel, results):
    kernel(parameters("case-studies", results, title="Mint Tea", ingredients=["mint"]))
    kernel(cell("Results(folder)", "case-studies"))
    kernel(cell("def show(", "case-studies").partition("\n\n\n")[0])
    shown = kernel(cell("if title or", "case-studies")).html
    assert "Table 6. Mint Tea" in shown and shown.count('class="version"') == 4


@pytest.mark.parametrize(
    ("chapter", "role"),
    [("planner", "planner"), ("classifier", "classifier"), ("generation", "generator")],
)
def test_a_chapter_s_lines_train_the_model_of_its_results(kernel, results, folder, chapter, role):
    kernel(f"%reset -f\n{parameters(chapter, results, train_into=role)}")
    kernel("from pathlib import Path\nfrom recipeplan.notebook import Results")
    kernel(f"results = Results(folder)\nschema = results.schema\n{cell('train(', chapter)}")
    ours, theirs = (
        [row["loss"] for row in read_rows(path / "losses.jsonl")]
        for path in (folder / role, results.weights(role))
    )
    assert ours == pytest.approx(theirs, abs=0.01) and ours
