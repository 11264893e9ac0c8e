"""Arbitration between modules that vote, for chat agents and for the monitor."""

from conation_plugins.arbitration.arbiter import Vote
from conation_plugins.arbitration.plugin import ArbitrationPlugin

__all__ = ["ArbitrationPlugin", "Vote"]
