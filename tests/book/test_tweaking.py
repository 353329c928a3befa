"""The Generation chapter in a real kernel, changed as it invites, and the page on own systems."""

import re
import shlex
import sys
from typing import NamedTuple

import jupytext
import pytest
from jupyter_client import KernelManager

from recipeplan.settings import ROOT

GENERATION, OWN_SYSTEM = (ROOT / "chapters" / f"{n}.md" for n in ("generation", "own-system"))
CELLS = [cell.source for cell in jupytext.read(GENERATION).cells if cell.cell_type == "code"]
OWN_RUN = "def try_out"  # in the cell that also shows a user's files
PATIENCE = 600  # seconds; only a kernel that hangs takes so long


class Shown(NamedTuple):
    html: str
    printed: str
    error: list[str]


def cell(text):
    return next(source for source in CELLS if text in source)


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)[1]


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
def opened(kernel, folder):
    """The chapter as far as its `try_out`, which here takes one short recipe."""
    kernel(f"{CELLS[0]}\nruns, trial_recipes = {str(folder / 'runs')!r}, 1")
    return [kernel(cell(name)) for name in ("Run.open", OWN_RUN)]


def test_no_warning_comes_first(opened):
    assert "Warning" not in "".join(shown.printed for shown in opened)
    assert "Table 4. Fine-tuned GPT-2" in opened[0].html and "2 of 2 stored" in opened[1].html


def test_a_mistake_is_one_line_and_a_bug_keeps_its_traceback(kernel, opened):
    (line,) = kernel("try_out('plan-aware', alpha=2)", fails=True).error
    assert line.startswith("recipeplan: 2 is not a valid value for alpha") and "\n" not in line
    assert len(kernel("1 / 0", fails=True).error) > 1


def test_an_interrupt_is_one_line(kernel, opened):
    waiting = "import time\nprint('waiting', flush=True)\ntime.sleep(600)"
    (line,) = kernel(waiting, interrupt_at="waiting", fails=True).error
    assert line.startswith("Interrupted.") and line.endswith("the work resumes.")


def test_another_alpha_shows_a_bar_and_a_labelled_sample(kernel, opened):
    shown = kernel(f"alpha = 0.1\n{cell('alpha=alpha')}")
    assert re.search(r"plan-aware: +0%\|.*0/1", shown.printed)
    for text in ("Yours: plan-aware, alpha=0.1", "the first 1 test recipes", "Yours, minus Beam"):
        assert text in shown.html


@pytest.mark.slow
def test_an_interrupted_rule_resumes_and_an_edited_one_starts_anew(kernel, opened, folder):
    code = """
import os, time
def waiting(candidates):  # it ends the first recipe soon, and then waits
    if len(candidates.tokens) == 1 and os.path.exists("wait"):
        print("waiting", flush=True)
        time.sleep(600)
    return candidates.log_probs

system = own.own_decoder(run.changed(max_new_tokens=50), waiting, 2)[1]
print(len(decoded.outputs(run, system)), "recipes")
"""
    (folder / "wait").touch()
    kernel(code, interrupt_at="waiting", fails=True)
    (folder / "wait").unlink()
    resumed = kernel(code).printed
    assert "0/1 " in resumed and "2 recipes" in resumed
    assert kernel(code).printed == "2 recipes\n"
    (folder / "wait").touch()
    edited = code.replace("== 1", "== 2")
    assert "0/2 " in kernel(edited, interrupt_at="waiting", fails=True).printed


def test_the_page_on_own_systems_leads_to_a_row_its_tests_and_a_card(kernel, opened, folder):
    command = shlex.split(block(OWN_SYSTEM, "bash"))
    assert command[:2] == ["recipeplan", "export"]
    kernel("from pathlib import Path\nfrom recipeplan.experiments.own_systems import export_run")
    kernel(f"export_run(run, Path({command[2]!r}))")
    script = block(OWN_SYSTEM, "python").replace("[:20]", "[:2]")
    script = script.replace("rule=", "max_new_tokens=12, rule=")
    kernel(f"exec({script!r}, {{}})\nsystems = {str(folder / 'mine')!r}")
    name, shown = "Yours: new-verbs", kernel(cell(OWN_RUN)).html
    assert f'<th scope="row">{name}</th>' in shown and "the first 2 test recipes" in shown
    assert "p = " in shown
    card = """
(mine,) = own.own_systems(run, systems).values()
print([version.truncated for version in cases.sample_versions(run, mine)])
"""
    assert "[True, True]" in kernel(card).printed
