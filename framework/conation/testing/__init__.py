"""Test doubles, and the contract tests for plugins."""

from conation.testing.fakes import FakeClock, FakeEmbeddings, FakeModel

__all__ = ["FakeClock", "FakeEmbeddings", "FakeModel"]
