"""The corpus stage. It holds corpus text, so it is never part of the recorded run."""

from pathlib import Path

from datasets import Dataset, DatasetDict

from recipeplan.corpora import wikibooks
from recipeplan.corpora.corpus import build_corpus, liu_view
from recipeplan.experiments.run import Run
from recipeplan.files import write_json
from recipeplan.store import SCRATCH, Stage


def corpus_stage(run: Run) -> Stage:
    settings = run.settings

    def build(folder: Path) -> None:
        corpus, counts = build_corpus(wikibooks.read(), folder / SCRATCH, settings.max_recipes)
        corpus.save_to_disk(folder / "splits")
        write_json(folder / "counts.json", counts)

    inputs = {"sha256": wikibooks.SHA256, "max_recipes": settings.max_recipes}
    return Stage("corpus", 1, inputs, build)


def corpus(run: Run) -> DatasetDict:
    return DatasetDict.load_from_disk(run.folder(corpus_stage(run)) / "splits")


def liu_split(run: Run, split: str) -> Dataset:
    return liu_view(corpus(run)[split])
