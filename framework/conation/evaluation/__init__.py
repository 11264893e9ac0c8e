"""Trying an agent on scripted and logged conversations, away from its live data."""

from conation.evaluation.cases import script_from_log, scripts_as_yaml
from conation.evaluation.log import LoggedRequest, LoggedTurn, begins_exchange, logged_requests, logged_turns
from conation.evaluation.replaying import ReplayedTurn, replay_turns, whole_conversations
from conation.evaluation.scripts import CheckedTurn, Script, ScriptedTurn, play_scripts, read_scripts
from conation.evaluation.trial import trial_copy, trial_engine

__all__ = [
    "CheckedTurn",
    "LoggedRequest",
    "LoggedTurn",
    "ReplayedTurn",
    "Script",
    "ScriptedTurn",
    "begins_exchange",
    "logged_requests",
    "logged_turns",
    "play_scripts",
    "read_scripts",
    "replay_turns",
    "script_from_log",
    "scripts_as_yaml",
    "trial_copy",
    "trial_engine",
    "whole_conversations",
]
