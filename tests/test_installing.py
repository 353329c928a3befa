"""The command line, installed outside the checkout and without the book's dependencies."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import recipeplan
from recipeplan.settings import PACKAGE, ROOT, STUDY
from recipeplan.store.results import PLAN_AWARE, Results

TEA = {"title": "Tea", "ingredients": ["1 tea bag"], "instructions": ["Boil the water.", "Serve."]}


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def needed(name, extra="", found=None):
    """The installed distributions that one declares, and those that they declare."""
    found = {} if found is None else found
    for need in map(Requirement, metadata.requires(name) or ()):
        if not need.marker or need.marker.evaluate({"extra": extra}):
            for more in {"", *need.extras}:
                if (need.name, more) not in found:
                    found[need.name, more] = metadata.distribution(need.name)
                    needed(need.name, more, found)
    return found.values()


def check_commands(environment, folder):
    def command(*arguments, text=""):
        plain = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        options = {"cwd": folder, "env": plain, "input": text, "text": True}
        return subprocess.check_output([environment / "bin/recipeplan", *arguments], **options)

    assert not list(environment.glob("lib/*/site-packages/jupyter*"))
    (folder / "tea.json").write_text(json.dumps(TEA))
    assert json.loads(command("convert", "tea.json")) == TEA
    assert command("tag", text="Grill steak.") == "cooking\n"
    short = ["--model", "small", "--method", "plan-aware", "--max-new-tokens", "6", "--json"]
    (folder / "out.json").write_text(command("generate", "--input", "tea.json", *short))
    here = recipeplan.generate("Tea", TEA["ingredients"], model=STUDY, max_new_tokens=6)
    there = json.loads((folder / "out.json").read_text())
    assert (there["plan"], there["instructions"]) == (here.plan, here.instructions)
    command("generate", "--input", "tea.json", "--model=bart", "--max-new-tokens=2")
    files = ["--references", "tea.json", "--predictions", "out.json"]
    assert set(json.loads(command("score", *files, "--json"))) > {"bleu", "meteor", "bertscore"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = (folder := tmp_path_factory.mktemp("wheel")) / "source"
    shutil.copytree(
        PACKAGE, source / "lib/recipeplan", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copytree(STUDY, source / "results/study")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_library_and_what_the_commands_read_of_the_study(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    library = (p for p in PACKAGE.rglob("*.*") if "__pycache__" not in p.parts)
    assert [p for p in library if not (tmp_path / p.relative_to(PACKAGE.parent)).exists()] == []
    study = Results(tmp_path / "recipeplan/study")
    assert all(map(study.weights, ["generator", "planner", "classifier", "adapter", "bart"]))
    assert all(study.json(f"translations/bart_p{n}", "model.json") for n in (1, 2))
    assert study.json("ingredients") and study.rows("plans/test") and study.recipes()
    assert study.outputs(PLAN_AWARE) and (study.folder / "NOTICE.md").is_file()
    assert not (study.folder / "scores").exists()


@pytest.mark.slow
def test_the_wheel_works_with_only_the_dependencies_that_it_declares(wheel, tmp_path):
    """Those are linked in from this environment, since installing torch again takes minutes."""
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    pip("--python", environment / "bin/python", "install", "--no-deps", wheel)

    (packages,) = environment.glob("lib/*/site-packages")
    tops = {file.parts[0] for one in needed("recipeplan") for file in one.files or ()}
    for top in tops - {"..", "__pycache__"}:
        (packages / top).symlink_to(Path(sysconfig.get_path("purelib"), top))
    check_commands(environment, tmp_path)


@pytest.mark.slow
def test_a_git_url_installs_into_a_clean_environment(tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    pins = ["--constraint", ROOT / "constraints.txt"]
    pip("--python", environment / "bin/python", "install", *pins, f"git+{ROOT.as_uri()}")
    check_commands(environment, tmp_path)


def test_help_loads_no_heavy_library():
    code = "import sys, recipeplan.cli; recipeplan.cli.parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "torch", "spacy", "datasets", "scipy", "pyarrow"}.isdisjoint(loaded)
