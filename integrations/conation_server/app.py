"""The ASGI application."""

from __future__ import annotations

import importlib
import pkgutil
from copy import deepcopy
from typing import Any

from fastapi import FastAPI
from opentelemetry.trace import TracerProvider

from conation import Engine
from conation.calls.arguments import MAX_NAME
from conation.plugin import Plugin
from conation.plugin.registry import installed, is_built_in, register, unstarted
from conation_server import routes
from conation_server.desk import Desk
from conation_server.gate import Gate, is_probe
from conation_server.responses import handle_errors
from conation_server.routes.inspector import find_assets
from conation_server.settings import ServerSettings
from conation_server.timing import Timing
from conation_server.upkeep import keep_up

TENANT = {
    "name": "tenant",
    "in": "query",
    "description": "For a server without keys. With keys, the tenant is the key's.",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_NAME},
}


class Api(FastAPI):
    """The routes, with no engine behind them yet. Unless `plugins` are given, those of every built-in are there."""

    def __init__(
        self, tracer_provider: TracerProvider | None = None, plugins: dict[str, Plugin] | None = None
    ) -> None:
        super().__init__(
            title="Conation",
            summary="Decides what a chat agent does next, by expected free energy.",
            version="1",
            docs_url=None,  # both documentation pages load their scripts from another host
            redoc_url=None,
            generate_unique_id_function=lambda route: f"{route.tags[0]}_{route.name}",
            # FastAPI's log records quote exceptions, which may quote users. `Timing` stands in for its metrics.
            telemetry={
                "tracer_provider": tracer_provider,
                "exclude": is_probe,
                "operation_spans": False,
                "logs": False,
                "metrics": False,
            },
            lifespan=keep_up,
        )
        handle_errors(self)
        for module in pkgutil.iter_modules(routes.__path__):
            self.include_router(importlib.import_module(f"{routes.__name__}.{module.name}").router)
        if plugins is None:
            plugins = unstarted(filter(is_built_in, installed().values()))
        hooks = register(plugins).hook
        for routers in hooks.register_routes():
            for router in routers:
                self.include_router(router)
        self.state.assets = find_assets(hooks.register_pages())

    def openapi(self) -> dict[str, Any]:
        """The schema, with what the gate reads: the key and the tenant."""
        schema = deepcopy(super().openapi())
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                if not path.startswith("/health/"):
                    operation["security"] = [{"key": []}, {}]
                if path.startswith("/v1/"):
                    operation.setdefault("parameters", []).append(TENANT)
        return schema


def create_app(engine: Engine, settings: ServerSettings | None = None) -> FastAPI:
    """The API and the inspector for an engine. Closing the engine is left to the caller."""
    app = Api(engine.telemetry.tracer_provider, engine.plugins)
    app.state.engine, app.state.settings = engine, settings or ServerSettings()
    app.state.desk = Desk(engine)
    app.add_middleware(Gate, engine, app.state.desk, app.state.settings)
    app.add_middleware(Timing, engine.telemetry.meter)
    return app
