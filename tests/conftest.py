import json
import random
import shutil

import pytest
from hypothesis import settings

from recipeplan.errors import quiet_libraries
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import cooking_schema

quiet_libraries()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

FOODS = ["flour", "sugar", "butter", "eggs", "milk", "rice", "beans", "leeks"]
FOODS += ["garlic", "thyme", "cream", "honey", "oats", "salt", "oil"]


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture(scope="session")
def schema():
    return cooking_schema()


@pytest.fixture(scope="session")
def short_and_long():
    """A 2- and a 15-ingredient recipe, so that a batch of them needs much padding."""
    return [
        Procedure.from_text("Buttered Rice", ["1 cup rice", "2 tbsp butter"]),
        Procedure.from_text("Pantry Bake", [f"{n} cups {food}" for n, food in enumerate(FOODS, 1)]),
    ]


@pytest.fixture(scope="session")
def toy_recipes(schema):
    """Invented recipes in which the title gives away the plan."""
    from datasets import Dataset

    kinds = {
        "Bowl": {"Serve the {} cold.": "final"},
        "Mix": {f"Stir in the {{}} {n} times.": "mixing" for n in range(6)},
        "Roast": {
            "Chop the {} finely.": "pre-processing",
            "Bake the {} slowly.": "cooking",
            "Serve the {} hot.": "final",
        },
    }
    return Dataset.from_list(
        [
            {
                "id": f"{kind}-{food}",
                "title": kind,
                "ingredients": [food],
                "instructions": [step.format(food) for step in steps],
                "plan": schema.ids(steps.values()),
            }
            for food in FOODS[:4]
            for kind, steps in kinds.items()
        ]
    )


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """Saves a random two-layer model of a hub model's kind, with its real tokenizer."""
    import torch

    from recipeplan.models.loading import load_base

    def make(auto_class, name):
        torch.manual_seed(0)
        folder = tmp_path_factory.mktemp("base")
        for part in load_base(auto_class, name, tiny=True):
            part.save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def any_model(tmp_path_factory):
    """The folder of a random chat model that has never seen a recipe or a separator."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    from recipeplan.settings import SMALLER_MODEL

    torch.manual_seed(0)
    folder, tokenizer = tmp_path_factory.mktemp("any"), AutoTokenizer.from_pretrained(SMALLER_MODEL)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = LlamaConfig(
        vocab_size=len(tokenizer) + 8, num_attention_heads=2, initializer_range=0.5, **sizes
    )
    for part in (LlamaForCausalLM(config), tokenizer):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def make_recipe_folder():
    """Forty invented recipes in the layout of the study's corpus, and one from another site."""

    def make(parent):
        (index := parent / "recipes-main" / "index" / "a").mkdir(parents=True)
        for n in range(41):
            one, other = FOODS[n % len(FOODS)], FOODS[n // 3]
            recipe = {
                "title": f"{one} with {other}, kind {n}x".title(),
                "ingredients": [f"{n + 1} cups {one}", f"2 cups {other}"],
                "directions": [f"Chop the {one} in {n} bits. Boil the {other} for {n} minutes."],
                "source": "allrecipes.com" if n else "example.org",
                "url": f"https://example.org/{n}",
            }
            (index / f"dish-{n}.json").write_text(json.dumps(recipe))
        return parent / "recipes-main"

    return make


@pytest.fixture(scope="session")
def write_layer1(schema):
    """Writes random recipes in the layout of Recipe1M's layer1.json."""
    verbs = sorted(verb for verb in schema.verbs if verb.isalpha())
    partitions = ["train"] * 14 + ["val"] * 3 + ["test"] * 3

    def recipe(number):
        stream = random.Random(number)
        foods = stream.sample(FOODS, 5)
        steps = [f"{stream.choice(verbs)} the {food} for {number} minutes." for food in foods]
        return {
            "ingredients": [{"text": f"2 cups {food}"} for food in foods],
            "partition": partitions[number % len(partitions)],
            "title": " with ".join(foods).title(),
            "id": f"{number:010x}",
            "instructions": [{"text": step.capitalize()} for step in steps],
        }

    return lambda path, count: path.write_text(json.dumps(list(map(recipe, range(count)))))


@pytest.fixture
def recipe_folder(make_recipe_folder, tmp_path):
    return make_recipe_folder(tmp_path)


@pytest.fixture
def page():
    """A tab of the system's Chromium."""
    from playwright.sync_api import sync_playwright

    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page()
