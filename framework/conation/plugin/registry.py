"""Finding, validating and starting an engine's plugins."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib import import_module
from importlib.metadata import Distribution, EntryPoint, entry_points
from importlib.util import find_spec

import pluggy

from conation.config import Config
from conation.config.base import validate
from conation.errors import ConfigError, PluginError, suggest
from conation.plugin import Plugin
from conation.plugin.hooks import HOOKS, InterfaceHooks, IOHooks, StepHooks
from conation.plugin.transcript_hooks import TranscriptHooks

GROUP = "conation"
ALL_HOOKS = [*HOOKS, *(name for name in vars(TranscriptHooks) if not name.startswith("_"))]


def installed() -> dict[str, EntryPoint]:
    """Every installed plugin by name. Another package cannot take a built-in's name, and a built-in may be deleted."""
    points = sorted(entry_points(group=GROUP), key=lambda point: (is_built_in(point), point.name))
    return {point.name: point for point in points if not is_built_in(point) or find_spec(point.module)}


def is_built_in(point: EntryPoint) -> bool:
    return point.dist is not None and _name(point.dist) == "conation"


@lru_cache(maxsize=16)
def _name(package: Distribution) -> str:
    return package.name  # which parses the whole of its metadata each time


def is_default(point: EntryPoint) -> bool:
    """Whether a plugin runs without being named. Its package says so, so that the others need not be imported."""
    return is_built_in(point) and point.name in import_module(point.module.partition(".")[0]).DEFAULT_PLUGINS


def unstarted(points: Iterable[EntryPoint]) -> dict[str, Plugin]:
    """Plugins with neither settings nor a host, for what they declare."""
    return {point.name: _instantiate(_load(point), point.name) for point in points}


def load_plugins(config: Config, extra: Iterable[Plugin | type[Plugin]]) -> dict[str, Plugin]:
    """The enabled plugins with their settings, in running order. One in `extra` replaces its namesake."""
    given = {plugin.name: plugin for plugin in map(_instantiate, extra)}
    points = installed()
    for name in config.plugins:
        if name not in points and name not in given:
            raise ConfigError(f"plugins: {name!r} is not installed. {suggest(name, [*points, *given])}")
    named = dict.fromkeys([*config.plugins, *given])
    built_in = [
        name for name, point in points.items() if is_default(point) or (name in named and is_built_in(point))
    ]
    plugins = {}
    for name in dict.fromkeys([*built_in, *named]):
        settings = config.plugins.get(name)
        if settings is False:
            continue
        plugin = given.get(name) or _instantiate(_load(points[name]), name)
        stated = settings if isinstance(settings, dict) else {}
        plugin.settings = validate(plugin.settings_model, stated, config.folder, ("plugins", name))
        plugins[name] = plugin
    return plugins


def declared_actions(config: Config, enabled: Mapping[str, Plugin]) -> dict[str, float]:
    """Each inward action's usual cost. A built-in that is turned off counts, so that its keys stay valid."""
    off = [name for name, settings in config.plugins.items() if settings is False]
    points = installed() if off else {}
    unused = unstarted(points[name] for name in off if name in points and is_default(points[name])).values()
    return {name: cost for plugin in (*unused, *enabled.values()) for name, cost in plugin.actions.items()}


def register(plugins: dict[str, Plugin]) -> pluggy.PluginManager:
    """A manager of its own for these plugins, with every hook checked."""
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(StepHooks)
    manager.add_hookspecs(IOHooks)
    manager.add_hookspecs(TranscriptHooks)
    manager.add_hookspecs(InterfaceHooks)
    for name, plugin in reversed(plugins.items()):  # pluggy calls the last registered first
        try:
            manager.register(plugin, name)
        except pluggy.PluginValidationError as error:
            raise PluginError(str(error)) from error
        for caller in manager.get_hookcallers(plugin) or ():
            if caller.name not in ALL_HOOKS:
                raise PluginError(
                    f"Plugin {name!r}: there is no hook {caller.name!r}. {suggest(caller.name, ALL_HOOKS)}"
                )
            for impl in caller.get_hookimpls():
                if impl.plugin is plugin:
                    _check(name, caller.name, impl)
    return manager


def _check(plugin: str, hook: str, impl: pluggy.HookImpl) -> None:
    if impl.wrapper or impl.hookwrapper:
        raise PluginError(f"Plugin {plugin!r}: {hook} is a wrapper. Use tryfirst or trylast instead.")
    if impl.kwargnames:  # pluggy would never pass them
        raise PluginError(f"Plugin {plugin!r}: {hook} gives {impl.kwargnames[0]!r} a default. Remove it.")
    if hasattr(StepHooks, hook) and inspect.iscoroutinefunction(impl.function):
        raise PluginError(f"Plugin {plugin!r}: {hook} cannot be async. Do the waiting in `perceive`.")


def _load(point: EntryPoint) -> object:
    try:
        return point.load()
    except Exception as error:
        raise PluginError(f"Plugin {point.name!r}: cannot import {point.value} ({error!r}).") from error


def _instantiate(source: object, name: str = "") -> Plugin:
    plugin = source() if isinstance(source, type) and issubclass(source, Plugin) else source
    if not isinstance(plugin, Plugin):
        raise PluginError(f"plugins: {source!r} is not a plugin. Subclass conation.plugin.Plugin.")
    plugin.name = name or plugin.name or type(plugin).__name__
    return plugin
