import json
import re
import shutil

import jupytext
import nbformat
import pytest
from ipykernel.kernelspec import get_kernel_dict

from recipeplan.book import building, worker
from recipeplan.book.building import chapters, execute_book
from recipeplan.book.executing import declared_parameters, execute_chapter, has_code, read_chapter
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.run import default_profile
from recipeplan.settings import ROOT
from recipeplan.store.jobs import OUT_OF_MEMORY, SCRATCH

HEAD = """---
kernelspec: {display_name: Python 3, language: python, name: python3}
---
# A chapter

```{code-cell} ipython3
:tags: [parameters]
folder = ""
size = 1
```
"""
OPEN = "from recipeplan.store.results import Results\nresults = Results(folder)"
WITH_CODE = [path for path in chapters(ROOT).values() if has_code(read_chapter(path))]


def write(path, *cells, **how):
    path.parent.mkdir(exist_ok=True)
    text = HEAD + "".join(f"\n```{{code-cell}} ipython3\n{cell}\n```\n" for cell in cells)
    path.write_text(text, **how)
    return path


def test_a_chapter_gets_its_own_parameters_and_nothing_of_the_reader_s(
    tmp_path, jobless, monkeypatch
):
    (profile := tmp_path / "profile_default").mkdir()
    setting = 'c.InteractiveShell.ast_node_interactivity = "all"'
    (profile / "ipython_config.py").write_text(setting)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    windows = {"encoding": "utf-8-sig", "newline": "\r\n"}
    chapter = write(tmp_path / "one.md", "'not shown'\nprint(12 // size)", **windows)
    notebook = execute_chapter(chapter, results := jobless(), {"size": 4, "systems": "mine/"})
    assert notebook.cells[0].source == "# A chapter"
    assert [output.get("text") for output in notebook.cells[-1].outputs] == ["3\n"]
    assert not re.search(f"chapter.ipynb|{results.folder}", nbformat.writes(notebook))


def test_a_raising_cell_fails(tmp_path, jobless):
    with pytest.raises(RecipeplanError, match=r"one.md, code cell \d: ZeroDivisionError"):
        execute_chapter(write(tmp_path / "one.md", "1 / 0"), jobless(), {})


def test_a_missing_job_is_a_note_and_the_rest_of_the_chapter_runs(tmp_path, jobless):
    cells = OPEN, "rows = results.rows('cases')", "print(rows)", "print('the rest')"
    notebook = execute_chapter(write(tmp_path / "one.md", *cells), results := jobless(), {})
    *_, missing, following, rest = (cell.outputs for cell in notebook.cells[1:])
    assert missing == following and "has no cases" in missing[0].data["text/html"]
    assert rest[0].text == "the rest\n" and str(results.folder) not in nbformat.writes(notebook)


def test_an_earlier_release_s_results_may_lack_anything_but_may_not_be_damaged(tmp_path, jobless):
    manifest = (results := jobless()).folder / "manifest.json"
    job = {"files": {"cases.jsonl": {"bytes": 1}}}
    manifest.write_text(json.dumps(results.about | {"format": 1, "jobs": {"cases": job}}))
    cells = OPEN, "results.about['rivals']", "results.rows('cases')"
    with pytest.raises(RecipeplanError, match=r"code cell 5: .*cases.jsonl is damaged"):
        execute_chapter(write(tmp_path / "one.md", *cells), type(results)(results.folder), {})


def test_only_keeps_another_chapter_only_if_it_shows_the_same_results(
    tmp_path, jobless, monkeypatch
):
    monkeypatch.setattr(building, "execute_chapter", lambda source, *_: read_chapter(source))
    for name in ("one", "two"):
        write(tmp_path / "chapters" / f"{name}.md")
    toc = "root: chapters/one\nparts: [{chapters: [{file: chapters/two}]}]"
    (tmp_path / "_toc.yml").write_text(toc)
    (tmp_path / "source").mkdir()

    def build(results, only):
        notebooks = execute_book(tmp_path, tmp_path, results, {}, only)
        for name, notebook in notebooks.items():
            nbformat.write(notebook, tmp_path / "source" / f"{name}.ipynb")
        return [
            re.search("alpha=0.9|beams=2|not run", n.cells[0].source)[0] for n in notebooks.values()
        ]

    first, second = jobless("alpha=0.9"), jobless("beams=2")
    assert build(first, "one") == ["alpha=0.9", "not run"]
    assert build(first, "two") == ["alpha=0.9", "alpha=0.9"]
    assert build(second, "two") == ["not run", "beams=2"]


@pytest.mark.parametrize(("line", "profile"), [({"text": "Mix."}, "paper"), ("Mix.", "small")])
def test_only_recipe1m_s_layout_picks_the_paper_profile(tmp_path, line, profile):
    recipe = {"title": "A", "partition": "val", "ingredients": [line], "instructions": [line]}
    (tmp_path / "data.json").write_text(json.dumps([recipe]))
    assert default_profile(str(tmp_path / "data.json")) == profile


@pytest.mark.parametrize("path", chapters(ROOT).values(), ids=chapters(ROOT))
def test_jupyterlab_can_show_a_chapter_and_follow_its_links(path):
    notebook = read_chapter(path)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert re.findall(r"(?m)^\([\w-]+\)=|^:::|\{\w+\}`", prose) == []
    for name, label in re.findall(r"\]\(([\w.-]+)(?:#([\w-]+))?\)", prose):
        target = path.with_name(name).read_text(encoding="utf-8")
        is_caption = label.startswith(("tab-", "fig-"))  # which the smoke run follows
        assert not label or is_caption or f'<span id="{label}"></span>' in target, (name, label)
    code = "".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assert "Results(" not in code or "folder" in declared_parameters(notebook)


def test_the_book_is_short():
    pages = [path.read_text(encoding="utf-8") for path in chapters(ROOT).values()]
    assert len(pages) <= 20 and sum(len(page.split()) for page in pages) <= 18_000
    assert len((ROOT / "README.md").read_text(encoding="utf-8").split()) < 700


@pytest.mark.parametrize("path", WITH_CODE, ids=lambda path: path.stem)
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
