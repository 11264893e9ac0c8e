"""The `conation` command, put together from the modules in `commands`."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Sequence
from typing import Annotated

import typer

from conation_cli import commands
from conation_cli.exporters import configure_exporters
from conation_cli.extensions import WithPlugins


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"conation {version('conation')}")
        raise typer.Exit


def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Decides what a chat agent does next, by expected free energy."""
    if context.invoked_subcommand != "serve":  # which sets them up with /metrics
        configure_exporters()


def build_app() -> typer.Typer:
    """The app with every command merged in."""
    app = typer.Typer(
        cls=WithPlugins,
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # importing Rich would double the time of --help
        pretty_exceptions_enable=False,  # locals can hold users' messages and database passwords
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def _message_for_user(error: Exception) -> str | None:
    """What to print for a failure that the user can mend; None for a bug."""
    from conation.errors import ConationError

    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ConationError | OSError):
        return " ".join(line.strip() for line in str(error).splitlines()) or type(error).__name__
    return None


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit."""
    try:
        build_app()(arguments, prog_name="conation")
    except Exception as error:
        message = _message_for_user(error)
        if message is None:
            raise
        typer.echo(f"Error: {message}", err=True)
        raise SystemExit(1) from None
