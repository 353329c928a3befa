"""The round trip in Chromium: rate, reload, download, import."""

from pathlib import Path

import pytest

from recipeplan.runtime.files import read_json, write_rows

EXPORTS = {"pairs": "--a long.jsonl --b omega.jsonl", "stages": "--stages long.jsonl"}
SCREENS = {"phone": (320, 568), "desktop": (1280, 720)}
CALM = 550  # milliseconds after which a tap is no part of a double tap


def downloaded(page):
    with page.expect_download() as download:
        page.press("#download", "Enter")
    download.value.save_as("answers.csv")
    return Path("answers.csv").read_text(encoding="utf-8-sig")


def is_in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return 0 <= box["y"] <= page.viewport_size["height"] - box["height"]


def test_a_further_number_corrects_b_and_the_answers_stay_in_view(page, key):
    page.set_viewport_size({"width": 390, "height": 500})
    page.goto(Path("page.html").resolve().as_uri())
    for keys, given in [("3 4 5", "3 5 –"), ("o 2", "3 2 both"), ("Backspace 1", "1 2 both")]:
        for pressed in keys.split():
            page.keyboard.press(pressed)
        shown = page.locator("#given span").all_inner_texts()
        assert [text.split()[1] for text in shown] == given.split()
        assert is_in_view(page, "#given")


def test_a_name_can_be_corrected_and_a_new_rater_starts_blank(page, key):
    page.goto(Path("page.html").resolve().as_uri())
    page.fill("#rater", "Ann")
    page.keyboard.press("Enter")
    page.keyboard.type("34a")
    downloaded(page)
    page.reload()
    assert page.is_visible("#signed")
    page.fill("#rater", "Anne")
    assert '"Anne","item-1","3","4","A"' in downloaded(page)
    page.on("dialog", lambda dialog: dialog.accept())
    page.press("#reset", "Enter")
    page.keyboard.type("Bob")
    assert '"Bob","item-1","","",""' in downloaded(page)


def test_pairs_by_keyboard(page, rate, key):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("page.html").resolve().as_uri())
    page.keyboard.press("Tab")
    page.get_by_label("Your name").fill('=HYPERLINK("x")')
    page.keyboard.press("Enter")
    for number in range(3):
        assert "<q>stir</q>" in page.inner_text("#item")
        is_first = "Good step" in page.locator("section").first.inner_text()
        page.keyboard.type("51a" if is_first else "15b")
        page.keyboard.press("Enter")
        if number == 1:
            page.reload()
    assert page.inner_text("#progress") == "Item 4 of 4. 3 answered."
    assert (page.title(), page.locator("#item svg, #item q").count()) == ("Rating study", 0)
    assert {url.partition(":")[0] for url in requests} == {"file"}

    assert ',"\'=HYPERLINK(""x"")",' in downloaded(page)
    status, out, _ = rate("import", "answers.csv")
    assert status == 0
    assert "fluency: 3 items to 0" in out
    assert "5.00 (5.00 to 5.00)  alpha.jsonl\n  1.00 (1.00 to 1.00)  omega.jsonl" in out
    assert "1.00 (1.00 to 1.00)  alpha.jsonl\n  0.00" in out


def test_stages_on_a_phone(page, rate):
    rate("export", "--stages", "omega.jsonl", "--out", "stages.html")
    page.set_viewport_size({"width": 340, "height": 640})
    page.goto(Path("stages.html").resolve().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.get_by_label("mixing: Combining").check()
    page.click("#download")
    assert "enter your name" in page.inner_text("#warning")
    assert is_in_view(page, "#warning") and is_in_view(page, "#rater")
    page.get_by_label("Your name").fill("r")
    downloaded(page)
    assert rate("import", "answers.csv")[0] == 0
    (kept,) = Path("kept").glob("*.json")
    assert read_json(kept)["answers"] == {"r": {"item-1": {"stage": "mixing"}}}


def test_scrolling_and_double_presses_change_nothing(page, key):
    page.goto(Path("page.html").resolve().as_uri())
    page.click("#fluency_a label:has-text('3')")
    page.keyboard.press("ArrowDown")
    assert page.locator("#given span").first.inner_text() == "A: 3"
    page.dblclick("#next")
    assert page.inner_text("#progress").startswith("Item 2 of 4")
    assert page.locator("#item :checked").count() == 0
    for _ in range(3):  # the key is held
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    assert page.inner_text("#progress").startswith("Item 3 of 4")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")  # from the last item to the first gap
    assert page.inner_text("#progress").startswith("Item 1 of 4")


def test_enter_goes_on_after_a_button(page, key):
    page.goto(Path("page.html").resolve().as_uri())
    page.fill("#rater", "Ann")
    downloaded(page)
    page.keyboard.press("Enter")
    page.press("#reset", "Enter")  # Playwright cancels the dialog
    page.keyboard.press("Enter")
    assert page.inner_text("#progress").startswith("Item 3 of 4")


@pytest.fixture
def opened(page, rate):
    """Opens a page whose items differ in length, at its third, with all but the first answered."""

    def open_(kind, screen):
        rows = (
            {"title": f"Dish {n}", "ingredients": ["rice"], "instructions": steps}
            for n in range(4)
            for steps in [["Stir " + "the rice and " * 8 * n + "the peas."]]
        )
        write_rows(Path("long.jsonl"), rows)
        assert rate("export", *EXPORTS[kind].split(), "--out", "p.html")[0] == 0
        size, is_phone = (
            dict(zip(["width", "height"], SCREENS[screen], strict=True)),
            screen == "phone",
        )
        tab = page.context.browser.new_page(viewport=size, has_touch=is_phone, is_mobile=is_phone)
        tab.clock.pause_at(0)  # so that a busy machine cannot make a double tap slow
        tab.goto(Path("p.html").resolve().as_uri())
        tab.keyboard.type(("\n33o" if kind == "pairs" else "\n1") * 3 + "p")
        return tab

    return open_


def saved(page):
    return page.evaluate("JSON.parse(localStorage.getItem(study.study))")


def tap(page, selector, times=2, gap=120):
    """A finger or a mouse comes down on one spot of the screen, whatever is there by then."""
    page.clock.run_for(CALM)
    page.evaluate("y => scrollTo(0, y)", 0 if selector == "summary" else 10_000)
    box = page.locator(selector).bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    is_phone = page.viewport_size["width"] < 600
    for number in range(times):
        page.clock.run_for(gap if number else 0)
        (page.touchscreen.tap if is_phone else page.mouse.click)(*spot)


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("kind", EXPORTS)
def test_a_double_tap_on_any_button_acts_once_and_changes_no_answer(opened, kind, screen):
    page, downloads, dialogs = opened(kind, screen), [], []
    page.on("download", lambda download: downloads.append(download))
    page.on("dialog", lambda dialog: (dialogs.append(dialog), dialog.dismiss()))
    before, buttons = saved(page)["answers"], {"#previous": 1, "#next": 2, "#unanswered": 0}
    for button, item in (buttons | {"#reset": 0, "summary": 0, "#download": 0}).items():
        tap(page, button)
        assert (saved(page)["answers"], saved(page)["at"]) == (before, item), button
    page.keyboard.type("Joan 1")
    assert (saved(page)["answers"], saved(page)["rater"]) == (before, "Joan 1")
    with page.expect_download():
        tap(page, "#download")
    page.wait_for_timeout(200)  # for a second file
    assert (saved(page)["answers"], len(downloads), len(dialogs)) == (before, 1, 1)
    assert page.locator("button").count() == 5  # none is left untried
    assert page.evaluate("document.documentElement.scrollWidth") <= SCREENS[screen][0]


@pytest.mark.parametrize("kind", EXPORTS)
def test_a_slow_second_tap_finds_the_same_button(opened, kind):
    page = opened(kind, "phone")
    before = saved(page)["answers"]
    tap(page, "#previous", gap=CALM)
    assert (saved(page)["answers"], saved(page)["at"]) == (before, 0)


def test_taps_that_go_on_after_a_new_rater_starts_answer_nothing(opened):
    page = opened("stages", "phone")
    page.on("dialog", lambda dialog: dialog.accept())
    tap(page, "#reset", times=5, gap=200)
    page.keyboard.type("Joan 1")
    assert saved(page) == {"rater": "Joan 1", "at": 0, "answers": [{}] * 4}


def test_enter_twice_on_download_still_asks_for_the_name(opened):
    page = opened("pairs", "desktop")
    before = saved(page)["answers"]
    page.focus("#download")
    page.keyboard.type("\n\nJoan")
    assert (saved(page)["answers"], saved(page)["rater"]) == (before, "Joan")


@pytest.mark.parametrize(("kind", "start"), [("pairs", 2), ("stages", 0)])
def test_each_arrow_moves_along_a_scale_that_was_reached_by_tab(opened, kind, start):
    page = opened(kind, "desktop")
    radios = page.locator("fieldset").first.locator("input")
    for key in ["Tab", *["ArrowRight"] * 3]:
        page.keyboard.press(key)
    assert radios.nth((start + 3) % radios.count()).is_checked()


def test_another_tab_shares_its_answers_and_does_not_turn_the_page(page, key):
    context = page.context.browser.new_context()
    first, second = context.new_page(), context.new_page()
    for tab in (first, second):
        tab.goto(Path("page.html").resolve().as_uri())
    second.keyboard.type("\n34a")
    first.wait_for_selector("#progress:has-text('1 answered')")
    assert first.inner_text("#progress").startswith("Item 1 of 4")
