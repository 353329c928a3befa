import csv
import io
import re
from urllib.parse import unquote

import pytest

from recipeplan.book import cards, display
from recipeplan.book.cards import Version
from recipeplan.book.cells import INTERVALS, as_csv, cell, marked, picture, reported, verdict
from recipeplan.metrics.faults import Fault
from recipeplan.metrics.statistics import Contrast, Difference, Score
from recipeplan.recipes import Procedure
from recipeplan.store.results import Results

MARKUP = "<TITLE_START><script>"


@pytest.fixture
def shown(monkeypatch):
    found = []
    monkeypatch.setattr(display, "display", lambda html: found.append(html.data))
    return found


def test_text_stays_text_everywhere_in_a_table(shown):
    display.table({MARKUP: {MARKUP: MARKUP}}, MARKUP, MARKUP, MARKUP)
    display.say(MARKUP)
    assert "<script>" not in "".join(shown)
    assert [html.count("&lt;TITLE_START&gt;&lt;script&gt;") for html in shown] == [7, 1]


def test_text_stays_text_in_a_recipe_s_card(shown, schema):
    version = Version(
        [MARKUP], ["final"], ["cooking"], [Fault("Unused", None, MARKUP)], False, MARKUP
    )
    cards.show_versions(Procedure.from_text(MARKUP, [MARKUP]), {MARKUP: version}, schema, MARKUP)
    assert "<script>" not in shown[0]
    assert "final, planned cooking" in shown[0]


@pytest.mark.parametrize(("count", "is_folded"), [(11, False), (30, True)])
def test_a_card_that_runs_on_is_folded_and_loses_no_step(shown, schema, count, is_folded):
    steps = [f"Stir {n} times." for n in range(count)]
    version = Version(steps, ["mixing"] * count, ["mixing"], [], True, "")
    cards.show_versions(Procedure.from_text("Soup", []), {"Beam": version}, schema, "")
    assert re.findall(r"Stir \d+ times\.", shown[0]) == steps
    assert ('20 more steps</summary><ol start="11">' in shown[0]) == is_folded


def test_a_download_keeps_its_labels_and_runs_no_formula(shown):
    rows = {"=1+1": {"50% & up": Score(-1.25, -2, 0)}, "@a_b": {"50% & up": reported(3.0)}}
    display.table(rows, "Caption", "Toy result.")
    source = f"Toy result. {INTERVALS} {reported(1).note}"
    sheet, as_latex = map(unquote, re.findall(r'href="data:[^,]*,([^"]*)"', shown[0]))
    assert list(csv.reader(io.StringIO(sheet.removeprefix("\ufeff")))) == [
        ["", "50% & up", "50% & up, low", "50% & up, high", "50% & up, note", "Source"],
        ["'=1+1", "-1.2", "-2.0", "0.0", "", source],
        ["'@a_b", "3.0", "", "", "reported", source],
    ]
    assert r"& 50\% \& up \\" in as_latex
    assert r"@a\_b & 3.0 (reported) \\" in as_latex
    assert r"\caption{Caption. Toy result. Figures in brackets are" in as_latex


def test_each_verdict_has_its_own_symbol_and_downloads_as_a_word():
    kinds = ["Reproduced", "Contradicted", "Inconclusive", "Not tested", "Reported gain ruled out"]
    cells = list(map(verdict, kinds))
    styles, symbols = zip(
        *(re.search(r'"(.*?)".*?">(.)<', c.html).groups() for c in cells), strict=True
    )
    assert (len(set(styles)), len(set(symbols))) == (4, 5)
    assert [one.text for one in cells] == kinds


def test_a_difference_downloads_as_numbers_and_no_zero_is_negative():
    rows = [[cell("a"), cell(Difference(1.9, 0.4, 100))], [cell("b"), cell(Difference(0, 1e-9, 9))]]
    assert list(csv.reader(io.StringIO(as_csv(["", "Gap"], rows, "Ours")))) == [
        ["", "Gap", "Gap, low", "Gap, high", "Gap, p", "Source"],
        ["a", "1.9", "1.1", "2.7", "6.89e-06", "Ours"],
        ["b", "0.0", "0.0", "0.0", "1", "Ours"],
    ]
    assert "-0.0" not in rows[1][1].html + cell(Score(-0.01, -0.02, 0)).html + cell(-0.01).html


@pytest.mark.parametrize("lower", [False, True])
def test_in_a_claim_s_picture_the_right_side_favours_the_claim(lower):
    sign = -1 if lower else 1
    html = picture(Contrast("", Difference(sign * -1.0, 0.1, 500), lower, reported=sign * 2.0)).html
    zero, low, paper = map(float, re.findall(r'd="M([\d.]+)', html))
    ours = float(re.search(r'cx="([\d.]+)', html)[1])
    assert 0 < low < ours < zero < paper < 140
    assert (paper - zero) / (zero - ours) == pytest.approx(2, abs=0.02)


def test_a_column_of_pictures_is_left_out_of_the_downloads(shown):
    one = Contrast("", Difference(1.0, 0.1, 500))
    display.table({"a": {"Picture": picture(one), "Gap": 1.0}}, "Table 4. Gaps", "Ours.")
    assert "<svg" in shown[0] and 'id="tab-4-gaps"' in shown[0]
    assert ",Gap,Source" in unquote(shown[0]) and "Picture &" not in unquote(shown[0])


def test_a_latex_download_keeps_each_verdict_and_names_no_code_point(shown):
    one = Contrast("", Difference(-1.0, 0.1, 500))
    row = {"A minus B": marked(one), "Paper": reported(3.0, comparable=False)}
    display.table({"BLEU": row}, "A beats B", "Ours ●, paper ◆.")
    latex = unquote(re.findall(r'href="data:[^,]*,([^"]*)"', shown[0])[1])
    assert r"$\times$ Contradicted: -1.0" in latex and "U+" not in latex
    assert latex.startswith(r"\documentclass") and latex.endswith("\\end{document}\n")


@pytest.mark.parametrize(
    ("overrides", "run"),
    [
        ("device=cpu decode_batch_size=2", "profile study;"),
        ("alpha=0.9 generator.base=/home/me/model", "with generator.base=model, alpha=0.9;"),
        ("beams=2 top_k=2 seed=2 candidates=2", "seed=2, candidates=2, top_k=2, and 1 more;"),
    ],
)
def test_the_line_under_a_result_names_whose_it_is(jobless, overrides, run):
    line = display.source(jobless(overrides), "a sample")
    assert line.startswith("Your run") and run in line
    assert display.source(Results(), "a sample") == "The study; Allrecipes; a sample."


@pytest.mark.parametrize(
    ("site", "link"), [("", "data.md#a"), ("https://a/", "https://a/data.html#a")]
)
def test_in_jupyterlab_and_on_colab_a_result_s_link_leads_somewhere(shown, monkeypatch, site, link):
    monkeypatch.setenv(display.SITE_ADDRESS, site)
    display.show('<a href="data.html#a">')
    assert f'href="{link}"' in shown[0]
