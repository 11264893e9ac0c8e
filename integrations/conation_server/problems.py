"""How errors cross HTTP: a status, a code and a message, from which the client raises the same error again."""

from __future__ import annotations

from typing import NamedTuple

from conation.errors import (
    ConationError,
    ConflictError,
    InputError,
    NotFoundError,
    OwnershipError,
    PluginError,
    UnavailableError,
)
from conation.state import Model


class AccessError(ConationError):
    """The key's role or tenant, or the request's Host or Origin, is not allowed."""


class UnknownKeyError(AccessError):
    """The API key is missing or unknown."""


class BodyTooLargeError(InputError):
    """The request's body is over the limit."""


class RateError(ConationError):
    """The tenant is over its limit on requests. The call may be repeated."""


class Problem(Model):
    """The body of every error response."""

    error: str
    """A code that programs can rely on."""
    message: str
    """The field, the value and the fix."""


class Kind(NamedTuple):
    status: int
    code: str


KINDS: dict[type[ConationError], Kind] = {
    UnknownKeyError: Kind(401, "unknown_key"),
    AccessError: Kind(403, "forbidden"),
    OwnershipError: Kind(403, "other_user"),
    NotFoundError: Kind(404, "not_found"),
    ConflictError: Kind(409, "conflict"),
    BodyTooLargeError: Kind(413, "too_large"),
    InputError: Kind(422, "bad_input"),
    RateError: Kind(429, "too_many_requests"),
    PluginError: Kind(500, "plugin_failed"),
    ConationError: Kind(500, "internal"),
    UnavailableError: Kind(503, "unavailable"),
}
