import pytest

from recipeplan.experiments.run import Run
from recipeplan.store.results import Results, write_results


@pytest.fixture(scope="session")
def jobless(tmp_path_factory):
    """Makes the results of a run that has finished no job."""

    def make(overrides="", profile="study", folder=None):
        run = Run.open(profile, overrides=overrides, runs=tmp_path_factory.mktemp("runs"))
        about = {"profile": profile, "settings": run.settings.flat(), "corpus": {"name": "Ours"}}
        write_results(folder := folder or run.store.root / "results", about, {}, {})
        return Results(folder)

    return make
