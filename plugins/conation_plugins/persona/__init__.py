"""Drift from the soul, and the reframing that re-anchors the next reply."""

from conation_plugins.persona.plugin import PersonaPlugin, PersonaSettings

__all__ = ["PersonaPlugin", "PersonaSettings"]
