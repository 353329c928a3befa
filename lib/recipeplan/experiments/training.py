from dataclasses import asdict
from pathlib import Path
from recipeplan.experiments.data import corpus_stage, liu_split
from recipeplan.experiments.run import Run
from recipeplan.store import Stage


def generator_stage(run: Run) -> Stage:
    s = run.settings

    def build(folder: Path) -> None:
        from recipeplan.models.tasks import generator_task
        from recipeplan.training import train

        card = {"trained_on": "Wikibooks Cookbook, by its contributors, CC BY-SA 4.0"}
        train(generator_task(liu_split(run, "train"), card), s.generator, folder, s.seed, s.precision)

    inputs = {**asdict(s.generator), "seed": s.seed, "precision": s.precision}
    return Stage("generator", 1, inputs, build, [corpus_stage(run)])
