"""Web pages as Markdown, which keeps their tables, lists and links."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import takewhile
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

MAX_DEPTH = 150
MAX_CELLS = 2_000_000
"""Of one table, with its merged cells taken apart."""
_HIDDEN = {"script", "style", "nav", "footer", "template", "noscript", "select"}
_GUIDES = {"column-headers-background", "row-headers-background", "row-header", "freezebar-cell"}
"""The classes of the letters and numbers that Google Sheets puts around its cells."""
_BLOCKS = {
    "main",
    "header",
    "aside",
    "address",
    "figure",
    "details",
    "summary",
    "dd",
    "caption",
    "tr",
    "td",
    "th",
}
_HEADINGS = [f"h{level}" for level in range(1, 7)]
_MARKUP = re.compile(r"^(?=\s*(?:#{1,6} |```|~~~|[-=]+$))")
_ICON = re.compile(r"\b(?:(check|checkmark|tick)|cross|times|xmark)\b")

Grid = list[list[Tag | None]]


def as_markdown(markup: bytes | str) -> str:
    page = BeautifulSoup(markup, "lxml")
    home = page.select_one("head base[href], head link[rel=canonical][href]")
    depths = {id(page): 0}
    for tag in page.find_all(True):
        if tag.decomposed:
            continue
        depths[id(tag)] = depths[id(tag.parent)] + 1
        if tag.name in _HIDDEN or _GUIDES.intersection(tag.get_attribute_list("class")):
            tag.decompose()
        elif tag.name in ("img", "svg", "i", "span") and (label := _label(tag)) is not None:
            tag.clear(decompose=True)
            tag.name, tag.string = "span", label
        elif tag.name == "sup" and tag.get_text()[:1].isdigit():  # a footnote's number is no part of a price
            tag.insert(0, "^")
        elif tag.name == "a":
            _resolve(tag, str(home["href"]) if home else "")
        if depths[id(tag)] > MAX_DEPTH and not tag.decomposed:  # tags that are never closed nest without end
            tag.insert_before(" ")
            tag.unwrap()
    if page.title:  # it heads the page until a first-level heading takes its place
        page.title.name = "h1"
    plain = ["b", "strong", "i", "em", "video"]
    return _Converter(heading_style="atx", bullets="-", strip=plain, wrap=True, wrap_width=None).convert_soup(
        page
    )


def _label(tag: Tag) -> str | None:
    """What a picture or an icon stands for, such as the tick in a table."""
    if tag.name in ("i", "span") and (tag.find(True) or tag.get_text(strip=True)):
        return None
    names = (tag.get("alt"), tag.get("aria-label"), tag.get("title"), tag.title and tag.title.get_text())
    if (
        not any(names)
        and tag.find_parent("td")
        and (icon := _ICON.search(" ".join(tag.get_attribute_list("class"))))
    ):
        return "✓" if icon[1] else "✗"
    return next((f" {name} " for name in names if name), "" if tag.name in ("img", "svg") else None)


def _resolve(link: Tag, home: str) -> None:
    address, link.attrs = str(link.get("href", "")).strip(), {}
    heading = link.find_parent(_HEADINGS)
    if heading and not any(map(str.isalnum, link.get_text())):  # the mark by which a heading links to itself
        link.clear(decompose=True)
    elif address and not address.lower().startswith(("#", "javascript:", "data:")):
        with suppress(ValueError):
            address = urljoin(home, address)
        address = address.replace(" ", "%20")
        if not (heading := heading or link.find(_HEADINGS)):
            link["href"] = address
        elif heading.name != "h1" and "#" not in address:  # or it leads to this page, or the site's first
            heading.insert_after(below := Tag(name="p"))
            below.string = address


class _Converter(MarkdownConverter):
    """The library's own tables misplace the cells beside a merged one, and know only one row of headers."""

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> str:
        within: set[str] = parent_tags or set()
        if node.name == "table" and "_inline" not in within and (grid := _grid(node)):
            return self._table(node, grid)
        if node.name in ("td", "th") and "_inline" not in within:  # of a table that only lays the page out
            node.name = "div"
        text: str = super().process_tag(node, within)  # type: ignore[misc]
        return f"{text.rstrip()}; " if node.name == "tr" and "_inline" in within else text

    def get_conv_fn(self, tag_name: str) -> Any:
        return super().get_conv_fn("div" if tag_name in _BLOCKS else tag_name)  # type: ignore[misc]

    def escape(self, text: str, parent_tags: set[str]) -> str:
        return _MARKUP.sub(r"\\", text).replace("\xa0", " ")

    def _table(self, table: Tag, grid: Grid) -> str:
        """A row that is one wide cell titles the rows below it, which get the header again."""
        cells = {id(cell): cell for row in grid for cell in row if cell}
        words = {id(None): ""} | {key: self._line(cell) for key, cell in cells.items()}
        grid = [row for row in grid if any(words[id(cell)] for cell in row)]
        head = _head([row for row in grid if not _is_banner(row)])
        names = [
            " ".join(dict.fromkeys(words[id(cell)] for cell in column)) for column in zip(*head, strict=True)
        ]
        header = [_row(names or [""] * len(grid[0])), _row(["---"] * len(grid[0]))] if grid else []
        caption = table.find("caption", recursive=False)
        titles, lines, is_open = [self._line(caption)] if isinstance(caption, Tag) else [], [], False
        for row in grid:
            if _is_banner(row):
                titles, is_open = [*titles, words[id(row[0])]], False
            elif not any(row is one for one in head):
                lines += [] if is_open else ["", ". ".join(titles), *header]
                lines.append(_row([words[id(cell)] for cell in row]))
                titles, is_open = [], True
        return "\n".join(["", "", *(lines or header[:1]), "", *titles, "", ""])

    def _line(self, cell: Tag) -> str:
        return " ".join(self.process_tag(cell, {"_inline"}).split()).replace("|", "\\|")


def _grid(table: Tag) -> Grid:
    """The cell at each place, a merged one at each that it covers. Empty if the table only lays out the page."""
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    found = [row.find_all(["td", "th"], recursive=False) for row in rows]
    has_headers = any(cell.name == "th" for cells in found for cell in cells)
    is_flat = len(rows) < 2 or max(map(len, found)) < 2
    holds_pages = not has_headers and table.find(["table", *_HEADINGS[:2]])
    if is_flat or holds_pages or table.get("role") == "presentation":
        return []
    places: dict[tuple[int, int], Tag] = {}
    width = 0
    for down, cells in enumerate(found):
        across = 0
        for cell in cells:
            while (down, across) in places:
                across += 1
            tall, wide = min(_span(cell, "rowspan"), len(rows) - down), _span(cell, "colspan")
            width = max(width, across + 1)
            if len(places) + tall * wide > MAX_CELLS or width * len(rows) > MAX_CELLS:
                raise ValueError(f"a table has over {MAX_CELLS:,} cells")
            places |= {(down + y, across + x): cell for y in range(tall) for x in range(wide)}
    return [[places.get((down, across)) for across in range(width)] for down in range(len(rows))]


def _head(rows: Grid) -> Grid:
    """The rows that name the columns. Word marks none, so there it is the first, and more if it has merged cells."""
    marked = list(takewhile(lambda row: all(map(_may_head, row)), rows[:-1]))
    if marked or not rows:
        return marked
    first = [cell for cell in rows[0] if cell]
    if [cell.name for cell in first] == ["th", "td"]:  # each row has its own header
        return []
    depth = max(max(_span(cell, "rowspan"), min(_span(cell, "colspan"), 2)) for cell in first)
    return rows[: min(depth, max(len(rows) - 1, 1))]


def _may_head(cell: Tag | None) -> bool:
    return not cell or cell.name == "th" or not cell.get_text(strip=True) or bool(cell.find_parent("thead"))


def _is_banner(row: list[Tag | None]) -> bool:
    return row[0] is row[-1]


def _span(cell: Tag, name: str) -> int:
    stated = str(cell.get(name, "")).strip()[:5]
    return min(max(int(stated), 1), 1000) if stated.isdecimal() else 1


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cell.strip() for cell in cells)} |"
