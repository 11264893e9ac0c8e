"""Reads tables and YAML as people and spreadsheets save them, and writes CSV that is safe to open."""

from conation.tables._reader import Row, Table, open_table
from conation.tables._text import read_text
from conation.tables._writer import write_table
from conation.tables._yaml import read_yaml

__all__ = ["Row", "Table", "open_table", "read_text", "read_yaml", "write_table"]
