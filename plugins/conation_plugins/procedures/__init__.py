"""Routines that look things up ahead of the model, and the usual steps of each goal."""

from conation_plugins.procedures.plugin import ProceduresPlugin
from conation_plugins.procedures.procedure import Procedure, Routine, Rule, Step
from conation_plugins.procedures.recording import Savings
from conation_plugins.procedures.settings import ProceduresSettings

__all__ = ["Procedure", "ProceduresPlugin", "ProceduresSettings", "Routine", "Rule", "Savings", "Step"]
