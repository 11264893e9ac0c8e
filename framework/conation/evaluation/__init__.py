"""Trying an agent on scripted conversations and labelled requests, away from its live data."""

from conation.evaluation.scripts import CheckedTurn, Script, ScriptedTurn, play_scripts, read_scripts
from conation.evaluation.trial import trial_engine

__all__ = ["CheckedTurn", "Script", "ScriptedTurn", "play_scripts", "read_scripts", "trial_engine"]
