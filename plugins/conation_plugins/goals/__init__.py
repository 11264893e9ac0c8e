"""Beliefs about what the user wants, the questions that sharpen them, and what is learned from the replies."""

from conation_plugins.goals.plugin import GoalsPlugin

__all__ = ["GoalsPlugin"]
