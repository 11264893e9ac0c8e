"""Test doubles, and the contract tests for plugins. The chat model is in `conation.testing.chat`."""

from conation.testing.contracts import PluginContract
from conation.testing.fakes import FakeClock, FakeEmbeddings, FakeModel
from conation.testing.script import play

__all__ = ["FakeClock", "FakeEmbeddings", "FakeModel", "PluginContract", "play"]
