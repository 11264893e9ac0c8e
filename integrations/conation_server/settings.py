"""Who may call the server, and how much."""

from __future__ import annotations

import hashlib
import ipaddress
import re
from typing import Literal, Self

from pydantic import Field, model_validator

from conation.calls.arguments import MAX_NAME
from conation.config import Settings

Role = Literal["app", "admin", "metrics"]
SHORTEST_KEY = 16


class ApiKey(Settings):
    """What one key may do. The key itself is not kept."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    tenant: str = Field(default="default", min_length=1, max_length=MAX_NAME)
    role: Role = "app"
    """`app` holds conversations. `admin` also reads and manages the tenant. `metrics` only reads /metrics."""

    @classmethod
    def of(cls, key: str, tenant: str = "default", role: Role = "app") -> Self:
        if len(key) < SHORTEST_KEY:
            raise ValueError(f"key: got {len(key)} characters. Use at least {SHORTEST_KEY} random ones.")
        return cls(sha256=digest(key.encode()), tenant=tenant, role=role)


class ServerSettings(Settings):
    """The server's keys and limits. Limits hold for each process."""

    keys: list[ApiKey] = []
    """With none, only this machine is served, and a caller may name any tenant."""
    hosts: list[str] = []
    """Names, besides localhost, under which the server is reached."""
    body_bytes: int = Field(default=4 << 20, ge=1)
    rate: float = Field(default=5000, gt=0)
    """Requests a second for each tenant. Two seconds' worth may come at once."""
    concurrency: int = Field(default=1000, ge=1)
    """Requests under way for each tenant."""
    tick_seconds: float = Field(default=30, ge=0)
    """Between background ticks. 0 turns them off."""
    idle_seconds: float = Field(default=60, ge=0)
    """How long a conversation is left alone before a tick rests it."""

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.hosts and not self.keys:
            raise ValueError(f"serving {self.hosts[0]!r} needs API keys. Make one with `conation key`.")
        for host in self.hosts:
            if not re.fullmatch(r"[\w.-]+", host, re.ASCII):
                raise ValueError(
                    f"{host!r} is no host name. Give one such as bot.example.com, with no port or *."
                )
        if len({key.sha256 for key in self.keys}) < len(self.keys):
            raise ValueError("one key is listed twice. Give each tenant and role a key of its own.")
        return self


def digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def parse_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """The IP address that a host spells, or None for a name."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    address = parse_address(host)
    return host.lower() == "localhost" if address is None else address.is_loopback
