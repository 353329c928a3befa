import json

import pytest

from recipeplan.cli import main


@pytest.mark.slow
def test_the_corpus_benchmark_measures_each_stage_at_its_sizes(capsys):
    assert main(["bench", "--corpus", "300", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [row["recipes"] for row in rows] == [300, 3, 30, 3, 30]
    assert all(row["seconds"] > 0 and row["peak_megabytes"] > 0 for row in rows)
