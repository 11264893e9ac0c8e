import pytest

from conation import Config, Engine
from conation.replies import stock_reply
from conation_cli.commands.chat import EXAMPLE

GYM = [
    {
        "name": "book_class",
        "tool": "book_class",
        "examples": [
            "book a yoga class",
            "I want to join a spin session",
            "sign me up for pilates",
            "reserve a class",
        ],
    },
    {
        "name": "cancel_membership",
        "tool": "end_membership",
        "examples": [
            "cancel my membership",
            "I want to leave the gym",
            "end my contract",
            "stop my membership",
        ],
    },
    {
        "name": "opening_hours",
        "answer": "We open from six to ten.",
        "examples": [
            "when are you open",
            "what are your opening hours",
            "what time do you close",
            "open on Sunday?",
        ],
    },
    {
        "name": "lost_locker_key",
        "examples": ["I lost my locker key", "my key is missing", "I can't find the key to my locker"],
    },
    {
        "name": "broken_locker",
        "examples": ["my locker is broken", "the locker door is jammed", "the lock on my locker is damaged"],
    },
    {
        "name": "app_login",
        "answer": "Tap Forgot password.",
        "examples": ["I can't log in to the app", "I forgot my password", "the app won't let me sign in"],
    },
]


@pytest.fixture
def shop(make_engine):
    """The example agent's goals, with any further keys of `goals` or of the config."""
    goals = Config.from_file(EXAMPLE / "agent.yaml").goals.model_dump()
    return lambda more=None, **config: make_engine({"goals": goals | (more or {}), **config})


class Talk:
    """One conversation. `talk(text, reply)` decides, reports the reply or the stock one, and returns the decision."""

    def __init__(self, engine):
        self.engine, self.who, self.said = engine, {"session": "s", "user": "u"}, None

    def __call__(self, text, reply=None, **options):
        decision = self.engine.settle(self.engine.decide(text, **self.who, **options))
        self.said = stock_reply(self.engine.config, decision)
        if reply is not False:
            self.engine.report(decision, reply=reply or self.said)
        return decision


@pytest.fixture
def gym(embedder):
    """`gym(changes, options, **config)` starts a conversation with a small agent. `changes` are by goal."""
    engines = []

    def start(changes=None, options=None, **config):
        goals = [goal | (changes or {}).get(goal["name"], {}) for goal in GYM]
        engines.append(
            Engine({"goals": goals, "database": "sqlite://", **config}, embedder=embedder, **options or {})
        )
        return Talk(engines[-1])

    yield start
    for engine in engines:
        engine.close()
