"""What the drivers' errors mean to a user."""

from __future__ import annotations

import sqlite3
from typing import Any

import sqlalchemy as sa

LOCKED = "another connection kept it locked for too long. Look for a transaction that was left open."
DAMAGED = "it is damaged, or is no database. Restore a backup, or name another."
READ_ONLY = "it is read-only. Allow writing to it and to its folder, or name the primary server."
NO_EXTENSION = (
    "it lacks pgvector, and this role cannot add it. Have an administrator install pgvector and run "
    "`CREATE EXTENSION vector` in this database, in a schema on the role's search_path."
)
MEANINGS = {
    sqlite3.SQLITE_BUSY: LOCKED,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Name a file that this user may read and write.",
    "55P03": LOCKED,
    "XX001": DAMAGED,
    "XX002": DAMAGED,
    "25006": READ_ONLY,
    "3F000": "the role has no schema to use. Create the one that its search_path names.",
}
MISSING_TABLE, FORBIDDEN = "42P01", "42501"
EXTENSION_CODES = (FORBIDDEN, "0A000", "42704", "58P01")


def explain(error: BaseException) -> str | None:
    """Why the database failed, or None if the fault is the statement's."""
    if isinstance(error, TimeoutError | sa.exc.TimeoutError):
        return LOCKED
    if known := _meaning(error):
        return known
    cause = _cause(error)
    kinds = {kind.__name__ for kind in type(cause).__mro__}
    if kinds & {"OperationalError", "InternalError"} or _code(cause) == MISSING_TABLE:
        return _first_line(cause)
    return None


def lasting(error: BaseException | None) -> str | None:
    """The explanation, if the failure is one that will not pass by itself."""
    meaning = _meaning(error)
    return None if meaning is LOCKED else meaning


def _meaning(error: BaseException | None) -> str | None:
    cause = _cause(error)
    code, line = _code(cause), _first_line(cause)
    if code in EXTENSION_CODES and "vector" in line:
        return NO_EXTENSION
    if code == FORBIDDEN:
        return f"{line}. Grant the role CREATE on its schema, and all rights on Conation's tables."
    return MEANINGS.get(code)


def _cause(error: BaseException | None) -> BaseException | None:
    return getattr(error, "orig", error)


def _code(cause: BaseException | None) -> Any:
    return getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorcode", 0) & 0xFF


def _first_line(cause: BaseException | None) -> str:
    return str(cause).partition("\n")[0]  # the later lines can quote what users wrote
