import pytest

from recipeplan.errors import MissingResource
from recipeplan.metrics import scoring


def test_its_index_finds_the_senses():
    assert "shift" in {name for s in scoring.wordnet().synsets("stir") for name in s.lemma_names()}


def test_a_refused_download_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(MissingResource, match=r"WordNet \(pip download"):
        scoring._fetch(tmp_path / "files")
