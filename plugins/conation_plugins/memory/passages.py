"""Markdown, text, HTML, PDF, Word and spreadsheet files, cut into passages that stand alone."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any
from unicodedata import normalize

from semantic_text_splitter import TextSplitter

from conation.errors import InputError, import_extra
from conation.reading.words import QUESTION_MARKS, STOPS, has_question_mark
from conation.tables import TABLE_SUFFIXES, Table, open_tables, read_text, unpacking

PASSAGE_CHARACTERS = 800
HTML_SUFFIXES = (".html", ".htm")
TEXT_SUFFIXES = (".txt", ".text")
OFFICE_SUFFIXES = (".pdf", ".docx")
"""These need the extra `documents`."""
SUFFIXES = (".md", ".markdown", ".mdx", *TEXT_SUFFIXES, *HTML_SUFFIXES, *OFFICE_SUFFIXES, *TABLE_SUFFIXES)
MAX_PAGES = 5000

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\n(?:#.*\n)*\w[\w -]*[:=](?s:.*?)\n\1(?:\n|\Z)")
_TITLE = re.compile(r"^title ?[:=] *(.+)", re.MULTILINE)
_UNSEEN = re.compile(r"<!--(?s:.{0,2000}?)-->|\bdata:[\w/+.-]{1,60};base64,[\w+/=]+")
_TABLE_HEADER = re.compile(r"(?:.*\n){1,4}?(?=.*\|)(?!  )[ |:-]{3,}\n")
_PADDING = re.compile(r"(?<= ) +|(?<=---)-+")
_REFERENCE = re.compile(r"(`+)(?s:.{1,2000}?)\1|\[([^][]{1,999})\](?:\[([^][]{0,999})\]|(?![(:]))")
ADDRESS = re.compile(r"(?<=\])\([^\s]+\)|\bhttps?://\S+")
_WITHIN_ADDRESS = "\ue001"
_COMPONENT = re.compile(r"""<(/?)([A-Z][\w.]*)((?:[^<>"'{]|"[^"]*"|'[^']*'|\{(?:[^{}]|\{[^{}]*\})*\})*+)>""")
_CAPTION = re.compile(
    r"""\b(?:title|label|summary|question|heading|header|caption)=\{?(["'`])(.+?)\1""", re.S
)
_REMARK = re.compile(r"""\b(?:description|answer|text|content|tip)=\{?(["'`])(.+?)\1""", re.S)
_FENCED = re.compile(r"(^ *```(?s:.*?)^ *```|`[^`\n]+`(?!\}))", re.MULTILINE)
_SCRIPT = re.compile(
    r"""^(?:import .*["'];?|export (?:const|default) .*)$|\{/\*(?s:.{0,2000}?)\*/\}""", re.MULTILINE
)
_SECTION_END = "\ue000"

Block = tuple[int, str]
"""A heading's level and words, or 0 and a paragraph."""


def read_passages(path: Path, *, is_named: bool = True) -> list[tuple[str, str]]:
    """Each passage of a file, as the headings above it and its own text. A file that is not named is in a folder."""
    suffix = path.suffix.lower()
    blocks: Iterable[Block]
    if suffix in HTML_SUFFIXES:
        with unpacking(path):
            blocks = _html_blocks(path.read_bytes())
    elif suffix in OFFICE_SUFFIXES:
        blocks = _office_blocks(path)
    elif suffix in TABLE_SUFFIXES:
        blocks = _table_blocks(path, is_named)
    else:
        text = "\n".join(line.rstrip() for line in read_text(path).replace("\xa0", " ").splitlines())
        text = _without_components(text) if suffix == ".mdx" else text
        paragraphs = ((0, paragraph) for paragraph in text.split("\n\n"))
        blocks = paragraphs if suffix in TEXT_SUFFIXES else _markdown_blocks(text)
    passages: list[tuple[str, str]] = []
    headings: dict[int, str] = {}
    has_room = False
    for level, words in _with_lead_ins(blocks):
        if level:
            headings = {above: title for above, title in headings.items() if above < level}
            headings |= {} if words == _SECTION_END else {level: words}
            has_room = False
            continue
        for piece in _pieces(words):
            if has_room and len(passages[-1][1]) + len(piece) < PASSAGE_CHARACTERS:
                passages[-1] = (passages[-1][0], f"{passages[-1][1]}\n\n{piece}")
            else:
                passages.append((" > ".join(title[:200] for title in headings.values()), piece))
            # With no heading to say that paragraphs belong together, only a short one joins the next.
            has_room = bool(headings) or len(passages[-1][1]) < 60
    return passages


def _with_lead_ins(blocks: Iterable[Block]) -> Iterator[Block]:
    """Keep a question with its answer, and a sentence that is set as a heading with nothing under it."""
    lead_in = ""
    for (level, words), (next_level, _) in pairwise([*(b for b in blocks if b[1].strip()), (1, "")]):
        if level:
            yield level, words
            if 0 < next_level <= level and words[-1] in STOPS:
                yield 0, words
        elif not (next_level or lead_in) and words.rstrip("*_\n").endswith((*QUESTION_MARKS, ":")):
            lead_in = f"{words}\n"
        else:
            yield 0, lead_in + words
            lead_in = ""


def _pieces(paragraph: str) -> Iterator[str]:
    """A paragraph, cut at the ends of lines or sentences if it is too long. Each part of a table has its header."""
    header, size = "", PASSAGE_CHARACTERS
    if table := _TABLE_HEADER.match(paragraph):
        header, paragraph = (_PADDING.sub("", part) for part in (table[0], paragraph[table.end() :]))
        longest = max(map(len, paragraph.split("\n")))
        size = max(size - len(header), min(longest + 1, 2 * size), size // 4)
    # The question mark in an address ends no sentence.
    paragraph = ADDRESS.sub(lambda address: address[0].replace("?", _WITHIN_ADDRESS), paragraph)
    for piece in TextSplitter(size).chunks(paragraph) or [""]:
        yield header + piece.replace(_WITHIN_ADDRESS, "?")


def _without_components(text: str) -> str:
    """MDX as Markdown. A component's title, such as an accordion's, heads what it holds."""
    opened: list[bool] = []

    def unwrap(tag: re.Match[str]) -> str:
        closes, caption, remarks = tag[1], _CAPTION.search(tag[3]), _REMARK.findall(tag[3])
        level = "#" * min(3 + sum(opened) + bool(caption), 6)
        if closes:
            return f"\n\n{level} {_SECTION_END}\n\n" if opened and opened.pop() else ""
        said, is_empty = "".join(f"\n\n{words}\n\n" for _, words in remarks), tag[3].endswith("/")
        opened.extend([] if is_empty else [bool(caption)])
        if caption is None:
            return said
        title = " ".join(caption[2].split())
        return f"\n\n{title}\n{said.lstrip()}" if is_empty else f"\n\n{level} {title}\n\n{said}"

    parts = _FENCED.split(text)
    parts[::2] = [_COMPONENT.sub(unwrap, _SCRIPT.sub("", part)) for part in parts[::2]]
    # MDX has no indented code, and authors indent what a component holds.
    return "".join(
        re.sub(r"(?m)(?<=\n) +", "", part) if n % 2 == 0 else part for n, part in enumerate(parts)
    ).replace("\n    ```", "\n```")


def _office_blocks(path: Path) -> list[Block]:
    with unpacking(path):
        if path.suffix.lower() == ".pdf":
            blocks = list(_pdf_blocks(path))
        else:
            with path.open("rb") as file:
                page = import_extra("mammoth", "documents").convert_to_html(
                    file, style_map="p.Title => h1:fresh", convert_image=lambda _: []
                )
            blocks = list(_html_blocks(page.value))
    if not any(words for level, words in blocks if not level):
        raise InputError(f"{path} holds no text. If it is a scan, run it through text recognition first.")
    return [(level, normalize("NFC", words)) for level, words in blocks]


def _pdf_blocks(path: Path) -> Iterator[Block]:
    """Each page's paragraphs under its number, by which a reply can cite them."""
    pages = import_extra("pypdf", "documents").PdfReader(path).pages
    if len(pages) > MAX_PAGES:
        raise InputError(f"{path} has {len(pages):,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    for number, page in enumerate(pages, 1):
        yield 1, f"p. {number}"
        # Ligatures such as "ﬁ" are taken apart, but "£61¹" must not become "£611".
        text = re.sub("[^²³¹¼-¾⁰-₉⅐-⅞]+", lambda run: normalize("NFKC", run[0]), page.extract_text())
        for paragraph in re.split(r"\n\s*\n", text):
            lines = (" ".join(line.split()) for line in paragraph.split("\n"))
            # A line in lower case goes on from the one before. Others may be steps or rows.
            yield 0, "".join((" " if line[:1].islower() else "\n") + line for line in lines).strip()


def _table_blocks(path: Path, is_named: bool) -> list[Block]:
    """A table of anything but answers may list customers, so it is read only from a named file that has none."""
    answers, rows, others = list[Block](), list[Block](), list[Table]()
    for table in open_tables(path, optional=["question", "answer", "topic"]):
        if "question" in table.columns and "answer" in table.columns:
            answers += _answers(table)
            continue
        others.append(table)
        for row in table if is_named else ():
            cells = [(name, row.text(place)) for place, name in enumerate(table.header)]
            rows.append((1, next(cell for _, cell in [*cells, ("", "-")] if cell)))
            rows.append((0, "\n".join(f"{name}: {cell}".removeprefix(": ") for name, cell in cells if cell)))
    for table in others:
        problem = (
            f"{table.path} has no columns named question and answer. Name them so, or list the table under "
            "knowledge as a file of its own, to have each row read as it is."
        )
        if answers:
            logging.getLogger("conation.memory").warning("knowledge: %s", problem)
        elif has_question_mark(table.header[0]):
            raise InputError(f"{table.path} starts with a question. Put the header question,answer above it.")
        elif not is_named:
            raise InputError(problem)
    return answers or rows


def _answers(table: Table) -> Iterator[Block]:
    for row, question, answer in table.answers("question", "answer"):
        yield 1, ": ".join(" ".join(part.split()) for part in (row.text("topic"), question) if part)
        blocks = [(level and level + 1, words) for level, words in _markdown_blocks(answer)]
        # An answer such as "# of guests: 4" only looks like markup.
        yield from blocks if any(not level for level, _ in blocks) else [(0, answer)]
        yield from ((0, row.text(name)) for name in table.extra if row.text(name).startswith("http"))


def _markdown_blocks(text: str, *, has_html: bool = True) -> Iterator[Block]:
    from markdown_it import MarkdownIt
    from markdown_it.common.utils import normalizeReference

    if front := _FRONT_MATTER.match(text):
        yield from ((1, title.strip("\"'")) for title in _TITLE.findall(front[0]))
        text = text[front.end() :]
    lines, markup = text.split("\n"), ""
    found: dict[str, Any] = {"references": {}}
    tokens = MarkdownIt(options_update={"html": has_html}).disable("inline").parse(text, found)

    def inline(link: re.Match[str]) -> str:
        """A link's address is defined elsewhere in the file, which the passage leaves behind."""
        target = found["references"].get(normalizeReference(link[3] or link[2] or ""))
        return f"[{link[2]}]({target['href']})" if target else link[0]

    for place, token in enumerate(tokens):
        if token.level or token.map is None or token.type == "hr":
            continue
        source = "\n".join(lines[token.map[0] : token.map[1]])
        if token.type == "heading_open":
            yield int(token.tag[1]), tokens[place + 1].content
        elif token.type == "html_block":
            markup += f"{source}\n"  # an empty line ends a block of HTML, but not its table
            if not any(one.type == "html_block" for one in tokens[place + 1 : place + 2]):
                yield from _html_blocks(markup)
                markup = ""
        elif token.type in ("fence", "code_block"):
            yield 0, source
        else:
            yield 0, _REFERENCE.sub(inline, _UNSEEN.sub("", source))


def _html_blocks(markup: bytes | str) -> Iterator[Block]:
    from conation_plugins.memory.pages import as_markdown

    lines = as_markdown(markup).split("\n")
    return _markdown_blocks("\n".join(map(str.rstrip, lines)), has_html=False)
