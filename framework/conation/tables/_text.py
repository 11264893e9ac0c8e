"""Files as text, within limits."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO
from unicodedata import normalize
from zipfile import ZipFile, is_zipfile

from conation.errors import ConationError, InputError

FilePath = str | os.PathLike[str]

MAX_LINE_CHARACTERS = 1_000_000
MAX_TEXT_CHARACTERS = 50_000_000
MAX_UNPACKED_BYTES = 200_000_000


def shown(value: str) -> str:
    """A value quoted for a one-line message."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def open_text(path: FilePath) -> TextIO:
    try:
        return open(path, encoding="utf-8-sig", newline="")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a file that can be read.") from None


@contextmanager
def _decoding(path: FilePath) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
        ) from None


@contextmanager
def unpacking(path: FilePath) -> Iterator[None]:
    """Around a library's reading of a file, such as Word's. One that is damaged or too large raises `InputError`."""
    try:
        if is_zipfile(path):
            with ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Split it.")
        yield
    except ConationError:
        raise
    except Exception as error:  # a damaged or locked file can raise almost anything
        raise InputError(f"{path} cannot be read ({error}). Save it again, without a password.") from None


def read_lines(file: TextIO, path: FilePath) -> Iterator[str]:
    """Lines with their endings; an endless one is refused before it fills memory."""
    with _decoding(path):
        number = 0
        while line := file.readline(MAX_LINE_CHARACTERS + 1):
            number += 1
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{path}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                    "Put each row on its own line."
                )
            yield line


def read_text(path: FilePath, *, limit: int = MAX_TEXT_CHARACTERS) -> str:
    """A whole UTF-8 file of at most `limit` characters, with newlines and composed accents."""
    with open_text(path) as file, _decoding(path):
        text = file.read(limit + 1)
    if len(text) > limit:
        raise InputError(f"{path} is longer than the limit of {limit:,} characters. Split it.")
    return normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
