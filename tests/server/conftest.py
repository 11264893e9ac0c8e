from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from conation_server import ServerSettings, create_app
from tests.server.browser import browser, page, site  # noqa: F401


@pytest.fixture
def make_http(make_engine):
    """`make_http(config, **settings)`: a client of a new server. Its engine is `http.app.state.engine`."""
    with ExitStack() as stack:

        def make(config=None, *, engine=None, **settings):
            app = create_app(engine or make_engine(config), ServerSettings(**settings))
            return stack.enter_context(TestClient(app, base_url="http://localhost"))

        yield make
