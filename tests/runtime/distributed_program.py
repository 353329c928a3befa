"""Trains and decodes a little, alone or under torchrun, and logs what each process was given."""

import sys
from dataclasses import replace
from pathlib import Path

from recipeplan.runtime import parallel
from recipeplan.runtime.files import append_rows


def main(data, runs):
    from recipeplan.experiments import liu, outputs
    from recipeplan.experiments.run import Run
    from recipeplan.training import loop, tasks

    log, make_task, fill_rows = Path(runs, "given"), tasks.generator_task, outputs.fill_rows

    def logged_task(*arguments):
        task = make_task(*arguments)

        def collate(tokenizer, rows):
            append_rows(log, ({"rank": parallel.rank(), "trained": r["input_ids"]} for r in rows))
            return task.collate(tokenizer, rows)

        return replace(task, collate=collate)

    def logged_fill(path, recipes, make, *more):
        def logged_make(left):
            append_rows(log, ({"rank": parallel.rank(), "decoded": one.id} for one in left))
            return make(left)

        fill_rows(path, recipes, logged_make, *more)

    tasks.generator_task, outputs.fill_rows = logged_task, logged_fill
    loop.CHECKPOINT_SECONDS = 0
    overrides = "device=cpu generator.batch_size=5 generator.lora_rank=2 generator.tiny=false"
    run = Run.open(
        "smoke", data, f"{overrides} deduplicate=false generator.base={sys.argv[3]}", runs
    )
    with parallel.joined(on_cuda=False):
        run.store.obtain_together(outputs.outputs_job(run, liu.table_4(run)["Top-k"][0]))


if __name__ == "__main__":
    main(*sys.argv[1:3])
