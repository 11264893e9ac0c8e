"""`conation serve`, `conation key` and `conation dashboard`."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from conation_cli.commands._models import Judge, JudgeUrl, load_judge
from conation_cli.commands._options import AgentFile, DatabaseUrl, agent_config

app = typer.Typer()

KEYS = typer.Option("--keys", envvar="CONATION_KEYS", metavar="FILE", help="The table of API keys.")


@app.command()
def serve(
    agent: AgentFile,
    host: Annotated[
        str, typer.Option(help="The address to bind. Any but loopback needs --keys.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    keys: Annotated[Path | None, KEYS] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name under which the server is reached.")
    ] = None,
    database: DatabaseUrl = None,
    judge: Judge = None,
    judge_url: JudgeUrl = None,
    rate: Annotated[float | None, typer.Option(help="Requests a second for each tenant (5,000).")] = None,
    concurrency: Annotated[
        int | None, typer.Option(help="Requests under way for each tenant (1,000).")
    ] = None,
    body_bytes: Annotated[int | None, typer.Option(help="The largest request (4 MiB).")] = None,
    tick_seconds: Annotated[float | None, typer.Option(help="Between ticks (30). 0 turns them off.")] = None,
    idle_seconds: Annotated[float | None, typer.Option(help="Before a conversation is rested (60).")] = None,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log each request.")] = False,
) -> None:
    """Serve the HTTP API, the inspector and /metrics."""
    from conation import Engine
    from conation.calls.arguments import parse
    from conation.errors import import_extra

    for module in ("fastapi", "uvicorn", "opentelemetry.exporter.prometheus"):
        import_extra(module, "server")
    from conation_cli.exporters import configure_exporters
    from conation_server import ServerSettings, serving
    from conation_server.keys import read_keys

    stated = {
        "keys": keys and read_keys(keys),
        "hosts": allow_host,
        "rate": rate,
        "concurrency": concurrency,
        "body_bytes": body_bytes,
        "tick_seconds": tick_seconds,
        "idle_seconds": idle_seconds,
    }
    settings = parse(ServerSettings, stated, "serve")
    config = agent_config(agent, database)
    with serving.listen(host, port, settings) as listener:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
        configure_exporters(prometheus=True)
        # Uvicorn raises SIGTERM again once it has stopped, which would skip the engine's and the exporters' flush.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with Engine(config, judge=load_judge(judge, judge_url)) as engine:
            address = f"[{host}]" if ":" in host else host
            typer.echo(f"Serving {config.soul.name} at http://{address}:{listener.getsockname()[1]}/")
            serving.run(engine, settings, listener, access_log=access_log)


@app.command()
def key(
    tenant: Annotated[str, typer.Argument(help="The one tenant that the key sees.")] = "default",
    keys: Annotated[Path, KEYS] = Path("keys.csv"),
    role: Annotated[str, typer.Option(help="app, admin (the inspector too) or metrics.")] = "app",
) -> None:
    """Print a new API key, and add its digest to the table of keys."""
    from conation_server.keys import add_key

    typer.echo(add_key(keys, tenant, role))
    typer.echo(f"Keep it: {keys} holds only its digest. Restart `conation serve --keys {keys}`.", err=True)


@app.command()
def dashboard() -> None:
    """Print the Grafana dashboard, as JSON to import."""
    import json

    from conation_server.dashboard import build_dashboard

    typer.echo(json.dumps(build_dashboard(), indent=2))
