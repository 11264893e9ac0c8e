"""`conation monitor`: stream a file of observations, and say which signals caused each alarm."""

from pathlib import Path
from typing import Annotated

import typer

from conation_cli import DatabaseUrl, Tenant, agent_config


def register_commands(cli: typer.Typer) -> None:
    cli.command()(monitor)


def monitor(
    file: Annotated[
        Path, typer.Argument(help="A table with a time column and numeric signals, oldest row first.")
    ],
    baseline_rows: Annotated[
        int | None, typer.Option(min=10, max=100_000, help="How many first rows are normal. [default: 200]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write one row here for each row read.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the signals and alarms, as .png, .svg or .pdf.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The score that raises an alarm. [default: 3]")
    ] = None,
    lowest: Annotated[
        list[str] | None, typer.Option("--min", help="A hard limit, such as flow=20. Repeat for more.")
    ] = None,
    highest: Annotated[
        list[str] | None, typer.Option("--max", help="A hard limit, such as pressure=5. Repeat for more.")
    ] = None,
    may_drift: Annotated[
        list[str] | None, typer.Option(help="A column whose slow drift is no fault. Repeat for more.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="An agent.yaml with hypotheses and actions.")] = None,
    stream: Annotated[
        str | None, typer.Option(help="Continue this stream in the agent's database, and store the result.")
    ] = None,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
    time: Annotated[
        str | None, typer.Option(help="The time column, if it is not called time or date.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="A column of text to observe.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column that is no signal, such as a label. Repeat for more.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, . or , where it is unclear.")] = None,
    date_order: Annotated[str | None, typer.Option(help="dmy, mdy or ymd, where it is unclear.")] = None,
) -> None:
    """Watch a file of observations for faults. No row's result uses a later row."""
    from conation import Engine
    from conation_plugins.monitor import MonitorPlugin
    from conation_plugins.monitor.commands.watching import (
        Columns,
        check_outputs,
        configured,
        read_limits,
        watch,
    )

    check_outputs(file, out, plot)
    stated = {"baseline_rows": baseline_rows, "threshold": threshold, "may_drift": may_drift or None}
    overrides = {key: value for key, value in stated.items() if value is not None}
    agent = configured(config, overrides, read_limits(lowest or [], highest or []))
    with Engine(agent_config(agent, database if stream else "sqlite://")) as engine:
        columns = Columns(time, text, ignore or [], decimal, date_order)
        watch(engine.plugin(MonitorPlugin), stream, tenant, file, columns, out, plot)
