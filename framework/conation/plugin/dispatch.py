"""Calling hooks one plugin at a time, so that one that fails can be skipped and named."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import pluggy

from conation.calls.runner import resolve
from conation.decision import Failure
from conation.errors import ConationError, PluginError
from conation.plugin import Plugin
from conation.plugin.turn import Turn
from conation.telemetry import UNTRACED, Telemetry

logger = logging.getLogger("conation")

Check = Callable[[Any], Any]
"""Raises if a hook's answer is unusable. Otherwise returns it, perhaps in a tidier form."""


class Implementation(NamedTuple):
    plugin: Plugin
    hook: str
    function: Callable[..., Any]
    parameters: tuple[str, ...]


class Dispatcher:
    """Every hook's implementations, in pluggy's order."""

    def __init__(self, manager: pluggy.PluginManager, telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        self.implementations: dict[str, list[Implementation]] = {
            name: [
                Implementation(impl.plugin, name, impl.function, impl.argnames)
                for impl in reversed(caller.get_hookimpls())
            ]
            for name, caller in vars(manager.hook).items()
        }

    def each(self, hook: str, turn: Turn, check: Check, **arguments: Any) -> Iterator[tuple[Plugin, Any]]:
        """The usable answers to a step hook. A plugin that has failed takes no further part in the turn."""
        arguments["turn"] = turn
        for plugin, _, function, parameters in self.implementations[hook]:
            if turn.failures and _has_failed(turn, plugin):
                continue
            if "state" in parameters:
                arguments["state"] = turn.slices.setdefault(plugin.name, {})
            mark = len(turn.changes)
            try:
                answer = function(*map(arguments.__getitem__, parameters))
                if answer is None:
                    continue
                answer = check(answer)
            except Exception as error:
                self.fail(turn, plugin, hook, error, mark)
            else:
                yield plugin, answer

    async def call(self, implementation: Implementation, arguments: Mapping[str, Any]) -> Any:
        """One implementation of an I/O hook, awaited if need be. Errors pass through."""
        plugin, hook, function, parameters = implementation
        if (operation := self._telemetry.hook(plugin.name, hook, arguments)) is UNTRACED:
            answer = function(*map(arguments.__getitem__, parameters))
            return answer if answer is None else await resolve(answer)
        with operation:
            return operation.returning(await resolve(function(*map(arguments.__getitem__, parameters))))

    async def attempt(
        self, implementation: Implementation, turn: Turn, check: Check | None, **arguments: Any
    ) -> Any:
        """As `call`, but a failure is recorded on the turn and gives None."""
        mark = len(turn.changes)
        try:
            answer = await self.call(implementation, {"turn": turn, **arguments})
            return answer if answer is None or check is None else check(answer)
        except Exception as error:
            self.fail(turn, implementation.plugin, implementation.hook, error, mark)
            return None

    async def first(self, hook: str, **arguments: Any) -> Any:
        """The first answer to a hook that the caller cannot do without."""
        for implementation in self.implementations[hook]:
            if (answer := await self.insist(implementation, arguments)) is not None:
                return answer
        raise PluginError(f"No plugin answers the {hook} hook. Turn on one that does under `plugins`.")

    async def insist(self, implementation: Implementation, arguments: Mapping[str, Any]) -> Any:
        """As `call`, but a failure names the plugin."""
        try:
            return await self.call(implementation, arguments)
        except ConationError:
            raise
        except Exception as error:
            raise _fatal(self.note(implementation.plugin, implementation.hook, error)) from error

    def guard(self, turn: Turn, policy: object) -> str | None:
        """Why a move is forbidden, if it is."""
        arguments = {"turn": turn, "policy": policy}
        for plugin, hook, function, parameters in self.implementations["guard"]:
            try:
                if refusal := function(*map(arguments.__getitem__, parameters)):
                    return str(refusal)
            except Exception as error:
                if not _has_failed(turn, plugin):
                    turn.failures.append(self.note(plugin, hook, error))
                return f"the guard of {plugin.name} failed"
        return None

    def fail(self, turn: Turn, plugin: Plugin, hook: str, error: Exception, mark: int | None = None) -> None:
        """Undo what a plugin did to its state and, from `mark` on, to the pending changes."""
        if plugin.required and isinstance(error, ConationError):
            raise error
        failure = self.note(plugin, hook, error)
        if plugin.required:
            raise _fatal(failure) from error
        turn.failures.append(failure)
        turn.slices[plugin.name] = deepcopy(turn.conversation.plugins.get(plugin.name, {}))
        if mark is not None:
            del turn.changes[mark:]

    def note(self, plugin: Plugin, hook: str, error: Exception) -> Failure:
        logger.error("Plugin %r failed in %s", plugin.name, hook, exc_info=error)
        self._telemetry.plugin_failed(plugin.name, hook, error)
        return Failure(plugin=plugin.name, hook=hook, error=repr(error)[:500])


def _has_failed(turn: Turn, plugin: Plugin) -> bool:
    return any(failure.plugin == plugin.name for failure in turn.failures)


def _fatal(failure: Failure) -> PluginError:
    return PluginError(f"Plugin {failure.plugin!r} failed in {failure.hook}: {failure.error}")


def instance_of(kind: type) -> Check:
    """A check that an answer is of a type, and passes that type's own check if it has one."""
    own = getattr(kind, "check", None)

    def check(answer: Any) -> Any:
        if not isinstance(answer, kind):
            raise TypeError(f"The hook returned {type(answer).__name__}. Return {kind.__name__} or None.")
        if own is not None:
            own(answer)
        return answer

    return check
