"""One recipe from the large model on a CPU: beside llama.cpp, and from a cold start."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch

from recipeplan.benchmark.llama_cpp import time_writing, write_q8_0
from recipeplan.errors import RecipeplanError
from recipeplan.models.downloading import checkpoint_folder
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import cooking_schema
from recipeplan.runtime.devices import INT8, Placement
from recipeplan.runtime.files import cache_folder
from recipeplan.runtime.provenance import hardware
from recipeplan.settings import SMALLER_MODEL, Settings
from recipeplan.writing import shipped
from recipeplan.writing.steering import Steering
from recipeplan.writing.writer import Writer

PROGRAM = "llama-bench"
RECIPE = Procedure.from_text(
    "Garlic Mushroom Pasta",
    ["200 g spaghetti", "250 g mushrooms", "2 cloves garlic", "2 tbsp butter", "salt"],
)
PLAN = ["pre-processing", "cooking", "cooking", "mixing", "mixing", "final"]
_SAMPLE_SECONDS = 0.02


def measure_one_recipe(model: str) -> dict[str, Any]:
    if not (program := shutil.which(PROGRAM)):
        raise RecipeplanError(f"{PROGRAM} is not on the PATH; it comes with llama.cpp")
    placement = Placement.of("cpu", INT8)
    generator = Generator.load(model, placement)
    writer = Writer(generator, Steering(placement=placement).guide(), shipped.lexicon())
    ours = {
        "unguided": _timed(writer, "greedy", []),
        "checked": _timed(writer, "checked", []),
        "checked_with_plan": _timed(writer, "checked", cooking_schema().ids(PLAN)),
    }
    sizes = len(generator.prompt(RECIPE)), int(ours["unguided"]["tokens"]), torch.get_num_threads()
    with TemporaryDirectory(dir=cache_folder()) as scratch:
        weights = Path(scratch, "q8_0.gguf")
        write_q8_0(checkpoint_folder(model), generator.model.config, weights)
        theirs = time_writing(program, weights, *sizes)
    engines = {"llama.cpp": {"tokens": theirs["n_gen"], "seconds": theirs["avg_ns"] / 1e9}, **ours}
    for row in engines.values():
        row["tokens_per_second"] = row["tokens"] / row["seconds"]
        row["ratio"] = row["tokens_per_second"] / engines["llama.cpp"]["tokens_per_second"]
    commands = {
        "default": _cold_start("--model", model),
        "strict_on_smaller": _cold_start("--model", SMALLER_MODEL, "--method", "strict"),
    }
    return {
        "engines": engines,
        "commands": commands,
        "model": model,
        "llama_cpp": f"{theirs['build_commit']}, {theirs['backends']}",
        "device": hardware(torch.device("cpu")),
    }


def _timed(writer: Writer, method: str, plan: list[int]) -> dict[str, float]:
    """The prompt's pass is in the time, and only the tokens of the finished text count."""
    started = time.perf_counter()
    (written,) = writer.write_all([RECIPE], [plan], Settings().decoding(method, no_repeat=0))
    seconds = time.perf_counter() - started
    return {"tokens": len(writer.generator.layout.target(written.instructions)), "seconds": seconds}


def _cold_start(*options: str) -> dict[str, float]:
    recipe = ["--title", RECIPE.title, "--ingredient", *RECIPE.ingredients]
    command = [sys.executable, "-m", "recipeplan", "generate", "--device=cpu", *recipe, *options]
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(_SAMPLE_SECONDS)
    if process.returncode:
        raise RecipeplanError(f"recipeplan generate {' '.join(options)} failed")
    return {"seconds": time.perf_counter() - started, "peak_megabytes": peak / 1e6}
