"""The results folder of release 17e9564, in format 1, as git holds it."""

import subprocess

import pytest

from recipeplan.experiments import claims
from recipeplan.metrics.scoring import METRICS
from recipeplan.settings import ROOT
from recipeplan.store.results import Entry, Results


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, command = tmp_path_factory.mktemp("release"), "git archive 17e9564:results/study"
    archive = subprocess.run(command.split(), cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this clone has no history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Results(folder)


def test_every_job_and_label_opens_with_the_figures_that_it_had(results):
    assert all(map(results.files, results.about["jobs"]))
    assert len(results.label_files("*.json*")) == 6
    plan_match, *_ = claims.liu_on_table_4(results)
    assert round(plan_match.comparisons[1].difference.value, 1) == 41.4
    assert claims.usable_shares(results).keys() == {*claims.TABLE_4_MODELS}
    lstm = [results.eight_metrics(Entry("lstm", "P1"))]
    assert 0.4 < METRICS["bits_per_character"].total(lstm).value < 0.7
    assert results.translators("P2") == []


def test_none_of_its_briefly_trained_translators_had_flattened(results):
    assert not any(claims.has_flattened(results, Entry(m, "P1")) for m in claims.TABLE_4_MODELS)
