"""The report: the chapters' prose and results, arranged as a paper and printed by Chromium.

``report`` in _config.yml lists each section's chapters and tags. A cell's tag sends it elsewhere
than its chapter, and holds for a whole section if the cell starts with that section's heading.
"""

import os
import re
import shutil
import subprocess
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from html import escape
from importlib.metadata import version
from itertools import count
from pathlib import Path
from string import ascii_uppercase
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
from bs4 import BeautifulSoup
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pybtex.database import parse_file
from pybtex.richtext import Text
from pybtex.style.formatting.plain import Style

from recipeplan.book.building import not_ours, read_config
from recipeplan.book.cells import BRACKETED, INTERVALS
from recipeplan.book.executing import tags
from recipeplan.errors import RecipeplanError
from recipeplan.store.results import Results

_ONLY_ON_A_SCREEN = ".site, .switcher, .headerlink, a[download], script, summary, source"
_HEADING = re.compile(r"h\d")
_STANDS_FOR = re.compile(r"((?:Table|Figure)s? \d+(?: and \d+)?)[.,]? *")
_OUR_NUMBER = re.compile(r"(?<!['’]s )(?<![Tt]heir )(?<![Ii]ts )(?<!own )\b(?:Table|Figure) \d+\b")
_CHROMIUMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_PRINTING = (
    "--headless",
    "--disable-background-networking",
    "--no-pdf-header-footer",
    "--generate-pdf-document-outline",
)


def report_html(root: Path, notebooks: Mapping[str, Any], results: Results) -> str:
    config = read_config(root)
    outline = config["report"]
    paper = _arranged(outline["sections"], notebooks)
    _refer(paper, _number_results(paper, outline["papers"]), outline["papers"])
    paper.find(id="references").insert_after(_references(root / "references.bib", paper))
    commits = sorted({job["commit"] or "unknown" for job in results.about["jobs"].values()})
    made = f"recipeplan {version('recipeplan')}, with results computed at {', '.join(commits)}"
    lines = [config["author"], made, *([] if results.is_ours else [not_ours(results)])]
    sheets = (root / "chapters" / "_static" / f"{name}.css" for name in ("book", "report"))
    style = "".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
    # With matplotlib's typeface, the pages break alike on every machine.
    style = style.replace("FONTS", Path(matplotlib.get_data_path(), "fonts", "ttf").as_uri())
    title, byline = escape(outline["title"]), "<br>".join(map(escape, lines))
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<style>{style}</style><body><h1>{title}</h1><p class="byline">{byline}</p>{paper}'
    )


def _parsed(html: str) -> Any:
    return BeautifulSoup(html, "html.parser")


def _math(tex: str, options: Mapping[str, Any]) -> str:
    return str(convert(tex, display="block" if options["display_mode"] else "inline"))


def _blocks(cell: Any) -> list[Any]:
    """A cell's paragraphs, headings and outputs, less what works only on a screen."""
    if cell.cell_type == "markdown":
        reader = MarkdownIt("commonmark", {"typographer": True}).enable(["table", "smartquotes"])
        text = re.sub(r"\b([Tt]his)\s+(page|chapter)\b", r"\1 section", cell.source)
        page = _parsed(reader.use(dollarmath_plugin, renderer=_math).render(text))
    else:
        html = "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)
        page = _parsed(html.replace(INTERVALS, BRACKETED))
    for element in page.select(_ONLY_ON_A_SCREEN):
        element.extract()
    for folded in page("details"):
        folded.unwrap()
    return list(page.find_all(recursive=False))


def _placed(name: str, notebook: Any, places: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Each block with its place: "body", "site", "appendix", or a tag that a section lists."""
    sections, labels = {"h0": "body"}, []  # the place of each heading that is still open
    for cell in notebook.cells:
        own, is_first = next((tag for tag in tags(cell) if tag in places), None), True
        for block in _blocks(cell):
            if block.name == "p" and not block.text.strip():
                labels += block.select("span[id]")
                continue
            if _HEADING.fullmatch(block.name):
                sections = {level: to for level, to in sections.items() if level < block.name}
                own = sections[block.name] = (is_first and own) or sections[max(sections)]
            block.extend(labels)
            block["data-chapter"], labels, is_first = name, [], False
            yield own or sections[max(sections)], block


def _arranged(outline: Mapping[str, list[str]], notebooks: Mapping[str, Any]) -> Any:
    """The sections and then the appendices, under numbered headings."""
    listed = {part for parts in outline.values() for part in parts}
    places = {"site", "body", "appendix", *listed - notebooks.keys()}
    body, appendices, titles = defaultdict(list), defaultdict(list), {}
    for name, notebook in notebooks.items():
        for place, block in _placed(name, notebook, places):
            if block.name == "h1":
                titles[name] = block.text
            elif place == "appendix":
                appendices[name].append(block)
            elif place == "body":
                body[name].append(block)
            elif body[place] or not _HEADING.fullmatch(block.name):  # the section has a heading
                body[place].append(block)
    paper, numbers = _parsed(""), count(1)

    def add(level: int, title: str, name: str, blocks: list[Any]) -> None:
        paper.append(_parsed(f'<h{level} id="{name}">{escape(title)}</h{level}>'))
        for block in blocks:
            if _HEADING.fullmatch(block.name):
                block.name = "h4"
            paper.append(block)

    for title, parts in outline.items():
        if parts == ["abstract"]:
            add(2, title, "abstract", body["abstract"])
        elif len(parts) == 1:
            add(2, f"{next(numbers)} {title}", parts[0], body[parts[0]])
        else:
            add(2, f"{(number := next(numbers))} {title}", f"section-{number}", [])
            for n, part in enumerate(filter(body.get, parts), 1):
                add(3, f"{number}.{n} {titles.get(part, part.capitalize())}", part, body[part])
    add(2, "References", "references", [])
    for letter, (name, blocks) in zip(ascii_uppercase, appendices.items(), strict=False):
        add(2, f"Appendix {letter}: {titles[name]}", f"more-{name}" if body[name] else name, blocks)
    for heading in paper("h4"):  # of a section that has all gone elsewhere
        if not (after := heading.find_next_sibling()) or after.name in ("h2", "h3"):
            heading.extract()
    return paper


def _chapter(element: Any) -> str:
    """The chapter that it came from. A heading of the report's own has none."""
    holders = (one for one in (element, *element.parents) if one.name)
    return next((one["data-chapter"] for one in holders if one.has_attr("data-chapter")), "")


def _number_results(paper: Any, papers: Mapping[str, str]) -> dict[tuple[str, str], str]:
    """Number each caption. Gives our first number for a chapter's or a paper's "Table 4"."""
    for table in paper.find_all("table", recursive=False):  # in the prose, so it has no caption
        heading = table.find_previous(_HEADING)
        title = heading.text.lstrip("0123456789. ").split(": ")[-1]
        table.insert_before(caption := paper.new_tag("p", attrs={"class": "result-caption"}))
        caption.string = title if heading.name == "h4" else f"{title}, by {table.th.text.lower()}"
    counts: Counter[str] = Counter()
    ours: dict[tuple[str, str], str] = {}
    for caption in paper.select(".result-caption"):
        kind = "Figure" if caption.find_next_sibling().name == "picture" else "Table"
        counts[kind] += 1
        number = caption["data-number"] = f"{kind} {counts[kind]}"
        if theirs := _STANDS_FOR.match(text := caption.text):
            authors = papers.get(_chapter(caption), papers["others"])
            for where in (_chapter(caption), authors):
                ours.setdefault((where, theirs[1]), number)
            number, text = f"{number} (for {authors}’s {theirs[1]})", text[theirs.end() :]
        caption.string = f"{number}. {text[:1].upper()}{text[1:]}"
    return ours


def _refer(paper: Any, ours: Mapping[tuple[str, str], str], papers: Mapping[str, str]) -> None:
    """Put our numbers in the prose, and give each link the number of what it leads to."""

    def renumbered(text: str, chapter: str) -> str:
        authors = papers.get(chapter, papers["others"])

        def number(at: re.Match[str]) -> str:
            return ours.get((chapter, at[0])) or ours.get((authors, at[0]), f"{authors}’s {at[0]}")

        return _OUR_NUMBER.sub(number, text.replace("\n", " "))

    for text in paper.find_all(string=_OUR_NUMBER):
        if not text.find_parent(class_="result-caption"):
            text.replace_with(renumbered(text, _chapter(text)))
    for element in paper.select("[data-chapter] [id]"):  # two chapters may use one name
        element["id"] = f"{_chapter(element)}-{element['id']}"
    for link in paper.select("a[href]:not([href^='https:'])"):
        page, _, label = link["href"].partition("#")
        name = "-".join(filter(None, [Path(page).stem or _chapter(link), label]))
        if target := paper.find(id=name):
            link["href"], number = f"#{name}", _number_of(target)
            if _OUR_NUMBER.fullmatch(link.text) and target.has_attr("data-number"):
                link.string = number
            elif number and not _OUR_NUMBER.fullmatch(link.text) and number != _number_of(link):
                link.insert_after(f" ({number})")
        else:
            link.unwrap()


def _number_of(element: Any) -> str:
    """A result's own, or that of the section that it is in."""
    heading = element if element.name in ("h2", "h3") else element.find_previous(["h2", "h3"])
    found = re.match(r"([\d.]+)|Appendix \w|", heading.text)
    assert found
    return str(element.get("data-number") or (f"Section {found[1]}" if found[1] else found[0]))


def _references(bibliography: Path, paper: Any) -> Any:
    """The works that the text cites by their first author and their year."""

    def bare(text: str) -> str:
        return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()

    text, works = bare(" ".join(paper.text.split())), parse_file(bibliography)
    cited = []
    for key, work in works.entries.items():
        surname = bare(str(Text(*work.persons["author"][0].rich_last_names[-1:])))
        if re.search(rf"\b{surname}( et al\.| and \w+)?s?,? \(?{work.fields['year']}", text):
            cited.append(key)
    items = (one.text.render_as("html") for one in Style().format_bibliography(works, cited))
    return _parsed(f'<ul class="references">{"".join(f"<li>{item}</li>" for item in items)}</ul>')


def find_chromium() -> str:
    if found := next(filter(None, map(shutil.which, _CHROMIUMS)), None):
        return found
    raise RecipeplanError(
        "make pdf prints the report with Chromium or Google Chrome, and finds neither. Install "
        "one, as with `sudo apt install chromium` or `brew install --cask google-chrome`"
    )


def print_report(html: str, target: Path) -> None:
    # Ubuntu's Chromium is a snap, which sees the home folder but neither /tmp nor a hidden one.
    with TemporaryDirectory(prefix="report-", dir=Path.cwd()) as scratch:
        page, printed = Path(scratch, "report.html"), Path(scratch, "report.pdf")
        page.write_text(html, encoding="utf-8")
        command = [find_chromium(), *_PRINTING, f"--print-to-pdf={printed}", page.as_uri()]
        if sys.platform == "linux" and os.geteuid() == 0:  # as in a container: it has no sandbox
            command.append("--no-sandbox")
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if not printed.exists():
            raise RecipeplanError(f"{command[0]} printed no report:\n{result.stderr}")
        shutil.move(printed, target)
