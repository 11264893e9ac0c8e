"""Statements that run on every turn, compiled once and given straight to the driver."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import sqlalchemy as sa


class Rows(list[Any]):
    """What a statement gave, in the driver's own types."""

    def __init__(self, rows: Iterable[Any], rowcount: int) -> None:
        super().__init__(rows)
        self.rowcount = rowcount


Bound = tuple["Prepared", Sequence[Any]]
"""A statement with its parameters in order."""


class Driver(Protocol):
    """What differs between the databases in running statements."""

    def compile(self, statement: sa.ClauseElement, *, must_change: bool) -> tuple[str, Any]:
        """The SQL, and SQLAlchemy's compiled form."""

    def run(self, connection: sa.Connection, statements: Sequence[Bound]) -> list[Rows]: ...

    def send(self, connection: sa.Connection, statements: Sequence[Bound]) -> None:
        """One statement, with each set of parameters."""


class Prepared:
    """Made by `Database.prepare`."""

    def __init__(
        self, statement: sa.ClauseElement, driver: Driver, must_change: type[Exception] | None
    ) -> None:
        self.sql, compiled = driver.compile(statement, must_change=must_change is not None)
        self.must_change, self._driver = must_change, driver
        binds, dialect = {name: bind for bind, name in compiled.bind_names.items()}, compiled.dialect
        self._order: list[str] = compiled.positiontup
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._converters = [
            (place, binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for place, name in enumerate(self._order)
            if isinstance(binds[name].type, sa.TypeDecorator)
        ]

    def bind(self, values: Mapping[str, Any]) -> Bound:
        if self._constants:
            values = {**self._constants, **values}
        parameters = [values[name] for name in self._order]
        for place, convert in self._converters:
            parameters[place] = convert(parameters[place])
        return self, parameters

    def run(self, connection: sa.Connection, values: Mapping[str, Any]) -> Rows:
        return self._driver.run(connection, [self.bind(values)])[0]

    def send(self, connection: sa.Connection, values: Mapping[str, Any]) -> None:
        """Write without waiting. On PostgreSQL it travels, and may fail, with the next query or the commit."""
        self._driver.send(connection, [self.bind(values)])

    def run_many(self, connection: sa.Connection, rows: Iterable[Mapping[str, Any]]) -> None:
        """As `send`, for each row."""
        self._driver.send(connection, [self.bind(row) for row in rows])
