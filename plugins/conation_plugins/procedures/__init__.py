"""Routines that keep succeeding, stored as readable procedures that later turns follow."""

from conation_plugins.procedures.plugin import ProceduresPlugin, ProceduresSettings
from conation_plugins.procedures.procedure import Procedure, Rule, Step

__all__ = ["Procedure", "ProceduresPlugin", "ProceduresSettings", "Rule", "Step"]
