"""Arbitration between the engine and other routers, which vote on each request."""

from conation.voting.arbiter import Vote
from conation_plugins.arbitration.plugin import ArbitrationPlugin

__all__ = ["ArbitrationPlugin", "Vote"]
