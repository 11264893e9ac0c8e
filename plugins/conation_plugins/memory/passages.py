"""Markdown, text, HTML, PDF and Word files, cut into passages that stand alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path
from unicodedata import normalize
from zipfile import ZipFile

from semantic_text_splitter import TextSplitter

from conation.errors import ConationError, InputError, import_extra
from conation.reading.words import QUESTION_MARKS, STOPS

PASSAGE_CHARACTERS = 800
HTML_SUFFIXES = (".html", ".htm")
TEXT_SUFFIXES = (".txt", ".text")
OFFICE_SUFFIXES = (".pdf", ".docx")
"""These need the extra `documents`."""
SUFFIXES = (".md", ".markdown", ".mdx", *TEXT_SUFFIXES, *HTML_SUFFIXES, *OFFICE_SUFFIXES)
MAX_PAGES = 5000
MAX_UNPACKED_BYTES = 200_000_000

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\n(?:#.*\n)*\w[\w -]*[:=](?s:.*?)\n\1(?:\n|\Z)")
_TITLE = re.compile(r"^title ?[:=] *(.+)", re.MULTILINE)
_UNSEEN = re.compile(r"<!--(?s:.{0,2000}?)-->|\bdata:[\w/+.-]{1,60};base64,[\w+/=]+")
_TABLE_HEADER = re.compile(r"(?:.*\n){1,2}(?=.*\|)[ |:-]{3,}\n")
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
_LEVELS = {"title": 1, **{f"h{level}": level for level in range(1, 7)}}
"""A page's title heads it until a first-level heading takes its place."""
_HIDDEN = ["script", "style", "nav", "footer", "template", "noscript", "svg", "select"]
_BLOCKS = ["p", "div", "section", "article", "ul", "ol", "dl", "table", "pre", "blockquote", "details"]
_LINES = ["li", "tr", "br", "dt", "dd", "summary"]

Block = tuple[int, str]
"""A heading's level and words, or 0 and a paragraph."""


def read_passages(path: Path) -> list[tuple[str, str]]:
    """Each passage of a file, as the headings above it and its own text."""
    from conation.tables import read_text

    suffix = path.suffix.lower()
    if suffix in HTML_SUFFIXES:
        blocks = _html_blocks(path.read_bytes())
    elif suffix in OFFICE_SUFFIXES:
        blocks = iter(_office_blocks(path))
    else:
        text = "\n".join(line.rstrip() for line in read_text(path).replace("\xa0", " ").splitlines())
        text = _without_components(text) if suffix == ".mdx" else text
        blocks = _paragraphs(text) if suffix in TEXT_SUFFIXES else _markdown_blocks(text)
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
    table = _TABLE_HEADER.match(paragraph)
    header = table[0] if table and table.end() < PASSAGE_CHARACTERS / 2 else ""
    splitter = TextSplitter(PASSAGE_CHARACTERS - len(header))
    return (header + piece for piece in splitter.chunks(paragraph[len(header) :]) or [""])


def _without_components(text: str) -> str:
    """MDX as Markdown. A component's title, such as an accordion's, heads what it holds."""
    opened: list[bool] = []

    def unwrap(tag: re.Match[str]) -> str:
        closes, caption, remarks = tag[1], _CAPTION.search(tag[3]), _REMARK.findall(tag[3])
        if closes:
            level = "#" * min(3 + sum(opened), 6)
            return f"\n\n{level} {_SECTION_END}\n\n" if opened and opened.pop() else ""
        said, is_empty = "".join(f"\n\n{words}\n\n" for _, words in remarks), tag[3].endswith("/")
        opened.extend([] if is_empty else [bool(caption)])
        if caption is None:
            return said
        title = " ".join(caption[2].split())
        return (
            f"\n\n{title}\n{said.lstrip()}"
            if is_empty
            else f"\n\n{'#' * min(3 + sum(opened), 6)} {title}\n\n{said}"
        )

    parts = _FENCED.split(text)
    parts[::2] = [_COMPONENT.sub(unwrap, _SCRIPT.sub("", part)) for part in parts[::2]]
    # MDX has no indented code, and authors indent what a component holds.
    return "".join(
        re.sub(r"(?m)(?<=\n) +", "", part) if n % 2 == 0 else part for n, part in enumerate(parts)
    ).replace("\n    ```", "\n```")


def _office_blocks(path: Path) -> list[Block]:
    try:
        if path.suffix.lower() == ".pdf":
            blocks = list(_pdf_blocks(path))
        else:
            with ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Split it.")
            with path.open("rb") as file:
                styles = "p.Title => title:fresh"
                page = import_extra("mammoth", "documents").convert_to_html(
                    file, style_map=styles, convert_image=lambda _: []
                )
            blocks = list(_html_blocks(page.value))
    except (ConationError, OSError):
        raise
    except Exception as error:  # a damaged or locked file can raise almost anything
        raise InputError(f"{path} cannot be read ({error}). Save it again, without a password.") from None
    if not any(words for level, words in blocks if not level):
        raise InputError(f"{path} holds no text. If it is a scan, run it through text recognition first.")
    # PDFs hold ligatures such as "ﬁ".
    return [
        (level, normalize("NFKC" if path.suffix.lower() == ".pdf" else "NFC", words))
        for level, words in blocks
    ]


def _pdf_blocks(path: Path) -> Iterator[Block]:
    """Each page's paragraphs under its number, by which a reply can cite them."""
    pages = import_extra("pypdf", "documents").PdfReader(path).pages
    if len(pages) > MAX_PAGES:
        raise InputError(f"{path} has {len(pages):,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    for number, page in enumerate(pages, 1):
        yield 1, f"p. {number}"
        for paragraph in re.split(r"\n\s*\n", page.extract_text(extraction_mode="layout")):
            yield 0, " ".join(paragraph.split())


def _paragraphs(text: str) -> Iterator[Block]:
    return ((0, paragraph) for paragraph in text.split("\n\n"))


def _markdown_blocks(text: str) -> Iterator[Block]:
    from markdown_it import MarkdownIt

    if front := _FRONT_MATTER.match(text):
        yield from ((1, title.strip("\"'")) for title in _TITLE.findall(front[0]))
        text = text[front.end() :]
    lines = text.split("\n")
    tokens = MarkdownIt().disable("inline").parse(text)
    for place, token in enumerate(tokens):
        if token.level or token.map is None or token.type == "hr":
            continue
        source = "\n".join(lines[token.map[0] : token.map[1]])
        if token.type == "heading_open":
            yield int(token.tag[1]), tokens[place + 1].content
        elif token.type == "html_block":
            yield from _html_blocks(source)
        else:
            yield 0, source if token.type in ("fence", "code_block") else _UNSEEN.sub("", source)


def _html_blocks(markup: bytes | str) -> Iterator[Block]:
    for (_, name), parts in groupby(_html_parts(markup), key=lambda part: part[0]):
        lines = "".join(text for _, text in parts).split("\n")
        if text := "\n".join(filter(None, (" ".join(line.split()) for line in lines))):
            yield _LEVELS.get(name, 0), text


def _html_parts(markup: bytes | str) -> Iterator[tuple[tuple[int, str], str]]:
    """Each visible run of text, after the identity and name of the innermost block that holds it."""
    from bs4 import BeautifulSoup
    from bs4.element import NavigableString, Tag

    page = BeautifulSoup(markup, "html.parser")
    blocks = {id(page): (0, "")}
    for node in page.descendants:
        if (block := blocks.get(id(node.parent))) is None:
            continue
        if type(node) is NavigableString:  # its subclasses are comments and the like
            yield block, node if block[1] == "pre" else node.replace("\n", " ")
        elif isinstance(node, Tag) and node.name not in _HIDDEN:
            blocks[id(node)] = (id(node), node.name) if node.name in (*_LEVELS, *_BLOCKS) else block
            yield blocks[id(node)], "\n" if node.name in _LINES else " " * (node.name in ("td", "th"))
