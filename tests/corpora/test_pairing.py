import pytest

from recipeplan.corpora.reading import pair_records
from recipeplan.errors import RecipeplanError


def records(file, rows):
    """From rows such as "id:title:ingredient", with commas between them."""
    fields = ([*row.split(":"), ""] for row in rows.split(","))
    return [
        {"id": id_, "title": title, "ingredients": [item], "number": n, "place": f"{file}{n}"}
        for n, (id_, title, item, *_) in enumerate(fields, 1)
    ]


def paired(references, predictions, *skip_bad, **options):
    pairs = pair_records(records("r", references), records("p", predictions), *skip_bad, **options)
    return " ".join(reference["place"] + prediction["place"] for reference, prediction in pairs)


@pytest.mark.parametrize(
    ("references", "predictions", "pairs", "warning"),
    [
        (":Mom's Pie,:Jam", ":mom ’s pie.,:JAM", "r1p1 r2p2", ""),
        (":Tea,:Tea", ":Tea,:Tea", "r1p1 r2p2", ""),
        ("t:Tea,j:Jam", "j:,t:", "r1p2 r2p1", ""),
        (":,:", ":Jam,:Tea", "r1p1 r2p2", ""),
        ("t:Tea,j:Jam", ":,:", "r1p1 r2p2", "Only the references have ids"),
        (":Tea,:Jam", ":Jam,:Tea", "r1p2 r2p1", "paired by title"),
        ("1:Tea,2:Jam", "1:Jam,2:Tea", "r1p2 r2p1", "paired by title"),
        ("t:Tea,j:Jam", ":Jam,:Tea", "r1p2 r2p1", "paired by title"),
        (":Tea:mint,:Tea:sage", ":Tea:sage,:Tea:mint", "r1p2 r2p1", "paired by title"),
        (":Tea:mint,:Jam:figs", "::figs,::mint", "r1p2 r2p1", "paired by title"),
        (":Tea,:Jam", ":Jam", "r2p1", "1 of 2 references have no prediction"),
    ],
)
def test_each_dish_gets_its_own_prediction(caplog, references, predictions, pairs, warning):
    assert paired(references, predictions) == pairs
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize(
    ("references", "predictions", "message"),
    [
        (":Tea,:Jam", ":Tea,:Pie", r"p2: 'Pie' would be paired with 'Jam' \(r2\)"),
        ("t:Tea", "t:Pie", "p1: 'Pie' would be paired with 'Tea'"),
        (":Tea,:Jam", ":Jam,:Pie", "p2: .* no reference has the title 'Pie'"),
        (":Tea,:Jam", ":Jam,:", "p2: .* has no title"),
        (":Tea,:Jam", ":Jam,:Jam", "p2: 'Jam' is also at p1"),
        (":Tea,:Tea,:Jam", ":Tea,:Jam,:Tea", "p1: .* 2 references could be 'Tea'"),
        (":Tea,:Jam", ":", "2 references and 1 predictions"),
    ],
)
def test_what_titles_cannot_settle_is_refused_with_its_place(references, predictions, message):
    with pytest.raises(RecipeplanError, match=message):
        paired(references, predictions)


def test_titles_that_are_meant_to_differ_decide_nothing():
    assert paired(":Tea,:Jam", ":Jam,:Pie", check_titles=False) == "r1p1 r2p2"


def test_skip_bad_names_and_skips_another_dish(caplog):
    assert paired(":Tea,:Jam", ":Tea,:Pie", True) == "r1p1"
    assert "p2: 'Pie'" in caplog.text
    with pytest.raises(RecipeplanError, match="none of the predictions"):
        paired(":Tea", ":Pie", True)


def test_by_id_a_few_references_take_their_own_of_many_predictions(caplog):
    assert paired("j:Jam", "t:,j:,p:") == "r1p2"
    assert "2 of 3 predictions have no reference" in caplog.text
    with pytest.raises(RecipeplanError, match="no reference has the id 't'"):
        paired("j:Jam,x:Pie", "t:,j:,p:")
