import csv
import re
from urllib.parse import unquote

import pytest

from recipeplan.book import cards, display
from recipeplan.book.cards import dish_menu, dish_names, panel, show_switcher, slider
from recipeplan.recipes import Procedure
from recipeplan.store.results import REFERENCES, Results

TITLES = ["Soup", 'Pie "</select><script>', "Soup", "!"]
STOPS = ["0", "0.5", "0.95"]


@pytest.fixture
def address(tmp_path, monkeypatch):
    dishes, path = dish_names(Procedure.from_text(t, []) for t in TITLES), tmp_path / "page.html"
    assert list(dishes) == ["soup", "pie-select-script", "soup-2", "dish"]
    monkeypatch.setattr(display, "display", lambda html: path.write_text(html.data, "utf-8-sig"))
    panels = [
        panel("".join(panel(f"<p>{name} {stop}</p>", alpha=stop) for stop in STOPS), dish=name)
        for name in dishes
    ]
    show_switcher([slider("alpha", "α", STOPS, "0.5"), dish_menu(dishes), *panels])
    return path.as_uri()


def test_the_keyboard_back_reload_and_a_link_all_choose_a_panel(address, page):
    def shown():
        return page.locator("p:visible").all_inner_texts()

    page.goto(address)
    assert shown() == ["soup 0.5"]
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert shown() == ["soup 0.95"]
    assert page.get_attribute("input", "aria-valuetext") == page.inner_text("label b") == "0.95"

    page.select_option("select", label=TITLES[1])
    page.select_option("select", "soup-2")
    page.reload()
    assert shown() == ["soup-2 0.95"]
    page.go_back()
    assert shown() == ["pie-select-script 0.95"]
    page.go_back()
    assert shown() == ["soup 0.95"]

    page.goto(f"{address}?dish=dish&alpha=0")
    assert shown() == ["dish 0"]
    page.goto(f"{address}?dish=gone&alpha=0.3")
    assert shown() == ["soup 0.5"]


def test_it_brings_its_styles_for_jupyterlab(address, page):
    page.goto(address)
    assert page.eval_on_selector(".ticks", "ticks => getComputedStyle(ticks).display") == "flex"


def test_a_search_result_opens_on_the_dish_that_was_asked_for(address, page):
    page.add_init_script("DOCUMENTATION_OPTIONS = {}; localStorage.sphinx_highlight_terms = 'pie'")
    page.goto(address)
    assert page.locator("p:visible").all_inner_texts() == ["pie-select-script 0.5"]


def test_a_link_to_a_dish_lands_on_it_and_a_plain_one_at_the_top(address, page, tmp_path):
    path = tmp_path / "page.html"
    long = f'<div style="height:5000px"></div>{path.read_text("utf-8-sig")}'
    path.write_text(long, "utf-8-sig")
    for query, is_seen in [("?dish=soup-2", True), ("", False), ("?dish=gone", False)]:
        page.goto(address + query)
        top = page.locator("p:visible").bounding_box()["y"]
        assert (top < page.viewport_size["height"]) == is_seen


def test_a_download_holds_the_input_the_plan_and_the_marks(schema, monkeypatch):
    monkeypatch.setattr(display, "display", (shown := []).append)
    recipe = Procedure.from_text("Soup", ["leeks", "salt"])
    output = {"instructions": ["stir it."] * 2, "stages": [2, 2], "plan": [2], "truncated": True}
    cards.show_versions(recipe, {"Beam": cards.version(recipe, output, schema)}, schema, "")
    sheet, latex = map(unquote, re.findall(r'href="data:[^,]*,([^"]*)"', shown[0].data))
    assert [row[:4] for row in csv.reader(sheet.splitlines())][1:] == [
        ["Title", "Soup", "", ""],
        ["Ingredients", "leeks; salt", "", ""],
        ["Plan", "mixing", "", ""],
        ["Beam", "Stir it.", "mixing ✓", ""],
        ["Beam", "Stir it.", "mixing, past the plan", "Repeated step"],
        ["Beam", "Cut off at the length cap.", "", ""],
    ]
    assert all(text in latex for text in ("leeks; salt", "past the plan", "Repeated step"))


def test_a_person_s_card_has_stages_and_a_link_to_the_steps(monkeypatch):
    monkeypatch.setattr(display, "display", (shown := []).append)
    study = Results()
    (person,) = cards.stored_versions(study, study.recipes()[:1], REFERENCES)
    cards.show_dishes(study, [cards.side_by_side({"A person": person}, study.schema)])
    stages = study.schema.named(study.scores(REFERENCES)[0][0]["stages"])
    assert re.findall(r"<li [^>]+>(.*?)</li>", shown[0].data) == stages
    assert f'href="{study.rows("recipes")[0]["link"]}"' in shown[0].data
