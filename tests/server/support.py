"""An agent, keys and a real server on loopback."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from conation_server import ApiKey

AGENT = {
    "soul": {"name": "Ada"},
    "goals": [
        {
            "name": "card_arrival",
            "answer": "Cards take five days.",
            "examples": ["my card never came", "when will my card arrive", "still waiting for my new card"],
        },
        {
            "name": "lost_card",
            "answer": "I have frozen it.",
            "examples": ["I lost my card", "my card was stolen", "I can't find my card anywhere"],
        },
        {
            "name": "close_account",
            "answer": "It is closed.",
            "examples": ["close my account", "I want to leave this bank", "delete my account"],
        },
    ],
}


def open_question(engine, **who):
    """A decision to ask, on a message that fits several goals."""
    for text in ("I have no card", "my card", "about my card or my account"):
        if engine.decide(text, without=["retrieve"], **{**who, "commit": False}).policy.options:
            return engine.decide(text, without=["retrieve"], **who)
    raise AssertionError("no message led to a question")


def secret(tenant, role="admin"):
    return f"test-key-of-{tenant}-as-{role}"


def bearer(tenant, role="admin"):
    return {"Authorization": f"Bearer {secret(tenant, role)}"}


KEYS = [
    ApiKey.of(secret(tenant, role), tenant, role)
    for tenant in ("acme", "acme-corp")
    for role in ("app", "admin", "metrics")
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


@contextmanager
def serving(app):
    """The URL of an app that runs on a thread."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
