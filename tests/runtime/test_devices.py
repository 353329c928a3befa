import os
import subprocess
from datetime import date

import pytest
import torch

from recipeplan.errors import RecipeplanError
from recipeplan.runtime import devices
from recipeplan.runtime.devices import Placement


@pytest.fixture
def machine(monkeypatch):
    def machine(cards=0, apple=False, native_bfloat16=True, has_kernels=True):
        def ones(size, device):
            if not has_kernels:
                raise RuntimeError("CUDA error: no kernel image is available\nfor this device")
            return torch.zeros(size)

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda *_: "Tesla T4")
        monkeypatch.setattr(
            torch.cuda,
            "is_bf16_supported",
            lambda including_emulation=True: native_bfloat16 or including_emulation,
        )
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    devices._start_card.cache_clear()
    yield machine
    devices._start_card.cache_clear()


@pytest.mark.parametrize(
    ("facts", "device", "dtype", "in_training"),
    [
        ({}, "cpu", "float32", "float32"),
        ({"apple": True}, "mps", "bfloat16", "bfloat16"),
        ({"cards": 2}, "cuda", "bfloat16", "bfloat16"),
        ({"cards": 1, "native_bfloat16": False}, "cuda", "float32", "float16"),
    ],
)
def test_the_best_device_and_type_are_found(machine, facts, device, dtype, in_training):
    machine(**facts)
    placement = Placement.of("auto", "auto")
    assert placement.torch_device().type == device
    assert (placement.torch_dtype(), placement.dtype_name()) == (getattr(torch, dtype), dtype)
    assert Placement().mixed_precision().dtype_name() == in_training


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


def test_a_card_that_torch_has_no_kernels_for_is_not_used(machine):
    machine(cards=1, has_kernels=False)
    with pytest.raises(RecipeplanError, match=r"Tesla T4: CUDA error: no kernel.*get-started"):
        Placement().torch_device(insist=True)
    assert Placement().torch_device().type == "cpu"


def test_float32_is_not_tf32_in_cudnn(machine):
    machine(cards=1)
    torch.backends.cudnn.allow_tf32 = True
    Placement().torch_device()
    assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.rnn.fp32_precision != "tf32"


def test_the_record_has_the_date_and_marks_a_changed_library(tmp_path, monkeypatch):
    (package := tmp_path / "lib").mkdir()
    (package / "code.py").touch()
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@b.c commit -qm first"):
        subprocess.run(["git", "-C", tmp_path, *command.split()], check=True)
    monkeypatch.setattr(devices, "ROOT", tmp_path)
    monkeypatch.setattr(devices, "PACKAGE", package)
    (tmp_path / "notes.md").touch()
    clean = devices.provenance()
    assert len(clean["commit"]) == 12 and date.fromisoformat(clean["date"]) <= date.today()
    (package / "code.py").write_text("changed = True")
    assert devices.provenance()["commit"] == f"{clean['commit']}-dirty"
