"""A Sphinx extension that gives each table and figure an anchor, and a link to its code."""

import re
from html import unescape
from typing import Any

from docutils import nodes

from recipeplan.report.anchors import anchor, paper_number, unused

_CAPTION = re.compile(r'<p class="result-caption">(.*?)</p>', re.DOTALL)


def setup(app: Any) -> dict[str, bool]:
    app.connect("doctree-resolved", _link_captions)
    return {"parallel_read_safe": True}


def _link_captions(app: Any, doctree: Any, page: str) -> None:
    taken = set(doctree.ids)
    for cell in list(doctree.findall(lambda node: _is(node, "cell_code"))):
        _link_cell(cell, taken)


def _link_cell(cell: Any, taken: set[str]) -> None:
    code = ""
    if source := cell.next_node(lambda node: _is(node, "cell_code_source")):
        source["ids"] = [f"code-{cell['cell_index']}"]
        code = f' <a class="code-link" href="#{source["ids"][0]}">Code</a>'

    def table(found: re.Match[str]) -> str:
        name, *short = _names(unescape(found[1]), "tab", taken)
        spans = "".join(f'<span id="{one}"></span>' for one in short)
        permalink = f'<a class="headerlink" href="#{name}" title="Link to this table">#</a>'
        return f'<p id="{name}" class="result-caption">{found[1]}{spans}{code}{permalink}</p>'

    for raw in list(cell.findall(nodes.raw)):
        raw[:] = [nodes.Text(_CAPTION.sub(table, raw.astext()))]
    for caption in list(cell.findall(nodes.caption)):
        figure = caption.parent
        if figure.next_node(nodes.image) or re.search("<(img|svg)", figure.astext()):
            figure["ids"][:0] = _names(caption.astext(), "fig", taken)
            caption += nodes.raw("", code, format="html")
        else:  # MyST-NB makes a figure of each of the cell's outputs, even a sentence
            figure.parent.replace(figure, [part for part in figure if part is not caption])


def _names(caption: str, prefix: str, taken: set[str]) -> list[str]:
    """A page's first result with a paper's number also has the short name, such as ``tab-4``."""
    number = paper_number(caption)
    prefix = "fig" if number.startswith("Figure") else prefix
    names = [unused(anchor(caption, prefix), taken)]
    if number and (short := anchor(number, prefix)) not in {*taken, *names}:
        names.append(short)
    taken.update(names)
    return names


def _is(node: Any, element: str) -> bool:
    return isinstance(node, nodes.container) and node.get("nb_element") == element
