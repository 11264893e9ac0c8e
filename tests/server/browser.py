"""Fixtures for tests of the inspector, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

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


def scrolls_sideways(page):
    boxes = "[document.documentElement, document.querySelector('main')]"
    return page.evaluate(f"{boxes}.some((box) => box.scrollWidth > box.clientWidth)")
