"""Affect and load: moved by what happens, and decaying to the setpoints."""

from conation_plugins.homeostasis.appraisal import Appraisal, Appraiser
from conation_plugins.homeostasis.plugin import HomeostasisPlugin
from conation_plugins.homeostasis.settings import HomeostasisSettings

__all__ = ["Appraisal", "Appraiser", "HomeostasisPlugin", "HomeostasisSettings"]
