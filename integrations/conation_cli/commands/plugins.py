"""`conation plugins`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def plugins(
    agent: Annotated[
        Path | None, typer.Argument(help="An agent's YAML file. Without it, the defaults.")
    ] = None,
) -> None:
    """List the installed plugins, which of them are enabled, and their hooks."""
    from importlib.metadata import entry_points

    from conation import Config
    from conation.plugin.registry import ALL_HOOKS, GROUP, installed, load_plugins, register
    from conation_cli.display import print_table

    enabled, usable = load_plugins(Config.from_file(agent) if agent else Config(), ()), installed()
    manager = register(enabled)
    rows = []
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        package = f"{point.dist.name} {point.dist.version}" if point.dist else ""
        if point.name not in usable:
            continue
        if point.value != usable[point.name].value:
            rows.append((point.name, package, "name taken", ""))
        elif point.name not in enabled:
            rows.append((point.name, package, "no", ""))
        else:
            own = {caller.name for caller in manager.get_hookcallers(enabled[point.name]) or ()}
            hooks = [hook for hook in ALL_HOOKS if hook in own]
            rows.append((point.name, package, "yes", ", ".join(hooks)))
    print_table(("Plugin", "Package", "Enabled", "Hooks"), rows)
