"""Draws docs/inspector.png from the example support agent: `python -m tests.server.screenshot`."""

import shutil
import time
from importlib.resources import files

from playwright.sync_api import sync_playwright

from conation import Config, Engine
from conation.testing import FakeClock
from conation_server import create_app
from tests.server.support import serving

# Each user's messages. None picks the first option, and a boolean is feedback on the last reply.
CONVERSATIONS = {
    "noor": ["Do you sell gift cards for the cinema?"],
    "tomas": ["I'd like to send these gloves back", True, "thanks!"],
    "mei": ["When are you open on Saturday?", True],
    "ravi": ["My gears slip, can someone look at them?", True],
    "ana": ["I've moved house, please send it to my new place", True],
    "jo": [
        "Where is my order?",
        False,
        "This is so annoying, I need to change my order",
        None,
        True,
        "How often should I oil the chain?",
        True,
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
        if move is not None:
            decision = engine.settle(engine.decide(move, **who))
        elif decision.policy.options:
            decision = engine.settle(engine.choose(decision.policy.options[0], **who))
        engine.report(
            decision, reply=decision.policy.text or decision.guidance.reply or engine.config.replies.handoff
        )


def main():
    config = Config.from_file(files("conation_cli") / "examples/support/agent.yaml", database="sqlite://")
    with Engine(config, clock=FakeClock(time.time())) as engine:
        for user, script in CONVERSATIONS.items():
            play(engine, user, script)
        with serving(create_app(engine)) as url, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1440, "height": 860}, device_scale_factor=1.5)
            page.goto(url)
            page.wait_for_selector("#terms")
            page.screenshot(path="docs/inspector.png")


if __name__ == "__main__":
    main()
