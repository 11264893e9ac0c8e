import pytest

from conation_plugins.next_task import NextTaskPlugin
from tests.plugins.next_task.support import TASKS, Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def make_tasks(make_engine, clock):
    def make(**settings):
        config = {"plugins": {"next_task": {"tasks": TASKS, **settings}}}
        return make_engine(config, clock=clock).plugin(NextTaskPlugin)

    return make
