"""An agent on trial, and the simulated user who answers its questions."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from conation.config import Config
from conation.decision import Decision, Policy
from conation.embedding import Embeddings
from conation.engine import Engine
from conation.plugin import Plugin


def trial_engine(
    config: Config,
    embedder: Embeddings | None = None,
    *,
    judge: Any = None,
    plugins: Iterable[Plugin | type[Plugin]] = (),
    clock: Callable[[], float] = time.time,
    **changes: Any,
) -> Engine:
    """The agent on a scratch database, learning nothing, so that a measurement leaves no trace."""
    changes = {"database": "sqlite://", "learning": False, "shadow": False, **changes}
    return Engine(
        config.model_copy(update=changes),
        embedder=embedder,
        judge=judge,
        plugins=plugins,
        clock=clock,
        seed=0,
    )


def trial_copy(live: Engine, *, judge: Any = None) -> Engine:
    """A `trial_engine` like a running one. It lacks the plugins that were made in code with arguments."""
    plugins = []
    for name, plugin in live.plugins.items():
        if not inspect.signature(type(plugin)).parameters:
            plugins.append(twin := type(plugin)())
            twin.name = name
    left_out = live.plugins.keys() - {plugin.name for plugin in plugins}
    settings = {name: stated for name, stated in live.config.plugins.items() if name not in left_out}
    config = live.config.model_copy(update={"plugins": settings})
    return trial_engine(config, live.embedder.source, judge=judge, clock=live.clock, plugins=plugins)


def without_chance(config: Config) -> Config:
    """The agent with a selector that always takes the best plan."""
    return config.model_copy(update={"plugins": {**config.plugins, "selectors": {"mode": "best"}}})


def true_pick(config: Config, asked: Policy, wanted: Collection[str | None]) -> str | None:
    """The option or reply that is true of a wanted goal. None also where the config does not say."""
    for question in config.goals.questions:
        if question.text == asked.text and question.goals and not question.replies:
            return "no" if set(question.goals).isdisjoint(wanted) else "yes"
        if question.text == asked.text:
            true = (reply for reply, goals in question.replies.items() if not set(goals).isdisjoint(wanted))
            return next(true, None)
    return next((goal for goal in wanted if goal in asked.options), None)


def answer_questions(engine: Engine, first: Decision, pick: Callable[[Policy], str | None]) -> list[Decision]:
    """A turn's replies: the first, and the one after each pick, up to an answer or a hand-off."""
    replies = [first]
    who: dict[str, Any] = {"session": first.session, "user": first.user, "tenant": first.tenant}
    while (asked := replies[-1].policy).action == "ask":
        replies.append(engine.choose(pick(asked), **who, defer=first.state.defer, settle=True))
    return replies
