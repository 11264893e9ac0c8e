"""An Excel workbook's sheets, as the lines that it would save as CSV."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from conation.errors import import_extra
from conation.tables._text import FilePath, unpacking

_CURRENCY = re.compile(r"[£€¥₹]|(?<!\[)\$")


def sheets(path: FilePath) -> Iterator[tuple[str, Iterator[str]]]:
    """Each sheet's name and lines. Hidden and empty ones are left out."""
    load = import_extra("openpyxl", "documents").load_workbook
    with unpacking(path), closing(load(path, read_only=True, data_only=True)) as book:
        for sheet in (one for one in book.worksheets if one.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs state them wrongly
            text = io.StringIO()
            csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_shown, row) for row in sheet.rows)
            if text.getvalue().strip('",\r\n'):
                text.seek(0)
                yield sheet.title, text


def _shown(cell: Any) -> str:
    """A cell holds 20% as 0.2, £5 as 5, and the postcode 01234 as 1234."""
    value = cell.value
    if type(value) not in (int, float):
        return "" if value is None else str(value).removesuffix(" 00:00:00")
    if "%" in cell.number_format:
        return f"{100 * value:.12g}%"
    if not cell.number_format.strip("0"):
        return f"{value:.15g}".zfill(len(cell.number_format))
    currency = _CURRENCY.search(cell.number_format)
    return f"{currency[0]}{value:.2f}" if currency else f"{value:.15g}"
