"""From the book's pages to its tables and claims. The recipes and the answers are invented."""

import json
import re
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import jupytext
import pytest

from recipeplan import settings
from recipeplan.book import display
from recipeplan.book.cells import claim_row
from recipeplan.book.executing import execute_chapter
from recipeplan.experiments import data, rating_pages
from recipeplan.experiments.rating_pages import liu_on_classifier, liu_on_raters, people_finding
from recipeplan.experiments.run import Run
from recipeplan.ratings.study import KEY_SUFFIX
from recipeplan.runtime.files import describe, read_json, read_rows, write_json, write_rows
from recipeplan.settings import ROOT
from recipeplan.store.results import ORACLE, PLAN_AWARE, SCHEMA, Results, labels_in, write_results

VERBS = {PLAN_AWARE: "Simmer", "Beam": "Burn", "NeuroLogic": "Drop", ORACLE: "Stew"}
STAGES = ROOT / "tests/releases/7d7e6bc/schema.toml"
CHAPTER = ROOT / "chapters/human-evaluation.md"
RATERS = ("Ann", "Bob", "Cy")


@pytest.fixture(scope="module")
def run(tmp_path_factory, write_layer1):
    """Of a corpus with stages of its own, and more than 300 test steps."""
    folder = tmp_path_factory.mktemp("corpus")
    write_layer1(folder / "layer1.json", 480)
    changes = {"schema": str(STAGES), "max_recipes": 0, "deduplicate": False}
    return Run.open("smoke", str(folder / "layer1.json"), changes, folder / "runs")


@pytest.fixture
def make_results(run, tmp_path):
    def make(name="results", size=200, verbs=VERBS, corpus="", labels=()):
        dishes = [
            {"id": f"r{n}", "title": f"Dish {n}", "ingredients": ["rice"]} for n in range(size)
        ]
        gold = [{**row, "classifier": 0, "silver": 1} for row in data.gold_instructions(run)]
        files = {"recipes": dishes, "classified": gold}
        for verb in verbs.values():
            steps = [f"{verb} the rice {n} times." for n in range(size)]
            rows = zip(dishes, steps, strict=True)
            files[f"outputs/{verb}"] = [dish | {"instructions": [step]} for dish, step in rows]
        jobs = {job: tmp_path / "jobs" / name / job for job in files}
        for job, folder in jobs.items():
            folder.mkdir(parents=True)
            write_rows(path := folder / "gold.jsonl", files[job])
            write_json(folder / "manifest.json", {"files": {path.name: describe(path)}})
        about = {
            "profile": "smoke",
            "settings": run.decisive_settings,
            "corpus": {"name": run.corpus_name, "sha256": corpus or data.corpus_digest(run)},
            "table_4": {row: [verb] for row, verb in verbs.items()},
        }
        write_results(tmp_path / name, about, jobs, {SCHEMA: STAGES, **dict(labels)})
        return Results(tmp_path / name)

    return make


@pytest.fixture
def results(make_results, rate):
    """Its pages are in site/, and their keys in the working folder, where `rate import` looks."""
    results = make_results()
    rating_pages.write_pages(results, Path("site"), Path())
    return results


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "kept"


def items_of(page):
    study = json.loads(re.search('json">(.*)</script>', Path(page).read_text("utf-8"))[1])
    named = enumerate(study["items"], 1)
    return [{"study": study["study"], "item": f"item-{n}", **item} for n, item in named]


def for_plan_aware(item):
    return "51a" if item["a"][0].startswith("Simmer") else "15b"


def answer(rate, items, raters=RATERS, given=for_plan_aware):
    head = "stage" if "text" in items[0] else "fluency_a,fluency_b,quality"
    rows = (",".join([i["study"], r, i["item"], *given(i)]) for r in raters for i in items)
    Path("answers.csv").write_text("\n".join([f"study,rater,item,{head}", *rows]))
    status, _, err = rate("import", "answers.csv")
    assert status == 0, err


def chapter(results, kept):
    executed = execute_chapter(CHAPTER, results, {"ratings": str(kept)})
    outputs = (o for cell in executed.cells for o in cell.get("outputs", ()))
    html = " ".join(output["data"]["text/html"] for output in outputs)
    return " ".join(unescape(re.sub("<[^>]+>", " ", html)).split()), html


def test_ratings_go_from_the_book_s_pages_to_its_tables_and_claims(page, rate, results, run, kept):
    rating_pages.write_pages(results, Path("site"), Path(), run.settings.data, run.store.root)
    for name in ("pairs-1", "pairs-2", "stages"):
        page.goto((path := Path("site", f"{name}.html").resolve()).as_uri())
        keys = ["1"] * 300 if name == "stages" else map(for_plan_aware, items_of(path))
        page.keyboard.type("\n".join(keys))
        for rater in RATERS:
            page.fill("#rater", rater)
            with page.expect_download() as download:
                page.press("#download", "Enter")
            download.value.save_as(f"{name}-{rater}.csv")
    assert rate("import", *Path().glob("*.csv"))[0] == 0

    row = claim_row(liu_on_raters(results, kept))
    assert row["Verdict"].text == "Reproduced"
    assert "(3 raters, 100 items)" in row["Decided by"]
    claim = liu_on_classifier(results, kept)
    assert claim.deciding.difference.value == pytest.approx(100 - 56.3)
    assert "(3 raters, 300 items)" in claim.deciding.name

    text, html = chapter(results, kept)  # with no corpus
    assert "found them higher on fluency and higher on quality" in text
    assert "No person" not in text
    assert "against Beam 4.34 reported 4.07 reported 5.00 5.00–5.00 1.00 1.00–1.00 +4.00" in text
    assert "Stage classifier 56.3 reported 100.0" in text
    assert "Silver labels 62.7 reported 0.0" in text
    assert "verdict: Reproduced" in text
    assert re.findall('"../rate/(.*?)"', html) == [f"pairs-{n}.html" for n in (1, 2, 3)]


@pytest.mark.parametrize(("size", "first"), [(200, 100), (7, 3), (1, 0)])
def test_raters_get_the_recipes_that_the_book_does_not_show(make_results, size, first):
    results = make_results(size=size)
    assert rating_pages.first_rated(results) == first
    pages = rating_pages.pair_pages(results)
    for name, rival in rating_pages.RIVALS.items():
        shown = {i["title"]: {*i["a"], *i["b"]} for i in pages[name].page["items"]}
        assert shown == {
            f"Dish {n}": {f"{verb} the rice {n} times." for verb in ("Simmer", VERBS[rival])}
            for n in range(first, size)
        }
        assert not any(row in pages[name].html() for row in VERBS)


def test_results_that_lack_a_row_lack_its_page(make_results):
    some = make_results(verbs={row: VERBS[row] for row in (PLAN_AWARE, "NeuroLogic")})
    assert list(rating_pages.pair_pages(some)) == ["pairs-2"]
    assert rating_pages.pair_pages(make_results("none", verbs={})) == {}


def test_a_verdict_needs_the_paper_s_raters_and_items_for_both_rivals(rate, results, kept):
    beam, neurologic = (items_of(f"site/pairs-{n}.html") for n in (1, 2))
    assert liu_on_raters(results, kept).lacks == "Awaits raters"
    assert people_finding(results, "ratnigs").endswith("ratnigs (there is no such folder).")
    kept.mkdir()
    assert people_finding(results, kept) == "No person has rated these recipes."
    for items, raters, given, counts in [
        (beam[:8], RATERS[:1], for_plan_aware, "Beam: 1 rater, 8 items; NeuroLogic: no raters"),
        (beam, RATERS, for_plan_aware, "Beam: 3 raters, 100 items; NeuroLogic: no raters"),
        (neurologic, RATERS[:2], for_plan_aware, "NeuroLogic: 2 raters, 100 items"),
        (neurologic[1:], RATERS[2:], for_plan_aware, "3 raters, 100 items, 99 complete"),
        (neurologic[:1], RATERS[2:], lambda i: for_plan_aware(i)[:2], "99 complete"),
    ]:
        answer(rate, items, raters, given)
        claim = liu_on_raters(results, kept)
        assert claim.verdict == "Not tested"
        assert counts in claim.lacks
        assert "too few for a verdict" in people_finding(results, kept)
    answer(rate, neurologic)
    assert liu_on_raters(results, kept).verdict == "Reproduced"


def test_ratings_of_other_results_are_named_and_set_nothing(rate, results, make_results, run, kept):
    rating_pages.write_pages(results, Path("site"), Path(), run.settings.data, run.store.root)
    pages = [items_of(f"site/{name}.html") for name in ("pairs-1", "pairs-2", "stages")]
    answer(rate, pages[0] + pages[1])
    answer(rate, pages[2][1:], given=lambda _: run.schema.names[:1])
    assert "3 raters, 299 items" in liu_on_classifier(results, kept).lacks
    other = make_results("other", verbs=VERBS | {PLAN_AWARE: "Boil"}, corpus="another")
    assert liu_on_raters(other, kept).lacks == "Awaits raters"
    assert liu_on_classifier(other, kept).lacks == "Awaits raters"
    finding = people_finding(other, kept)
    assert finding.startswith("No person has rated these recipes. Skipped ratings: ")
    assert all(f"{items[0]['study']} (of other texts)" in finding for items in pages)


def export(rate, results, rival, out):
    """The rival is on the side that the book's own pages give to plan-aware decoding."""
    a, b = (results.folder / f"outputs/{VERBS[row]}.jsonl" for row in (rival, PLAN_AWARE))
    assert rate("export", "--a", a, "--b", b, "--out", out)[0] == 0
    return items_of(out) if out.endswith(".html") else read_rows(Path(out))


def test_people_s_ratings_of_exported_outputs_count_too(rate, results, kept):
    few = items_of("site/pairs-1.html")[:5]
    answer(rate, few)
    for rival in ("Beam", "NeuroLogic"):
        items = export(rate, results, rival, f"{rival}.html")
        answer(rate, items, given=lambda i: "15b" if for_plan_aware(i) == "51a" else "51a")
    assert liu_on_raters(results, kept).verdict == "Contradicted"
    assert "lower on fluency and lower on quality" in people_finding(results, kept)
    assert f"{few[0]['study']} (another has more answers)" in people_finding(results, kept)


def test_a_model_s_answers_fill_its_own_table_and_never_people_s(rate, results, make_results, kept):
    for rival in ("Beam", "NeuroLogic"):
        answer(rate, export(rate, results, rival, f"{rival}.jsonl"))
    assert liu_on_raters(results, kept).lacks == "Awaits raters"
    assert people_finding(results, kept).count("(a model judge's)") == 2
    assert rating_pages.judge_finding(results) == "No model has judged these recipes."

    for key in Path().glob(f"study-*{KEY_SUFFIX}"):  # a key has no answers
        write_json(kept / key.name, read_json(key))
    labels = labels_in(kept.rename("labels").resolve().parent)
    judged = make_results("judged", verbs=VERBS | {"NeuroLogic": "Fling"}, labels=labels)
    assert rating_pages.judge_finding(judged) == (
        "A model judge rated plan-aware recipes against beam search's (3 raters, 100 items), "
        "and found them higher on fluency and higher on quality."
    )


def test_in_a_notebook_a_link_holds_its_page_and_the_key_is_kept(results, kept, monkeypatch):
    shown, names = [], {}
    monkeypatch.setattr(display, "display", lambda html: shown.append(html.data))
    monkeypatch.setattr(settings, "KEYS", keys := Path("build/keys"))
    for cell in jupytext.read(CHAPTER).cells:
        exec(cell.source if cell.cell_type == "code" else "", names)
        names |= {"folder": results.folder, "ratings": kept}
    pages = re.findall(r'download="[\w-]+\.html" href="data:[^,]+,([^"]+)', "".join(shown))
    ids = [re.search('"study": "(.*?)"', unquote(page))[1] for page in pages]
    assert len(ids) == 3
    assert {read_json(key)["study"] for key in keys.iterdir()} == set(ids)


def test_ratings_of_the_first_release_are_named_as_skipped(results):
    finding = people_finding(results, "tests/releases/7d7e6bc/ratings")  # from the checkout
    assert finding.endswith("Skipped ratings: study-79275d10b64f (of other texts).")
