"""Reads tables and YAML as people and spreadsheets save them, and writes CSV that is safe to open."""

from conation.tables._reader import TABLE_SUFFIXES, Row, Table, open_table, open_tables
from conation.tables._text import read_text, unpacking
from conation.tables._writer import write_table
from conation.tables._yaml import read_yaml

__all__ = [
    "TABLE_SUFFIXES",
    "Row",
    "Table",
    "open_table",
    "open_tables",
    "read_text",
    "read_yaml",
    "unpacking",
    "write_table",
]
