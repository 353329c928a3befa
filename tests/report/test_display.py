from recipeplan.report import display


def test_text_stays_text_everywhere_in_a_table(monkeypatch):
    shown, text = [], "<TITLE_START><script>"
    monkeypatch.setattr(display, "display", lambda html: shown.append(html.data))
    display.table({text: {text: text}}, text, text, text)
    display.say(text)
    assert "<script>" not in "".join(shown)
    assert [html.count("&lt;TITLE_START&gt;&lt;script&gt;") for html in shown] == [6, 1]
