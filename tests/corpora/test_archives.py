"""Folders and archives of recipe files, and the study's pinned one. The recipes are invented."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from recipeplan.corpora import allrecipes
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError


def packed(folder, kind="gztar"):
    return folder.parent / shutil.make_archive(folder, kind, folder.parent, folder.name)


@pytest.mark.parametrize("kind", ["folder", "gztar", "xztar", "zip"])
def test_a_folder_or_an_archive_is_a_corpus(recipe_folder, kind):
    (recipe_folder / "._resource-fork.json").write_bytes(b"\0\5")
    rows = list(read_records(recipe_folder if kind == "folder" else packed(recipe_folder, kind)))
    assert len(rows) == 41
    assert all(row["instructions"] and ".json, line 1" in row["place"] for row in rows)


def test_a_broken_file_among_them_is_named_or_skipped(recipe_folder):
    (recipe_folder / "index" / "broken.json").write_text('{"title": ')
    with pytest.raises(RecipeplanError, match=r"index/broken\.json, line 1: not valid JSON"):
        list(read_records(recipe_folder))
    assert len(list(read_records(recipe_folder, skip_bad=True))) == 41


def test_the_pin_is_on_the_recipes_and_not_on_their_packing(recipe_folder):
    count, pin = allrecipes.content_digest(recipe_folder)
    (recipe_folder / "index" / "a.md").write_text("An index that the pin leaves out.")
    for source in (packed(recipe_folder), packed(recipe_folder, "zip")):
        allrecipes.check(source, pin)
        assert list(allrecipes.read(source)) == list(allrecipes.read(recipe_folder))
    assert (count, len(list(allrecipes.read(recipe_folder)))) == (41, 40)  # one is from elsewhere


def test_another_archive_and_a_damaged_one_are_refused_with_the_cause(recipe_folder):
    _, pin = allrecipes.content_digest(recipe_folder)
    archive = packed(recipe_folder)
    archive.write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(RecipeplanError, match=r"recipes-main\.tar\.gz is damaged"):
        allrecipes.check(archive, pin)
    changed = next(recipe_folder.rglob("*.json"))
    changed.write_text(json.dumps(json.loads(changed.read_text()) | {"title": "Another"}))
    with pytest.raises(RecipeplanError, match=r"not the study's corpus.* 41 recipe files"):
        allrecipes.check(packed(recipe_folder), pin)


def test_the_corpus_s_own_index_folder_is_the_corpus(recipe_folder):
    allrecipes.check(recipe_folder / "index", allrecipes.content_digest(recipe_folder)[1])
    assert list(allrecipes.read(recipe_folder / "index")) == list(allrecipes.read(recipe_folder))


def test_a_healthy_file_of_other_recipes_is_not_called_damaged(tmp_path):
    (own := tmp_path / "own.jsonl").write_text('{"title": "Tea"}')
    with pytest.raises(RecipeplanError, match=r"own\.jsonl is not the study's.*PROFILE=small"):
        allrecipes.check(own, "a digest")


def test_a_download_is_kept_only_if_it_has_the_pinned_content(recipe_folder, tmp_path, monkeypatch):
    (_, pin), archive = allrecipes.content_digest(recipe_folder), packed(recipe_folder)
    monkeypatch.setenv("RECIPEPLAN_CACHE", str(tmp_path / "cache"))
    handler = partial(SimpleHTTPRequestHandler, directory=archive.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, wanted, cause in [
            ("gone", pin, "404"),
            (archive.name, "0" * 64, "not the study"),
        ]:
            monkeypatch.setattr(allrecipes, "URL", f"http://127.0.0.1:{server.server_port}/{name}")
            with pytest.raises(RecipeplanError, match=f"{cause}.*DATA="):
                allrecipes.fetch(wanted)
            assert not list((tmp_path / "cache").iterdir())
        fetched = allrecipes.fetch(pin)
        server.shutdown()
    assert allrecipes.fetch(pin) == fetched and fetched.read_bytes() == archive.read_bytes()
