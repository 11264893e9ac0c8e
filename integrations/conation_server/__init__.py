"""The HTTP API, its inspector page and its client."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from conation.errors import import_extra

if TYPE_CHECKING:
    from conation_server.app import create_app
    from conation_server.client import Client
    from conation_server.settings import ApiKey, ServerSettings

__all__ = ["ApiKey", "Client", "ServerSettings", "create_app"]
_MODULES = {"ApiKey": "settings", "Client": "client", "ServerSettings": "settings", "create_app": "app"}


def __getattr__(name: str) -> Any:
    # Imported on demand, so that the client loads without FastAPI or the engine.
    if name in _MODULES:
        return getattr(import_extra(f"{__name__}.{_MODULES[name]}", "server"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
