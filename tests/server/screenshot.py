"""Draws docs/inspector.png from the example support agent: `python -m tests.server.screenshot`."""

import time
from contextlib import contextmanager
from importlib.resources import files

from playwright.sync_api import sync_playwright

from conation import Config, Engine
from conation.replies import stock_reply
from conation.testing import FakeClock
from conation_server import create_app
from tests.server.browser import CHROMIUM, FLAGS
from tests.server.support import serving

# Each user's messages. A pair has the model's reply too, and a boolean is feedback on the last reply.
CONVERSATIONS = {
    "noor": ["Do you sell gift cards for the cinema?"],
    "tomas": ["I'd like to send these gloves back", True, "thanks!"],
    "mei": ["When are you open on Saturday?", True],
    "ravi": ["Where is my order?", False, "Let me talk to a person"],
    "ana": ["I've moved house, please send it to my new place", True],
    "jo": [
        ("My gears slip, can I book a repair?", "Of course. Which day would suit you?"),
        ("Saturday morning", "Saturday at ten is free. Shall I book it?"),
        ("yes please", "You are booked for Saturday at ten."),
        True,
        "How often should I oil the chain?",
    ],
}


def play(engine, user, script):
    who = {"session": f"web-{sum(user.encode()) * 7}", "user": user}
    decision = None
    for move in script:
        engine.clock.advance(40)
        if isinstance(move, bool):
            engine.feedback(decision, success=move)
            continue
        text, reply = (move, None) if isinstance(move, str) else move
        decision = engine.settle(engine.decide(text, **who))
        is_models = reply and decision.policy.action == "answer"
        engine.report(decision, reply=reply if is_models else stock_reply(engine.config, decision))


@contextmanager
def example_page():
    """The engine and a page of its inspector."""
    config = Config.from_file(files("conation_cli") / "examples/support/agent.yaml", database="sqlite://")
    with Engine(config, clock=FakeClock(time.time())) as engine:
        for user, script in CONVERSATIONS.items():
            play(engine, user, script)
        with serving(create_app(engine)) as url, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
            page = browser.new_page(viewport={"width": 1440, "height": 860}, device_scale_factor=1.5)
            page.goto(url)
            yield engine, page


if __name__ == "__main__":
    with example_page() as (_, page):
        page.locator(".conversation").first.click()
        page.locator(".step").nth(1).click()
        page.get_by_text("continues the task").wait_for()
        page.screenshot(path="docs/inspector.png")
