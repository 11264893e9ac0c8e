"""Markdown, text and HTML files, cut into passages that stand alone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

PASSAGE_CHARACTERS = 800
HTML_SUFFIXES = (".html", ".htm")
SUFFIXES = (".md", ".markdown", ".mdx", ".txt", *HTML_SUFFIXES)

_FRONT_MATTER = re.compile(r"\A\s*---\n\w[\w -]*:.*?\n---\n", re.DOTALL)
_WHOLE_WORDS = re.compile(rf"\S.{{0,{PASSAGE_CHARACTERS - 1}}}(?!\S)|\S{{{PASSAGE_CHARACTERS}}}")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_HIDDEN = ["script", "style", "nav", "footer", "template", "noscript", "title", "svg"]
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
        blocks = _paragraphs(text) if suffix == ".txt" else _markdown_blocks(text)
    passages: list[tuple[str, str]] = []
    headings: dict[int, str] = {}
    has_room = False
    for level, words in blocks:
        if level:
            headings = {above: title for above, title in headings.items() if above < level} | {level: words}
            has_room = False
            continue
        for piece in _pieces(words):
            if has_room and len(passages[-1][1]) + len(piece) < PASSAGE_CHARACTERS:
                passages[-1] = (passages[-1][0], f"{passages[-1][1]}\n\n{piece}")
            else:
                passages.append((" > ".join(title[:200] for title in headings.values()), piece))
            # With no heading to say that paragraphs belong together, only a short lead-in joins the next.
            has_room = bool(headings) or len(passages[-1][1]) < 60
    return passages


def _pieces(paragraph: str) -> Iterator[str]:
    """A paragraph, cut at the ends of lines or sentences if it is too long."""
    piece = ""
    for sentence in re.split(r"(?<=[.!?。\n])(?=\s|(?<=[。\n]))", paragraph):
        if piece.strip() and len(piece) + len(sentence) > PASSAGE_CHARACTERS:
            yield piece.strip()
            piece = ""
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

    text = _FRONT_MATTER.sub("", text)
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
            yield 0, source


def _html_blocks(markup: bytes | str) -> Iterator[Block]:
    for (_, name), parts in groupby(_html_parts(markup), key=lambda part: part[0]):
        lines = "".join(text for _, text in parts).split("\n")
        if text := "\n".join(filter(None, (" ".join(line.split()) for line in lines))):
            yield int(name[1]) if name in _HEADINGS else 0, text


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
            blocks[id(node)] = (id(node), node.name) if node.name in (*_HEADINGS, *_BLOCKS) else block
            yield blocks[id(node)], "\n" if node.name in _LINES else " " * (node.name in ("td", "th"))
