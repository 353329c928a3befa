from recipeplan.experiments.run import Run
from recipeplan.report import captions


def test_many_changes_are_counted_under_a_table_and_named_in_the_banner(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(captions, "say", lambda text, kind: said.append(text))
    monkeypatch.setattr(captions, "corpus", lambda run: {"train": [None] * 5})
    few, many = (
        Run.open(overrides=changes, runs=tmp_path)
        for changes in ("beams=2", "beams=2 top_k=2 seed=2 candidates=2")
    )
    assert "small with beams=2;" in captions.source(few, "a sample")
    assert "small with 4 settings changed;" in captions.source(many, "a sample")
    captions.banner(many)
    assert "with seed=2, candidates=2, top_k=2, beams=2;" in said[0]
