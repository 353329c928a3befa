import json
import re
import shutil

import jupytext
import pytest
from ipykernel.kernelspec import get_kernel_dict

from recipeplan.book import building, worker
from recipeplan.book.__main__ import default_profile, main
from recipeplan.book.building import build_book, execute_chapter, read_chapter
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import pipeline
from recipeplan.settings import ROOT
from recipeplan.store.jobs import OUT_OF_MEMORY, SCRATCH

CHAPTER = """---
jupytext: {text_representation: {extension: .md, format_name: myst}}
kernelspec: {display_name: Python 3, language: python, name: python3}
---
# A chapter with a [dead link](nowhere)

```{code-cell} ipython3
:tags: [parameters]
size = 1
```

```{code-cell} ipython3
print(12 // size)
```
"""


@pytest.fixture
def chapter(tmp_path):
    (tmp_path / "chapters").mkdir()
    (tmp_path / "chapters" / "one.md").write_text(CHAPTER)
    return tmp_path / "chapters" / "one.md"


def test_a_parameter_reaches_the_cells_and_no_path_is_left(chapter, tmp_path):
    execute_chapter(chapter, tmp_path / "one.ipynb", {"size": 4})
    text = (tmp_path / "one.ipynb").read_text()
    assert json.loads(text)["cells"][-1]["outputs"][0]["text"] == ["3\n"]
    assert "chapter.ipynb" not in text


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"sise": 4}, "one.md has no parameter 'sise'"), ({"size": 0}, "one.md, .*ZeroDivisionError")],
)
def test_a_misspelt_parameter_or_a_raising_cell_fails(chapter, tmp_path, parameters, message):
    with pytest.raises(RecipeplanError, match=message):
        execute_chapter(chapter, tmp_path / "one.ipynb", parameters)
    assert not (tmp_path / "one.ipynb").exists()


def test_a_byte_order_mark_and_a_parameter_for_other_chapters_do_no_harm(chapter, tmp_path):
    chapter.write_text(CHAPTER, encoding="utf-8-sig", newline="\r\n")
    execute_chapter(chapter, tmp_path / "one.ipynb", {"size": 4, "systems": "mine/"})
    cells = json.loads((tmp_path / "one.ipynb").read_text())["cells"]
    assert cells[0]["source"] == ["# A chapter with a [dead link](nowhere)"]
    assert cells[-1]["outputs"][0]["text"] == ["3\n"]


def test_only_executes_one_chapter_and_keeps_the_others(chapter, tmp_path, monkeypatch):
    def render(mirror):
        (mirror / "html" / "chapters").mkdir(parents=True)
        for path in mirror.glob("chapters/*.ipynb"):
            (mirror / "html" / "chapters" / f"{path.stem}.html").write_text(path.read_text())
        return mirror / "html"

    monkeypatch.setattr(building, "render", render)
    monkeypatch.setattr(building, "execute_chapter", lambda _, to, given: to.write_text(str(given)))
    chapter.with_name("two.md").write_text(CHAPTER)
    (tmp_path / "_config.yml").touch()
    (tmp_path / "_toc.yml").write_text("root: chapters/one\nchapters: [{file: chapters/two}]")

    def build(size, only):
        html = build_book(tmp_path, tmp_path / "build", {"size": size}, only)
        return [(html / "chapters" / f"{name}.html").read_text() for name in ("one", "two")]

    one, two = build(1, "one")
    assert one == "{'size': 1}" and "has not run this chapter" in two
    assert build(2, "two") == ["{'size': 1}", "{'size': 2}"]


def test_a_warning_fails_the_build_and_the_last_book_stays(chapter, tmp_path):
    (tmp_path / "_config.yml").write_text("execute: {execute_notebooks: 'off'}")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: chapters/one")
    (tmp_path / "build" / "html").mkdir(parents=True)
    with pytest.raises(RecipeplanError, match="nowhere"):
        build_book(tmp_path, tmp_path / "build", {})
    assert (tmp_path / "build" / "html").exists()


@pytest.mark.parametrize(("line", "profile"), [({"text": "Mix."}, "paper"), ("Mix.", "small")])
def test_only_recipe1m_s_layout_picks_the_paper_profile(tmp_path, line, profile):
    recipe = {"title": "A", "partition": "val", "ingredients": [line], "instructions": [line]}
    (tmp_path / "data.json").write_text(json.dumps([recipe]))
    assert default_profile(str(tmp_path / "data.json")) == profile


@pytest.mark.parametrize(
    "option", ["--profile=smoke", "--set=alpha=0.3", f"--data={ROOT}/README.md"]
)
def test_only_the_small_profile_may_replace_the_recorded_run(option, capsys, monkeypatch):
    monkeypatch.setattr(pipeline, "record", lambda run: pytest.fail("it went on to record"))
    assert main(["record", "--profile=small", option]) == 2
    assert "would replace the recorded run" in capsys.readouterr().err


def test_a_link_names_a_file_for_jupyterlab_and_a_page_or_a_label_for_the_book(chapter):
    for path in ROOT.glob("chapters/*.md"):
        links = re.findall(r"\]\(([\w.-]+)(?:#([\w-]+))?\)", path.read_text(encoding="utf-8"))
        for name, label in links:
            target = path.with_name(name).read_text(encoding="utf-8")
            assert not label or f"({label})=" in target, f"{path.name}: {name}#{label}"
    chapter.write_text(CHAPTER.replace("(nowhere)", "(two.md) [b](two.md#top) [c](https://a.md)"))
    assert read_chapter(chapter).cells[0].source.endswith("(two) [b](top) [c](https://a.md)")


def test_the_book_is_short():
    pages = [(ROOT / f"{page}.md").read_text(encoding="utf-8") for page in building.chapters(ROOT)]
    assert len(pages) <= 20 and sum(len(page.split()) for page in pages) <= 24_000
    assert len((ROOT / "README.md").read_text(encoding="utf-8").split()) < 700


@pytest.mark.parametrize("path", sorted(ROOT.glob("chapters/*.md")), ids=lambda path: path.stem)
def test_saving_a_chapter_in_jupyterlab_changes_nothing(tmp_path, path):
    for source in (path, path.with_name("jupytext.toml")):
        shutil.copy(source, tmp_path)
    contents = jupytext.TextFileContentsManager(root_dir=str(tmp_path))
    model = contents.get(path.name, type="notebook")
    model["content"].metadata["kernelspec"] = {  # as JupyterLab fills them in
        "display_name": get_kernel_dict()["display_name"],
        "language": "python",
        "name": "python3",
    }
    model["content"].metadata["language_info"] = {"name": "python"}
    contents.save(model, path.name)
    assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_a_launcher_starts_again_only_if_a_training_has_asked_for_a_smaller_pass(tmp_path):
    note = tmp_path / "generator" / "key.partial" / SCRATCH / OUT_OF_MEMORY
    note.parent.mkdir(parents=True)
    script = f"echo >> {tmp_path}/starts; printf 4 > {note}; exit 1"
    with pytest.raises(RecipeplanError, match="ended with status 1"):
        worker.launch(f"sh -c '{script}'", {"runs": str(tmp_path)})
    assert (tmp_path / "starts").read_text() == "\n\n"


def test_make_pdf_says_what_to_install_before_it_builds(monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr(building, "build_book", lambda *_: pytest.fail("it went on to build"))
    assert main(["pdf"]) == 2
    assert "apt install chromium" in capsys.readouterr().err
