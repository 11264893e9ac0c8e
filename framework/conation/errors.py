"""The errors that Conation raises on purpose."""

from __future__ import annotations

import difflib
import importlib
import sys
from collections.abc import Iterable
from types import ModuleType


class ConationError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(ConationError, ValueError):
    """An argument or a file is wrong. Nothing was changed."""


class ConfigError(InputError):
    """The agent's configuration is wrong."""


class NotFoundError(InputError, LookupError):
    """No such decision or session in this tenant."""


class OwnershipError(InputError):
    """The session belongs to another user."""


class ConflictError(ConationError):
    """The conversation has moved on since the call was prepared. Nothing was changed."""


class UnavailableError(ConationError):
    """The database or the embedder cannot be reached. The call may be repeated."""


class PluginError(ConationError):
    """A plugin is malformed, or failed where it cannot be skipped."""


class ClosedError(ConationError):
    """The engine has been closed."""

    def __init__(self, message: str = "The engine is closed. Make a new one.") -> None:
        super().__init__(message)


def suggest(name: str, known: Iterable[str]) -> str:
    """The fix for a name that was not found, as a sentence."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "Remove it."
    return f"Use one of: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        from importlib.metadata import requires

        # Naming the packages works however Conation was installed, and never fetches a namesake from PyPI.
        needs = [line.partition(";") for line in requires("conation") or ()]
        packages = " ".join(f'"{package.strip()}"' for package, _, marker in needs if f"'{extra}'" in marker)
        raise ConationError(
            f"This feature needs {error.name!r}, from the extra [{extra}]. "
            f'Install it with: "{sys.executable}" -m pip install {packages}'
        ) from error
