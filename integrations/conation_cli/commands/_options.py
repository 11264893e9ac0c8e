"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

AgentFile = Annotated[Path, typer.Argument(metavar="AGENT", help="The agent's YAML file.")]
Tenant = Annotated[str, typer.Option(help="The tenant whose data is used.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
