import json

import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.settings import PROFILES, ROOT, load_settings, stored_settings


def test_overrides_take_the_type_of_their_setting():
    settings = load_settings(overrides="alpha=0.3 beams=2 planner.epochs=0.5 alphas=0,1")
    assert (settings.alpha, settings.beams, settings.alphas) == (0.3, 2, (0.0, 1.0))
    assert settings.planner.epochs == 0.5
    assert settings.generator == load_settings().generator


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("alhpa=0.3", "unknown setting 'alhpa'; did you mean 'alpha'"),
        ("alpha=2", "value for alpha: it should be less than or equal to 1"),
        ("alpha=nan", "not a valid value for alpha"),
        ("alpha", "looks like name=value"),
        ("beams=many", "'many' is not a valid value for beams"),
        ("beams=0", "for beams: it should be greater than 0"),
        ("planner=2", "planner is a group"),
        ("planner.epoch=2", "did you mean 'epochs'"),
        ("translators=bart,rnn", "for translators: it should be 'lstm'"),
        ("cnn.convolutions=4x16", "convolutions look like"),
        ("precision=fp8", "for precision: it should be 'fp32' or 'bf16'"),
    ],
)
def test_a_bad_override_is_named(overrides, message):
    with pytest.raises(RecipeplanError, match=message):
        load_settings(overrides=overrides)


@pytest.mark.parametrize("profile", PROFILES)
def test_settings_come_back_from_json(profile):
    settings = PROFILES[profile].changed({"alphas": "0.1", "lstm.width": 8})
    assert stored_settings(profile, json.loads(json.dumps(settings.flat()))) == settings


def test_the_paper_profile_says_which_file_it_needs_and_where_to_ask():
    with pytest.raises(RecipeplanError, match=r"layer1\.json.*im2recipe"):
        load_settings("paper")


def test_the_manual_states_the_formats_and_the_limits_that_the_code_has():
    from recipeplan.corpora import formats, lines
    from recipeplan.models import generator, loading, planner
    from recipeplan.ratings import study
    from recipeplan.recipes import schema
    from recipeplan.store import jobs, results
    from recipeplan.translation import layout

    page = (ROOT / "chapters" / "formats.md").read_text(encoding="utf-8")
    for stated in [
        f"job's `manifest.json` | {jobs.FORMAT} |",
        f"results folder's `manifest.json` | {results.FORMAT} |",
        f"`recipeplan.json` | {loading.FORMAT} |",
        f"A schema | {schema.FORMAT} |",
        f"`ratings/STUDY.json` | {study.FORMAT} |",
        f"{lines.MAX_RECIPE_CHARACTERS:,} characters, nested {lines.MAX_DEPTH} deep",
        f"| {formats.MAX_DOCUMENT_CHARACTERS >> 20} MB.",
        f"leave {generator.MIN_ROOM} tokens",
        f"reads its first {planner.MAX_SOURCE_TOKENS}.",
        f"{layout.MAX_SOURCE_TOKENS} tokens of source, and {layout.MAX_TARGET_TOKENS} of",
    ]:
        assert stated in page
