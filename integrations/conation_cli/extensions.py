"""The commands and examples that installed plugins bring. They are found without importing the plugins."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup


def plugin_packages() -> Iterator[tuple[str, Path]]:
    """The name and folder of the package that each plugin's entry point is, or lies in."""
    from importlib.metadata import entry_points

    for module in sorted({point.module for point in entry_points(group="conation")}):
        top, *rest = module.split(".")
        for root in getattr(find_spec(top), "submodule_search_locations", None) or ():
            parts = rest if Path(root, *rest).is_dir() else rest[:-1]
            yield ".".join([top, *parts]), Path(root, *parts)


class WithPlugins(TyperGroup):
    """Turns to the plugins only to list the commands, or for one that is not Conation's own."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list({**self.commands, **self._added})

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return self.commands.get(cmd_name) or self._added.get(cmd_name)

    @cached_property
    def _added(self) -> dict[str, Any]:
        cli = typer.Typer(rich_markup_mode=None)
        for package, folder in dict(plugin_packages()).items():
            if (folder / "commands.py").is_file() or (folder / "commands").is_dir():
                try:
                    if hook := getattr(import_module(f"{package}.commands"), "register_commands", None):
                        hook(cli)
                except Exception as error:  # one broken plugin must not take the others' commands with it
                    typer.echo(f"Warning: the commands of {package} were left out ({error!r}).", err=True)
        return dict(typer.main.get_group(cli).commands)
