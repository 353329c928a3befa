import os

import pytest
import torch

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.devices import Placement


@pytest.fixture
def machine(monkeypatch):
    def machine(cards=0, apple=False, native_bfloat16=True):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla T4")
        monkeypatch.setattr(
            torch.cuda,
            "is_bf16_supported",
            lambda including_emulation=True: native_bfloat16 or including_emulation,
        )
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return machine


@pytest.mark.parametrize(
    ("facts", "device", "dtype"),
    [
        ({}, "cpu", torch.float32),
        ({"apple": True}, "mps", torch.float32),
        ({"cards": 2}, "cuda", torch.bfloat16),
        ({"cards": 1, "native_bfloat16": False}, "cuda", torch.float32),
    ],
)
def test_the_best_device_and_type_are_found(machine, facts, device, dtype):
    machine(**facts)
    placement = Placement.of("auto", "auto")
    assert (placement.torch_device().type, placement.torch_dtype()) == (device, dtype)


@pytest.mark.parametrize(
    ("device", "dtype", "message"),
    [
        ("gpu", "auto", "unknown device 'gpu'; choose from auto, cpu, cuda, mps"),
        ("cuda:x", "auto", "unknown device"),
        ("cuda:1", "auto", "no device cuda:1 here; torch finds 1 cuda"),
        ("mps", "auto", "no device mps"),
        ("cpu", "int4", "unknown dtype 'int4'"),
        ("cuda", "bf16", "Tesla T4 has no bfloat16"),
    ],
)
def test_what_cannot_be_had_is_named(machine, device, dtype, message):
    machine(cards=1, native_bfloat16=False)
    with pytest.raises(RecipeplanError, match=message):
        Placement.of(device, dtype).torch_dtype()


def test_torch_s_own_objects_are_taken():
    assert Placement.of(torch.device("cpu"), torch.bfloat16) == Placement("cpu", "bfloat16")


def test_a_card_that_torch_cannot_use_stops_a_long_run(machine, tmp_path, monkeypatch, caplog):
    machine()
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA A10G, 550.54.15'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert Placement().torch_device().type == "cpu"  # the card is hidden on purpose
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with pytest.raises(RecipeplanError, match=r"A10G: the driver is 550\.54\.15.*get-started"):
        Placement().torch_device(insist=True)
    assert Placement().torch_device().type == "cpu" and "get-started" in caplog.text
    assert Placement("cpu").torch_device().type == "cpu"
