"""The book's Sphinx extension: anchors for results, links to code and sources, and MathML."""

import re
from html import unescape
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert

from recipeplan.report.anchors import anchor, paper_number, unused

_CAPTION = re.compile(r'<p class="result-caption">(.*?)</p>', re.DOTALL)


def setup(app: Any) -> dict[str, bool]:
    app.add_config_value("page_links", {}, "html")
    app.connect("doctree-resolved", _link_captions)
    app.connect("doctree-resolved", _link_page)
    app.connect("html-page-context", _drop_thebe, priority=900)
    # With MathML, a page needs no script to show its equations.
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))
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


def _link_page(app: Any, doctree: Any, page: str) -> None:
    if links := app.config.page_links.get(page):
        line = nodes.paragraph(classes=["page-links"])
        for text, address in links.items():
            line += [nodes.reference("", text, refuri=address), nodes.Text(" ")]
        doctree.next_node(nodes.section).insert(1, line)


def _inline(writer: Any, node: Any) -> None:
    writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def _block(writer: Any, node: Any) -> None:
    writer.body.append(f'<div class="equation">{convert(node.astext(), display="block")}</div>')
    raise nodes.SkipNode


def _drop_thebe(app: Any, page: str, template: str, context: Any, doctree: Any) -> None:
    """Its scripts are unused, and fail on every page."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]
