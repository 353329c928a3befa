import sys
import threading
from functools import partial
from types import ModuleType

import pytest

from recipeplan.store.fingerprints import fingerprint, is_users

CELL = """
import functools
WEIGHT, WORDS = 2, ["salt"]

@functools.cache
def helper(x):
    return x + 1

class Penalty:
    @property
    def size(self):
        return 3

penalty = Penalty()

def make(scale):
    def rule(x, bonus=5):
        return [helper(x) * WEIGHT * scale + bonus + penalty.size for word in WORDS] or rule
    return rule

rule = make(7)
"""


def run_cell(text, name="__main__"):
    module = ModuleType(name)
    exec(text, vars(module))
    return module


def test_a_cell_that_is_run_again_keeps_its_fingerprint():
    assert fingerprint(run_cell(CELL).rule) == fingerprint(run_cell(f"unread = 1{CELL}").rule)


@pytest.mark.parametrize(
    "edit", ["= 2,/= 3,", "salt/oil", "x + 1/x - 1", "return 3/return 4", "=5/=6", "(7)/(8)"]
)
def test_an_edit_to_anything_that_a_function_reads_changes_it(edit):
    edited = run_cell(CELL.replace(*edit.split("/")))
    assert fingerprint(edited.rule) != fingerprint(run_cell(CELL).rule)


def test_so_does_an_edit_to_the_user_s_own_module(monkeypatch):
    found = set()
    for text in ("def f(): return 1", "def f(): return 2"):
        monkeypatch.setitem(sys.modules, "mine", run_cell(text, "mine"))
        found.add(fingerprint(run_cell("import mine\nrule = lambda: mine.f()").rule))
    assert len(found) == 2


def test_a_partial_call_counts_with_its_arguments():
    assert fingerprint(partial(max, 1)) != fingerprint(partial(max, 2))


def test_what_cannot_be_read_is_never_taken_for_unchanged():
    lock = threading.Lock()
    assert fingerprint(lambda: lock) != fingerprint(lambda: lock)


def test_a_user_s_code_is_known_through_its_wrappers():
    cell = run_cell(CELL)
    theirs = [cell.helper, cell.Penalty, cell.penalty, cell.Penalty.size, partial(cell.rule, 1)]
    assert all(map(is_users, theirs))
    assert not any(map(is_users, [fingerprint, pytest.approx, partial(max, 1), threading, 2]))
