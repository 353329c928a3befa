import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.report.labels import PRINTED
from recipeplan.stages import COOKING, load_schema


def edited(tmp_path, old, new):
    path = tmp_path / "schema.toml"
    path.write_text(COOKING.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    return load_schema(path)


def test_labels_are_in_the_order_of_the_published_checkpoints(schema):
    order = "general pre-processing mixing transferring cooking post-processing final"
    assert " ".join(schema.names) == order


def test_every_verb_of_table_1_is_where_the_paper_puts_it(schema):
    printed = {verb: stage for stage, verbs in PRINTED["table_1"].items() for verb in verbs}
    assert {verb: schema.verbs[verb] for verb in printed} == printed


def test_a_verb_in_two_stages_is_refused(tmp_path):
    with pytest.raises(RecipeplanError, match="'bake' is in both cooking and final"):
        edited(tmp_path, '"enjoy"', '"bake"')


def test_the_checksum_follows_verbs_and_not_colours(tmp_path, schema):
    assert edited(tmp_path, "#999999", "#000000").checksum == schema.checksum
    assert edited(tmp_path, '"enjoy"', '"relish"').checksum != schema.checksum
