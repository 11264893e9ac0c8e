"""Markdown, text and HTML files, cut into passages that stand alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path

from conation.reading.words import QUESTION_MARKS, SENTENCE_END, STOPS

PASSAGE_CHARACTERS = 800
HTML_SUFFIXES = (".html", ".htm")
TEXT_SUFFIXES = (".txt", ".text")
SUFFIXES = (".md", ".markdown", ".mdx", *TEXT_SUFFIXES, *HTML_SUFFIXES)

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\n(?:#.*\n)*\w[\w -]*[:=](?s:.*?)\n\1(?:\n|\Z)")
_TITLE = re.compile(r"^title ?[:=] *(.+)", re.MULTILINE)
_UNSEEN = re.compile(r"<!--(?s:.{0,2000}?)-->|\bdata:[\w/+.-]{1,60};base64,[\w+/=]+")
_TABLE_HEADER = re.compile(r"(?:.*\n){1,2}(?=.*\|)[ |:-]{3,}\n")
_LINE_END = re.compile(r"\n")
_WHOLE_WORDS = re.compile(rf"\S.{{0,{PASSAGE_CHARACTERS - 1}}}(?!\S)|\S{{{PASSAGE_CHARACTERS}}}")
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
    else:
        text = "\n".join(line.rstrip() for line in read_text(path).replace("\xa0", " ").splitlines())
        blocks = _paragraphs(text) if suffix in TEXT_SUFFIXES else _markdown_blocks(text)
    passages: list[tuple[str, str]] = []
    headings: dict[int, str] = {}
    has_room = False
    for level, words in _with_lead_ins(blocks):
        if level:
            headings = {above: title for above, title in headings.items() if above < level} | {level: words}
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
    piece, start = "", 0
    for end in [*(cut.end() for cut in (_LINE_END if header else SENTENCE_END).finditer(paragraph)), None]:
        sentence, start = paragraph[start:end], end or 0
        if piece.strip() and len(piece) + len(sentence) > PASSAGE_CHARACTERS:
            yield piece.strip()
            piece = header
        if len(sentence) > PASSAGE_CHARACTERS:
            yield from (part.strip() for part in _WHOLE_WORDS.findall(sentence))
        else:
            piece += sentence
    if piece.strip():
        yield piece.strip()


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
