import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recipeplan.errors import RecipeplanError
from recipeplan.runtime import files
from recipeplan.runtime.files import as_text, open_bytes

PIECES = ["½ cup", "2–3 eggs", "Sauté", "180°C", "“ok”", "£1", "stir", "a,b", "\n", "crème", "\t"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=30).map(
    lambda some: " ".join(["Add the", *some])
)


def read(content):
    return as_text(io.BytesIO(content), "file").read()


@settings(max_examples=150)
@given(TEXTS, st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]))
def test_text_reads_the_same_in_every_encoding_that_we_promise(text, encoding):
    assert read(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize(
    "text", ["", "½", "1⅓ cups 🌶", "260 g / 2⅛ cups flour", "豆腐を切る。", "Обжарьте лук."]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_short_texts_and_other_scripts(text, encoding):
    assert read(text.encode(encoding)) == text


def test_a_sample_may_end_inside_a_character(monkeypatch):
    monkeypatch.setattr(files, "SAMPLED_BYTES", 16)
    assert read(("stir the pot ½½½" * 3).encode()) == "stir the pot ½½½" * 3


@pytest.mark.parametrize("sampled", [16, 1 << 20])
def test_a_cut_gzip_file_is_named_wherever_it_ends(tmp_path, monkeypatch, sampled):
    monkeypatch.setattr(files, "SAMPLED_BYTES", sampled)
    (path := tmp_path / "steps.gz").write_bytes(gzip.compress(b"Stir the pot.\n" * 5000)[:-9])
    with pytest.raises(RecipeplanError, match=r"steps\.gz: cannot be read"):
        list(as_text(open_bytes(path), path))
