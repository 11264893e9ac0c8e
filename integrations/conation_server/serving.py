"""Running the app under Uvicorn."""

from __future__ import annotations

import gc
import socket

import uvicorn

from conation import Engine
from conation.errors import ConfigError
from conation_server.app import create_app
from conation_server.settings import ServerSettings, is_loopback

SHUTDOWN_SECONDS = 20
KEEP_ALIVE_SECONDS = 75  # longer than the idle time of most load balancers, which should close first
BACKLOG = 2048


def listen(host: str, port: int, settings: ServerSettings) -> socket.socket:
    """A bound socket. Without keys, only on loopback."""
    if not (settings.keys or is_loopback(host)):
        raise ConfigError(
            f"--host: {host!r} is open to other machines, which needs API keys. "
            "Make one with `conation key TENANT --keys keys.csv`, and serve with `--keys keys.csv`."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise ConfigError(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from error


def run(
    engine: Engine, settings: ServerSettings, listener: socket.socket, *, access_log: bool = False
) -> None:
    """Serve until SIGINT or SIGTERM, and then finish the requests that are under way."""
    config = uvicorn.Config(
        create_app(engine, settings),
        access_log=access_log,
        log_level="info" if access_log else "warning",
        server_header=False,
        ws="none",
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    gc.freeze()  # a full collection would otherwise walk every imported module while requests wait
    uvicorn.Server(config).run([listener])
