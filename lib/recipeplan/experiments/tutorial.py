"""The tutorial's run: a few invented procedures under a schema of their own."""

from dataclasses import replace
from pathlib import Path

from recipeplan.corpora.reading import existing_file
from recipeplan.experiments.run import Run
from recipeplan.locations import ROOT
from recipeplan.settings import PROFILES, Training
from recipeplan.stages import open_schema

# Every weight of the two-layer BERT, which trains in seconds.
_CLASSIFIER = Training(PROFILES["small"].fast_guide.base, 12, 16, 5e-4, 10)


def tutorial_run(run: Run, data: str, schema: str) -> Run:
    """It keeps the run's store and language model. Paths may start at the checkout."""
    data, schema = (str(existing_file(ROOT / Path(name).expanduser())) for name in (data, schema))
    profile, given = PROFILES[run.settings.profile], run.settings
    settings = replace(
        profile,
        data=data,
        schema=schema,
        checkpoints=False,
        classifier=given.classifier if given.classifier.tiny else _CLASSIFIER,
        language_model=given.language_model,
    )
    return Run(settings, run.store, open_schema(schema))
