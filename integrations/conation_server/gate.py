"""What every request passes first: Host, Origin, the key and the tenant's limits."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar
from urllib.parse import parse_qs, urlsplit

from cachetools import LRUCache
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from conation import Engine
from conation.calls.arguments import check_names
from conation.errors import ConationError, NotFoundError
from conation.plugin import Plugin
from conation_server.desk import Desk
from conation_server.problems import AccessError, RateError, UnknownKeyError
from conation_server.responses import error_response
from conation_server.settings import Role, ServerSettings, digest, is_loopback, parse_address

P = TypeVar("P", bound=Plugin)
CALL = "conation.call"
BURST_SECONDS = 2
TENANTS = 100_000
PROBES = {"/health/live", "/health/ready", "/metrics"}


def is_probe(scope: Scope) -> bool:
    """Whether a request is one of those that answer however busy a tenant is, and leave no span."""
    return scope["path"].removeprefix(scope.get("root_path", "")) in PROBES


@dataclass(slots=True)
class Call:
    """One request's engine and caller."""

    engine: Engine
    desk: Desk
    settings: ServerSettings
    tenant: str
    role: Role | None
    """None on a server without keys, whose callers may do everything."""
    key: str | None
    """The Idempotency-Key header."""

    def plugin(self, kind: type[P]) -> P:
        """The enabled plugin of a class. Without it the route answers 404."""
        if not any(isinstance(plugin, kind) for plugin in self.engine.plugins.values()):
            raise NotFoundError(f"The {kind.name} plugin is off. Add `{kind.name}:` under `plugins`.")
        return self.engine.plugin(kind)


def call_of(request: Request) -> Call:
    """What the gate made of a request. It raises if the key is not known."""
    call: Call | Exception = request.scope[CALL]
    if isinstance(call, Exception):
        raise call
    return call


@dataclass(slots=True)
class Allowance:
    """One tenant's token bucket, and its requests under way."""

    tokens: float
    at: float
    active: int = 0


class Gate:
    """ASGI middleware. It leaves a `Call` in the scope, or the reason why routes that need one must refuse."""

    def __init__(self, app: ASGIApp, engine: Engine, desk: Desk, settings: ServerSettings) -> None:
        self._app, self._engine, self._desk, self._settings = app, engine, desk, settings
        self._keys = {key.sha256: key for key in settings.keys}
        self._hosts = {host.lower() for host in settings.hosts}
        self._burst = max(1.0, settings.rate * BURST_SECONDS)
        self._allowances: LRUCache[str, Allowance] = LRUCache(TENANTS)
        self._check_place = lru_cache(1024)(self._check_place_anew)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        try:
            peer = scope["client"][0] if scope.get("client") else ""
            self._check_place(peer, headers.get(b"host", b""), headers.get(b"origin"))
            scope[CALL] = call = self._identify(scope["query_string"], headers)
            allowance = Allowance(0, 0) if is_probe(scope) else self._admit(call.tenant)
        except UnknownKeyError as error:
            scope[CALL] = error  # the health checks and the inspector's own files need no key
            return await self._app(scope, receive, send)
        except ConationError as error:
            return await error_response(error)(scope, receive, send)
        try:
            await self._app(scope, receive, send)
        finally:
            allowance.active -= 1

    def _check_place_anew(self, peer: str, host_header: bytes, origin_header: bytes | None) -> None:
        """Refuse other machines unless there are keys, and web pages of other sites always."""
        address = parse_address(peer)
        if not self._keys and address is not None and not address.is_loopback:
            raise AccessError("This server has no API keys, so it serves only its own machine.")
        host = host_header.decode("latin-1").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        # A page can point its own name at this server, but it cannot pass for an address.
        if not (is_loopback(name) or name in self._hosts or (self._keys and parse_address(name))):
            raise AccessError(f"Host: {host[:80]!r} is not this server's name. Add it with --allow-host.")
        if origin_header is not None:
            origin = origin_header.decode("latin-1").lower()
            if origin not in (f"http://{host}", f"https://{host}"):
                raise AccessError(f"Origin: pages of {origin[:80]!r} may not call this server.")

    def _identify(self, query: bytes, headers: dict[bytes, bytes]) -> Call:
        named = parse_qs(query.decode("latin-1"), keep_blank_values=True).get("tenant", []) if query else []
        role: Role | None = None
        tenant = named[-1] if named else "default"
        if self._keys:
            scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
            key = self._keys.get(digest(secret.strip())) if scheme.lower() == b"bearer" else None
            if key is None:
                raise UnknownKeyError("Authorization: send one of this server's API keys, as `Bearer KEY`.")
            if any(name != key.tenant for name in named):
                raise AccessError(f"tenant: this key sees only {key.tenant!r}. Leave the tenant out.")
            tenant, role = key.tenant, key.role
        elif named:
            check_names(tenant=tenant)
        repeat = headers.get(b"idempotency-key")
        return Call(
            self._engine,
            self._desk,
            self._settings,
            tenant,
            role,
            repeat.decode("latin-1") if repeat else None,
        )

    def _admit(self, tenant: str) -> Allowance:
        settings, now = self._settings, time.monotonic()
        allowance = self._allowances.get(tenant)
        if allowance is None:
            allowance = self._allowances[tenant] = Allowance(self._burst, now)
        allowance.tokens = min(self._burst, allowance.tokens + (now - allowance.at) * settings.rate)
        allowance.at = now
        if allowance.tokens < 1:
            raise RateError(f"Over {settings.rate:,g} requests a second. Slow down, or raise --rate.")
        if allowance.active >= settings.concurrency:
            raise RateError(f"{allowance.active:,} requests are under way. Wait, or raise --concurrency.")
        allowance.tokens -= 1
        allowance.active += 1
        return allowance
