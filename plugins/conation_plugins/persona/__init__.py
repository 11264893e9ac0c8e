"""Drift from the soul, and the reframing that re-anchors the next reply."""

from conation_plugins.persona.plugin import PersonaPlugin
from conation_plugins.persona.settings import PersonaSettings

__all__ = ["PersonaPlugin", "PersonaSettings"]
