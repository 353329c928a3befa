from types import SimpleNamespace

from recipeplan.book import display as captions
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure


def test_many_changes_are_counted_under_a_table_and_named_in_the_banner(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(captions, "say", lambda text, kind: said.append(text))
    monkeypatch.setattr(captions, "corpus", lambda run: SimpleNamespace(num_rows={"train": 5}))
    few, many = (
        Run.open(overrides=changes, runs=tmp_path)
        for changes in ("beams=2", "beams=2 top_k=2 seed=2 candidates=2")
    )
    assert "small with beams=2;" in captions.source(few, "a sample")
    assert "small with 4 settings changed;" in captions.source(many, "a sample")
    captions.banner(many)
    assert "with seed=2, candidates=2, top_k=2, beams=2;" in said[0]


def test_a_quoted_recipe_is_credited_to_the_cookbook_only_if_it_is_from_there(tmp_path):
    recipe = Procedure.from_text("Fish & <Chips>", ["fish"])
    credit = captions.recipe_credit(Run.open(runs=tmp_path), recipe, "one")
    assert 'Cookbook:Fish_%26_%3CChips%3E">Fish &amp; &lt;Chips&gt;</a>' in credit
    assert "CC BY-SA 4.0" in credit
    (tmp_path / "mine.jsonl").touch()
    own = Run.open(data=str(tmp_path / "mine.jsonl"), runs=tmp_path)
    assert "Wikibooks" not in captions.recipe_credit(own, recipe, "one")
