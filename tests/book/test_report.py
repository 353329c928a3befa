"""The markup by which chapters make the report."""

import re

import jupytext
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_output
from pybtex.database import parse_file

from recipeplan.book import display
from recipeplan.book.building import chapters
from recipeplan.book.report import report_html
from recipeplan.settings import ROOT

CHAPTERS = {
    "overview": """# What held

+++ {"tags": ["conclusion"]}

## In the end

Last words.

## The papers

We use LoRA (Hu et al.,
2022). Table 4 is ours, their Table 4 is not, and Table 5 is left out.
<span class="site">Click.</span> See [the others](translation-results.md#tab-4-p1),
[the filter](data.md#filter) and [more](usage.md).

+++ {"tags": ["abstract"]}

First words.
""",
    "data": """+++ {"tags": ["appendix"]}

# Data

<span id="filter"></span>

## The filter

| Step | Kept |
|---|---|
| $x$ | Yes |
""",
    "generation": """# Generation

CELL Table 4. Fine-tuned GPT-2

+++ {"tags": ["site"]}

## Try a change

Papineni et al. (2002) would.

### Deeper

CELL A trial

+++ {"tags": ["body"]}

But this page counts.

## Controls

CELL Lesser | appendix
""",
    "translation-results": "# Five models\n\nTable 4 has them.\n\nCELL Table 4, P1\n",
    "usage": "# Usage\n\nRun make lab.\n",
}


def executed(text, patch):
    """Each CELL shows a table with that caption."""
    cell = r"```{code-cell}\n:tags: [\2]\n\n\1\n```"
    notebook = jupytext.reads(re.sub(r"CELL ([^|\n]*\w)(?: \| (\w+))?", cell, text), "md:myst")
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        shown = []
        patch.setattr(display, "display", shown.append)
        display.table({"Beam": {"BLEU": 1.0}}, cell.source, "Ours.")
        display.check(1, 1, "plan")
        cell.outputs = [new_output("display_data", {"text/html": one.data}) for one in shown]
    return notebook


@pytest.fixture(scope="module")
def paper(jobless):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECIPEPLAN_BUILDING", "1")
        notebooks = {name: executed(text, patch) for name, text in CHAPTERS.items()}
    return BeautifulSoup(report_html(ROOT, notebooks, jobless("alpha=0.9")), "html.parser").body


def under(paper, title):
    return next(one for one in paper("h2") if title in one.text).find_next("p").text


def test_tags_put_each_part_in_its_section_and_keep_the_site_s_out(paper):
    assert len(paper("h1")) == 1 and "alpha=0.9" in paper.select_one(".byline").text
    assert (under(paper, "Abstract"), under(paper, "Conclusion")) == ("First words.", "Last words.")
    assert [one.text for one in paper("h2")][-3:] == [
        "References",
        "Appendix A: Data",
        "Appendix B: Generation",
    ]
    assert "But this section counts." in paper.text
    gone = "Click|Try a change|Deeper|A trial|make lab|The cell|CSV|In the end|Controls|What held"
    assert re.findall(gone, paper.text) == []


def test_results_are_numbered_once_and_say_whose_they_stand_for(paper):
    assert [one.text for one in paper.select(".result-caption")] == [
        "Table 1 (for Liu et al.’s Table 4). Fine-tuned GPT-2",
        "Table 2 (for Geluykens et al.’s Table 4). P1",
        "Table 3. The filter",
        "Table 4. Lesser",
    ]


def test_the_prose_and_its_links_use_those_numbers(paper):
    text = " ".join(paper.text.split())
    assert "Table 1 is ours, their Table 4 is not, and Liu et al.’s Table 5 is left out." in text
    assert "Table 2 has them." in text
    assert "See the others (Table 2), the filter (Appendix A) and more." in text
    assert all(paper.find(id=link["href"][1:]) for link in paper.select("a:not([href^=http])"))


def test_the_references_are_the_works_that_it_cites(paper):
    cited = [item.text.split(",")[0] for item in paper.select(".references li")]
    assert cited == ["Joppe Geluykens", "Edward\xa0J. Hu", "Yinhong Liu"]


def test_every_work_that_a_chapter_cites_is_in_the_bibliography():
    works = parse_file(ROOT / "references.bib").entries.values()
    known = {(one.persons["author"][0].last_names[-1], one.fields["year"]) for one in works}
    text = " ".join(path.read_text(encoding="utf-8") for path in chapters(ROOT).values())
    cited = re.findall(r"(\w+)\s+et\s+al\.(?:'s)?,?\s+\(?(\d{4})", text.replace("í", "i"))
    assert set(cited) <= known
