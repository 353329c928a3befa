"""The round trip in Chromium: rate, reload, download, import."""

from pathlib import Path

from recipeplan.runtime.files import read_json


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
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
    page.click("#reset")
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
    page.click("#reset")  # Playwright cancels the dialog
    page.keyboard.press("Enter")
    assert page.inner_text("#progress").startswith("Item 3 of 4")
