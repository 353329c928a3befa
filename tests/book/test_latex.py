import re
import shutil
import subprocess

import pytest

from recipeplan.book.cells import INTERVALS, as_document, as_latex, cell, reported
from recipeplan.metrics.statistics import Difference, Score

SENTENCE = "Stir the sauce over a low heat until it is thick enough to coat the back of a spoon. "
ODD = (
    r"*[x] \end{table} 100% & $5 #1 a_b ~^<|> ⅓ cup, 350 °F, α ≥ τ ✓✗≠†●◆◇ Phở «ðø» 豆腐 🍜"
    + "\n\n\x07"
)
TABLES = {
    "narrow": [["Beam", Score(6.1, 5.0, 7.2), reported(12.2)]],
    "wide": [["Nearest recipe, copied", *[Difference(-1.2, 0.55, 100)] * 6]] * 6,
    "wordy": [[SENTENCE, SENTENCE * 3, 1]] * 4,
    "tall": [[f"setting_{n}", n] for n in range(30)],
    "long": [[SENTENCE * 2, "cooking"]] * 40,
    "odd": [[ODD, ODD]] * 2,
}


def latex(rows, caption="Table 4. Results"):
    cells = [list(map(cell, row)) for row in rows]
    return as_latex(["Method", *["Plan match"] * (len(rows[0]) - 1)], cells, caption, INTERVALS)


@pytest.mark.parametrize(
    ("caption", "start"),
    [
        ("Table 4. Results", "The paper’s Table 4. Results."),
        ("Tables 1 and 3", "The paper’s Tables 1 and 3."),
        ("What held?", "What held?"),
    ],
)
def test_a_caption_leaves_numbering_to_latex_and_describes_the_file(caption, start):
    text = " ".join(latex(TABLES["narrow"], caption).split())
    assert f"\\caption{{{start} Figures in brackets are 95\\% intervals.}}" in text
    assert "6.1 (5.0, 7.2)" in text


def test_a_table_has_a_label_and_is_never_scaled_down():
    assert r"\label{tab-4-results}" in latex(TABLES["narrow"])
    assert r"\begin{table}" in latex(TABLES["tall"])
    assert r"\begin{table*}" in latex(TABLES["wide"])
    assert "resizebox" not in latex(TABLES["wide"])


def test_no_character_is_lost():
    assert "1/3 cup" in latex([["⅓ cup of Phở 豆"]])
    assert "Pho (U+8C46)" in latex([["⅓ cup of Phở 豆"]])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
@pytest.mark.parametrize("name", TABLES)
def test_every_shape_of_table_compiles_and_fits_the_page(tmp_path, name):
    table = latex(TABLES[name], ODD if name == "odd" else "Table 4. A")
    (tmp_path / "a.tex").write_text(as_document(table), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "a.log").read_text(errors="replace")
    assert done.returncode == 0, log[-1500:]
    assert re.findall("Overfull.*|Float too large.*|Missing character.*", log) == []
