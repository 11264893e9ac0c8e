"""Fixtures for tests of the inspector, in Chromium."""

import itertools
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from conation_server import ServerSettings, create_app
from tests.server.support import serving

CHROMIUM = shutil.which("chromium")
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = {"width": 390, "height": 800}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser):
    """A page that must raise no error and call nothing but loopback."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request))
    yield page
    page.close()
    assert not faults


class Site:
    """Workers that share a database and nothing else, behind one address. They take the calls in turn."""

    def __init__(self, make_engine, workers):
        self._make_engine, self._workers, self._stack = make_engine, workers, ExitStack()

    def start(self, config, **settings):
        """Start or restart the workers, and return the engine of one."""
        self._stack.close()
        settings = ServerSettings(tick_seconds=0, **settings)
        apps = [create_app(self._make_engine(config), settings) for _ in range(self._workers)]
        for app in apps:
            self._stack.callback(app.state.desk.trials.discard)
        self._next = itertools.cycle(apps)
        return apps[0].state.engine

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            await next(self._next)(scope, receive, send)


@pytest.fixture
def site(make_engine, database_url):
    """Runs a test with one worker on SQLite, and with two on PostgreSQL."""
    site = Site(make_engine, 1 if database_url.startswith("sqlite") else 2)
    with site._stack, serving(site) as site.url:
        yield site


def scrolls_sideways(page):
    boxes = "[document.documentElement, document.querySelector('main')]"
    return page.evaluate(f"{boxes}.some((box) => box.scrollWidth > box.clientWidth)")
