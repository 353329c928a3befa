from recipeplan.book import cards, display
from recipeplan.experiments.run import Run
from recipeplan.recipes import Procedure


def test_a_few_changes_are_named_under_a_table_and_many_are_counted(tmp_path):
    few, many = (
        Run.open(overrides=changes, runs=tmp_path)
        for changes in ("beams=2", "beams=2 top_k=2 seed=2 candidates=2")
    )
    assert "small with beams=2;" in display.source(few, "a sample")
    assert "small with 4 settings changed;" in display.source(many, "a sample")


def test_a_quoted_recipe_is_credited_to_the_cookbook_only_if_it_is_from_there(tmp_path):
    recipe = Procedure.from_text("Fish & <Chips>", ["fish"])
    credit = cards.recipe_credit(Run.open(runs=tmp_path), recipe, "one")
    assert 'Cookbook:Fish_%26_%3CChips%3E">Fish &amp; &lt;Chips&gt;</a>' in credit
    assert "CC BY-SA 4.0" in credit
    (tmp_path / "mine.jsonl").touch()
    own = Run.open(data=str(tmp_path / "mine.jsonl"), runs=tmp_path)
    assert "Wikibooks" not in cards.recipe_credit(own, recipe, "one")
