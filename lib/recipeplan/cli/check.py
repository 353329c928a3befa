"""What ``recipeplan check`` runs and prints."""

import json
from argparse import Namespace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recipeplan.errors import RecipeplanError, first_line
from recipeplan.runtime.devices import Placement
from recipeplan.runtime.provenance import hardware


def check(options: Namespace) -> None:
    placement = Placement.of(options.device, options.dtype)
    device, dtype = placement.torch_device(insist=True), placement.torch_dtype()
    if device.index:
        raise RecipeplanError(
            f"training takes the first card; set CUDA_VISIBLE_DEVICES={device.index}"
        )
    from recipeplan.benchmark.check import Machine

    facts = {"device": hardware(device), "dtype": str(dtype).removeprefix("torch.")}
    facts |= {name: metadata.version(name) for name in ("torch", "transformers")}
    if not options.json:
        print("; ".join(f"{name}: {value}" for name, value in facts.items()), flush=True)
    rows: dict[str, dict[str, Any]] = {}
    with TemporaryDirectory() as folder:
        for name, trial in Machine(placement, Path(folder)).trials():
            try:
                passed, note = True, trial()
            except Exception as error:  # whatever went wrong, the other trials still tell something
                passed, note = False, f"{type(error).__name__}: {first_line(error)}"
            rows[name] = {"passed": passed, "note": note}
            if not options.json:
                print(f"{name:<32} {'' if passed else 'FAILED: '}{note}", flush=True)
    if options.json:
        print(json.dumps({**facts, "trials": rows}, ensure_ascii=False))
    if failed := [name for name, row in rows.items() if not row["passed"]]:
        raise RecipeplanError(f"{len(failed)} of {len(rows)} trials failed: {', '.join(failed)}")
    if not options.json:
        print(f"All {len(rows)} trials passed.")
