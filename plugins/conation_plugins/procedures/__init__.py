"""Routines that keep succeeding, stored as readable procedures that later turns follow."""

from conation_plugins.procedures.plugin import ProceduresPlugin
from conation_plugins.procedures.procedure import Procedure, Rule, Step
from conation_plugins.procedures.settings import ProceduresSettings

__all__ = ["Procedure", "ProceduresPlugin", "ProceduresSettings", "Rule", "Step"]
