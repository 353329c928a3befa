from types import SimpleNamespace

import datasets
import huggingface_hub

from recipeplan.corpora import reading
from recipeplan.corpora.reading import read_records


def test_a_revision_is_resolved_once_and_is_the_one_that_loads(tmp_path, monkeypatch):
    live, asked = iter(["abc1", "abc2"]), []

    def load(name, revision, streaming):
        asked.append((name, revision))
        return {"train": [{"title": "Tea", "ingredients": ["tea"], "steps": ["Brew it."]}]}

    monkeypatch.setattr(huggingface_hub, "dataset_info", lambda _: SimpleNamespace(sha=next(live)))
    monkeypatch.setattr(datasets, "load_dataset", load)
    names = {reading.pinned(name, tmp_path) for name in ("a/b", "a/b", "a/b@abc1")}
    assert names == {"a/b@abc1"}
    assert [row["title"] for row in read_records("a/b@abc1")] == ["Tea"]
    assert asked == [("a/b", "abc1")]
