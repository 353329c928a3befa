"""A whole book for other stages, built by two processes."""

import os
import re
import subprocess
import sys

import pytest

from recipeplan.recipes.schema import open_schema
from recipeplan.settings import ROOT

LAUNCH = "torchrun --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"


@pytest.mark.slow
def test_the_chapters_follow_the_schema(tmp_path):
    command = ["make", "reproduce", "PROFILE=smoke", f"RUNS={tmp_path}/runs", f"BUILD={tmp_path}"]
    command += ["DATA=examples/bicycle.jsonl", "SCHEMA=examples/bicycle.toml"]
    command += [
        f"VENV={sys.prefix}",
        f"--old-file={sys.prefix}/.recipeplan-installed",
        f"LAUNCH={LAUNCH} --local-addr 127.0.0.1",
    ]
    on_cpu = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(command, cwd=ROOT, env=os.environ | on_cpu, check=True)
    for chapter in ("tagging", "method", "generation"):
        page = (tmp_path / "html" / "chapters" / f"{chapter}.html").read_text(encoding="utf-8")
        assert "with schema=bicycle.toml; bicycle.jsonl" in page
        shown = set(re.findall(r'class="stage"[^>]*>([^<]+)', page))
        assert shown and shown <= set(open_schema(str(ROOT / "examples/bicycle.toml")).names)
    page = (tmp_path / "html" / "chapters" / "case-studies.html").read_text(encoding="utf-8")
    assert "one repair" in page
    assert "Oven never used" not in page and "Eggs Barbados" not in page
