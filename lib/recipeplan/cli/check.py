"""What ``recipeplan check`` runs and prints."""

import json
from argparse import Namespace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recipeplan.errors import RecipeplanError, first_line
from recipeplan.runtime.devices import Placement, release_memory
from recipeplan.runtime.provenance import hardware


def check(options: Namespace) -> None:
    placement = Placement.of(options.device, options.dtype)
    device, dtype = placement.torch_device(insist=True), placement.torch_dtype()
    if device.index:
        raise RecipeplanError(
            f"training takes the first card; set CUDA_VISIBLE_DEVICES={device.index}"
        )
    from recipeplan.benchmark.check import Machine
    from recipeplan.benchmark.memory import PeakMemory

    size = options.size or ("small" if device.type == "cpu" else "paper")
    facts = {"device": hardware(device), "dtype": str(dtype).removeprefix("torch."), "size": size}
    facts |= {name: metadata.version(name) for name in ("torch", "transformers")}
    if not options.json:
        print("; ".join(f"{name}: {value}" for name, value in facts.items()))
        print(f"{'trial':<30} {'tokens/s':>9} {'peak MB':>8}", flush=True)
    rows: dict[str, dict[str, Any]] = {}
    with TemporaryDirectory() as folder:
        for name, trial in Machine(placement, Path(folder), size == "small").trials():
            try:
                with PeakMemory(device) as peak:
                    outcome = trial()
                rows[name] = {
                    "passed": True,
                    **outcome._asdict(),
                    "peak_megabytes": peak.bytes / 1e6,
                }
                line = "{tokens_per_second:9.0f} {peak_megabytes:8.0f}  {note}"
            except Exception as error:  # whatever went wrong, the other trials still tell something
                rows[name] = {
                    "passed": False,
                    "note": f"{type(error).__name__}: {first_line(error)}",
                }
                line = "FAILED: {note}"
            release_memory()
            if not options.json:
                print(f"{name:<30} {line.format(**rows[name])}", flush=True)
    if options.json:
        print(json.dumps({**facts, "trials": rows}, ensure_ascii=False))
    if failed := [name for name, row in rows.items() if not row["passed"]]:
        raise RecipeplanError(f"{len(failed)} of {len(rows)} trials failed: {', '.join(failed)}")
    if not options.json:
        print(f"All {len(rows)} trials passed.")
