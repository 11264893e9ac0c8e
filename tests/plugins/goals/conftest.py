import pytest

from conation import Config
from conation_cli.commands.chat import EXAMPLE


@pytest.fixture
def shop(make_engine):
    """The example agent's goals, with any further keys of `goals` or of the config."""
    goals = Config.from_file(EXAMPLE / "agent.yaml").goals.model_dump()
    return lambda more=None, **config: make_engine({"goals": goals | (more or {}), **config})
