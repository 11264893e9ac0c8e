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
    from conation import Config
    from conation.registry import installed, load_plugins, register
    from conation_cli.display import print_table

    enabled = load_plugins(Config.from_file(agent) if agent else Config(), ())
    manager = register(enabled)
    rows = []
    for name, point in installed().items():
        callers = manager.get_hookcallers(enabled[name]) if name in enabled else None
        package = f"{point.dist.name} {point.dist.version}" if point.dist else ""
        rows.append(
            (name, package, "yes" if name in enabled else "no", ", ".join(c.name for c in callers or ()))
        )
    print_table(("Plugin", "Package", "Enabled", "Hooks"), rows)
