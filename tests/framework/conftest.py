import pytest

from tests.framework.support import BARE, Stated


@pytest.fixture
def make_bare(make_engine):
    """An engine whose beliefs are stated in each message."""

    def make(*plugins, seed=None, **config):
        config["plugins"] = BARE | config.get("plugins", {})
        return make_engine(config, plugins=[Stated, *plugins], seed=seed)

    return make


@pytest.fixture
def engine(make_bare):
    return make_bare()
