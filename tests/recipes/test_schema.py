import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.experiments.claims import REPORTED
from recipeplan.recipes.schema import COOKING, load_schema


def edited(tmp_path, old, new):
    path = tmp_path / "schema.toml"
    path.write_text(COOKING.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    return load_schema(path)


def test_labels_are_in_the_order_of_the_published_checkpoints(schema):
    order = "general pre-processing mixing transferring cooking post-processing final"
    assert " ".join(schema.names) == order


def test_every_verb_of_table_1_is_where_the_paper_puts_it(schema):
    reported = {verb: stage for stage, verbs in REPORTED["table_1"].items() for verb in verbs}
    assert {verb: schema.verbs[verb] for verb in reported} == reported


def test_a_verb_in_two_stages_is_refused(tmp_path):
    with pytest.raises(RecipeplanError, match="'bake' is in both cooking and final"):
        edited(tmp_path, '"enjoy"', '"bake"')


def test_the_checksum_follows_verbs_and_not_colours(tmp_path, schema):
    assert edited(tmp_path, "#999999", "#000000").checksum == schema.checksum
    assert edited(tmp_path, '"enjoy"', '"relish"').checksum != schema.checksum


def test_only_the_domain_s_passive_changes_labels(tmp_path, schema):
    assert edited(tmp_path, "repeats = false", "max_steps = 9").checksum == schema.checksum
    assert edited(tmp_path, "repeats = false", "passive = true").checksum != schema.checksum


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "schema format 3"),
        ("format = 2", "format = ", r"valid TOML.*line 6"),
        ("repeats = false", "max_steps = 0", "domain max_steps.*greater than 0"),
        ("repeats = false", "max_steps = true", "domain max_steps.*valid integer"),
        ("repeats = false", 'units = "ml"', "domain units"),
        ("repeats = false", "pasive = true", "domain pasive.*not permitted"),
        ("steps = 'ice'", "steps = '(ice'", "title_needs 1 steps.*not a regular expression"),
        ('fallback = "general"', 'fallback = "other"', "a fallback that names one"),
        ('name = "final"', 'name = " Mixing"', "stage 7 needs a name of its own"),
        ("colour =", "color =", "stages 1 color.*not permitted"),
        ("#999999", "red;}", "stages 1 colour.*should match"),
        ("verbs = []", 'verbs = "be"', "stages 1 verbs.*valid list"),
        ('"devour"', '"(a|"', r"stages 7 verbs \d+ \('\(a\|'\)"),
    ],
)
def test_a_faulty_schema_is_refused_by_file_and_cause(tmp_path, old, new, message):
    with pytest.raises(RecipeplanError, match=f"schema.toml: .*{message}"):
        edited(tmp_path, old, new)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_schema_needs_only_names_and_verbs(tmp_path, encoding):
    text = 'fallback = "Rest"\r\n[[stages]]\nname = "rest"\n[[stages]]\nname = "Go "\n'
    (tmp_path / "s").write_text(text + 'verbs = ["Sauté", "use"]', encoding)
    schema = load_schema(tmp_path / "s")
    assert (schema.names, schema.verbs) == (("rest", "go"), {"saute": "go", "use": "go"})
    assert len(set(schema.colours.values())) == 2
    assert "let" in schema.light_verbs and "use" not in schema.light_verbs


@pytest.mark.parametrize("version", [1, 2])
def test_keys_that_earlier_releases_read_are_passed_over(tmp_path, schema, version):
    old = 'adding = ["add"]\nclosing = []\nat_hand = ["water"]\nimplied = { iced = "ice" }\n'
    text = COOKING.read_text(encoding="utf-8").replace("repeats =", f"{old}repeats =")
    (path := tmp_path / "old.toml").write_text(text.replace("format = 2", f"format = {version}"))
    found = load_schema(path)
    assert (found.domain, found.checksum) == (schema.domain, schema.checksum)
