"""A Sphinx extension that indexes what a reader sees, and puts the papers' results first."""

from collections.abc import Iterator
from typing import Any

from bs4 import BeautifulSoup
from docutils import nodes
from myst_nb.sphinx_ import HideCodeCellNode
from sphinx import addnodes

from recipeplan.report.anchors import paper_number


def setup(app: Any) -> dict[str, bool]:
    app.connect("builder-inited", _index_readable_text)
    return {"parallel_read_safe": True}


def _index_readable_text(app: Any) -> None:
    if index := getattr(app.builder, "index_page", None):  # Sphinx has no event for this
        app.builder.index_page = lambda page, tree, title: index(page, _readable(tree), title)


def _readable(doctree: Any) -> Any:
    """A copy without hidden code, in which a table's cells are words apart."""
    copy = doctree.deepcopy()
    results: dict[str, str] = {}
    for hidden in list(copy.findall(HideCodeCellNode)):
        hidden.parent.remove(hidden)
    for caption in copy.findall(nodes.caption):
        if (number := paper_number(caption.astext())) and caption.parent["ids"]:
            results.setdefault(number, caption.parent["ids"][0])
    for raw in list(copy.findall(nodes.raw)):
        html = BeautifulSoup(f"<div>{raw.astext()}</div>", "html.parser")
        for name, target in _numbered_tables(html):
            results.setdefault(name, target)
        raw.parent.replace(raw, nodes.Text(html.get_text(" ")))
    entries = [("single", name, target, "main", None) for name, target in results.items()]
    copy += addnodes.index(entries=entries)  # Sphinx ranks these above titles and text
    return copy


def _numbered_tables(html: Any) -> Iterator[tuple[str, str]]:
    """A paper's table is found by its number, and by the names of its rows and columns."""
    caption = html.select_one(".result-caption[id]")
    if caption and (number := paper_number(caption.get_text())):
        for name in (number, *(head.get_text() for head in html.select("th + th, tbody th"))):
            yield name, caption["id"]
