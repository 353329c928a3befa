"""Two CPU processes on loopback, against one."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from recipeplan.recipes import Procedure
from recipeplan.runtime.files import append_rows, read_rows
from recipeplan.store.jobs import fill_rows

LOOPBACK = (
    "--nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"
)


@pytest.fixture(scope="module")
def stores(tmp_path_factory, tiny_base, write_layer1):
    folder, base = (
        tmp_path_factory.mktemp("distributed"),
        tiny_base(AutoModelForCausalLM, "openai-community/gpt2"),
    )
    write_layer1(folder / "layer1.json", 23)  # 17 to train on: the last batch has 2, and 5 is odd
    program = [Path(__file__).with_name("distributed_program.py"), folder / "layer1.json"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
        for name, launcher in [("one", ""), ("two", f"-m torch.distributed.run {LOOPBACK}")]:
            subprocess.run(
                [sys.executable, *launcher.split(), *program, folder / name, base], check=True
            )
    return folder / "one", folder / "two"


@pytest.mark.parametrize(("work", "count"), [("trained", 17), ("decoded", 3)])
def test_each_example_goes_to_exactly_one_process(stores, work, count):
    one, two = ([row for row in read_rows(store / "given") if work in row] for store in stores)
    assert len(one) == count
    assert sorted(row[work] for row in two) == sorted(row[work] for row in one)
    assert {row["rank"] for row in two} == {0, 1}


def test_the_weights_and_the_text_are_those_of_one_process(stores):
    weights = (load_file(next(store.glob("generator/*/*.safetensors"))) for store in stores)
    torch.testing.assert_close(*weights, atol=2e-3, rtol=0)
    one, two = (read_rows(next(store.glob("outputs/*/outputs.jsonl"))) for store in stores)
    assert one == two


def test_one_process_goes_on_from_what_several_left(tmp_path):
    recipes = [Procedure.from_text("", [], id=name) for name in "abc"]
    (tmp_path / "scratch").mkdir()
    append_rows(tmp_path / "scratch" / "rows.5", [{"id": "b", "by": "rank 5"}])
    fill_rows(tmp_path / "rows", recipes, lambda left: ([{"id": r.id}] for r in reversed(left)))
    assert read_rows(tmp_path / "rows") == [{"id": "a"}, {"id": "b", "by": "rank 5"}, {"id": "c"}]
