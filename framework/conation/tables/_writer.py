"""Writes CSV that a spreadsheet will not run, and that is never left half written."""

from __future__ import annotations

import csv
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import TextIO

from conation.errors import InputError
from conation.tables._reader import Table
from conation.tables._text import FilePath

# A cell also begins after a separator, for a spreadsheet that splits on another one than ours.
_FORMULA_START = re.compile(r"^(?=\s*[-=+@＝＋－＠])|(?<=[,;\t\r\n])(?=[ \"]*(?:=|[-+@][^,;\t\r\n]*[(|]))")  # noqa: RUF001
_MAY_HOLD_FORMULA = re.compile(r"^\s*[-+＝＋－＠]|[=@(|]")  # noqa: RUF001
_SIGNED_NUMBER = re.compile(r"\s*[-+]+(?:[$€£]?[\d.,][\d.,'\s]*(?:[eE][-+]?\d+)?[%€]?)?")


def _cell(value: object, decimal: str) -> str:
    if not isinstance(value, str):
        if value is None or value != value:
            return ""
        if isinstance(value, float | int | Real):
            return str(value).replace(".", decimal)
        value = str(value)
    if not _MAY_HOLD_FORMULA.search(value) or _SIGNED_NUMBER.fullmatch(value):
        return value
    return _FORMULA_START.sub("'", value)


def _create(path: FilePath, named: FilePath) -> TextIO:
    try:
        return open(path, "w", encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(
            f"{named}: {error.strerror}. Give a file in a folder that can be written to."
        ) from None


@contextmanager
def _replacing(path: FilePath) -> Iterator[TextIO]:
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        with _create(path, path) as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with _create(draft, path) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def write_table(
    path: FilePath, header: Iterable[str], *, like: Table | None = None
) -> Iterator[Callable[[Iterable[object]], None]]:
    """Give a function that writes one row. `path` is replaced only if the block ends without an error.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. None and NaN become empty cells.
    With `like`, the file has that table's separator and decimal mark, so that its cells can be copied over.
    """
    separator, decimal = (like.separator, like.decimal) if like else (",", ".")
    with _replacing(path) as file:
        writer = csv.writer(file, delimiter=separator)

        def write(cells: Iterable[object]) -> None:
            writer.writerow([_cell(cell, decimal) for cell in cells])

        write(header)
        yield write
