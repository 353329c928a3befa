"""A user's program, written for release 7d7e6bc. It must keep working, so never edit it."""

import json
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import recipeplan
from recipeplan.cli import main

SOUP = {
    "id": "soup",
    "title": "Leek Soup",
    "ingredients": ["2 leeks", "1 l stock"],
    "instructions": ["Chop the leeks finely.", "Simmer them in the stock."],
}


def command(*arguments):
    with redirect_stdout(StringIO()) as out:
        assert main(list(map(str, arguments))) == 0
    return out.getvalue()


def run(folder):
    """What the program sees: values that are right or wrong, and the shapes of the others."""
    path = folder / "soup.jsonl"
    path.write_text(json.dumps(SOUP))
    (soup,) = recipeplan.read_recipes(path, columns={}, skip_bad=False)
    short = {"model": "small", "method": "greedy", "max_new_tokens": 8}
    one = recipeplan.generate(soup.title, soup.ingredients, plan=["final"], seed=0, **short)
    (guided,) = recipeplan.generate_all(
        [soup],
        plans=[["cooking"]],
        alpha=0.9,
        avoid=["salt"],
        scorer=lambda steps, stages: [0.9 if "heat" in step else 0.01 for step in steps],
        batch_size=2,
        **(short | {"method": "plan-aware"}),
    )
    metrics = ["bleu", "rouge_l", "plan_match", "coverage", "rouge_1_released"]
    scores = recipeplan.score([soup], [["Chop the leeks.", "Serve."]], metrics=metrics)
    flags = ["--model=small", "--method=beam", "--max-new-tokens=8", "--plan=final", "--json"]
    files = ["--references", path, "--predictions", path, "--metrics", "bleu"]
    stored = command("runs", Path(__file__).with_name("runs"), "--json").splitlines()
    return {
        "tags": recipeplan.tag(soup.instructions),
        "requirement": vars(recipeplan.Requirement.parse("2 tbsp rum (optional)")),
        "generated": [vars(one), vars(guided)],
        "scores": {name: [round(s.value, 3), s.recipes] for name, s in scores.items()},
        "generate": json.loads(command("generate", "--input", path, *flags)),
        "convert": json.loads(command("convert", path))["instructions"],
        "score": json.loads(command("score", *files, "--json", "--details"))["bleu"],
        "runs": [[row["stage"], row["key"], row["state"]] for row in map(json.loads, stored)],
    }


if __name__ == "__main__":
    print(json.dumps(run(Path(sys.argv[1])), indent=1))
