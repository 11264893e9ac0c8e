"""Trial conversations, played on a scratch copy of the agent so that the live data never holds them."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from conation import Decision, Engine
from conation.evaluation import trial_copy
from conation.finding import TranscriptEntry
from conation.replies import stock_reply
from conation.state import Model
from conation.store.records import Collection, Version

LIFE_SECONDS = 900
"""After this the copy is deleted, with what was tried on it. A trial that goes on is played again on a new one."""
MAX_MOVES = 100
MAX_DECISIONS = 20 * MAX_MOVES


class TrialMove(Model):
    """What the user does: a message, or else a pick."""

    model_config = ConfigDict(extra="forbid")

    text: str | None = Field(default=None, min_length=1)
    option: str | None = Field(default=None, min_length=1)
    """One of the open question's options. With no `text`, null is "none of these"."""
    last_reply: str | None = None
    """What a model replied to the move before. Without it, the agent gave its stock reply."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.text is not None and self.option is not None:
            raise ValueError("it has both `text` and `option`. Keep one of them.")
        return self


class PlayedTrial(Model):
    entries: list[TranscriptEntry]
    """Every decision so far, the oldest first."""
    titles: dict[str, str]
    """How the questions name their options."""
    left_out: list[str]
    """Plugins that were made in code with arguments, and so cannot be made again for a trial."""


class Trials:
    """Each call names all of a trial's moves, so any worker can take it. Those already played are not repeated."""

    def __init__(self, live: Engine) -> None:
        self._live, self._lock = live, threading.RLock()
        self._scratch: Engine | None = None
        self._copied: dict[Collection, Version] = {}

    def play(self, tenant: str, id: str, moves: Sequence[TrialMove], defer: bool | None) -> PlayedTrial:
        with self._lock:
            engine = self._up_to_date(tenant)
            history = engine.history(session=id, tenant=tenant, last=MAX_DECISIONS)
            last = history[-1].decision if history else None
            how: dict[str, Any] = {
                "session": id,
                "user": id,
                "tenant": tenant,
                "defer": defer,
                "settle": True,
            }
            for move in moves[last.state.turn if last else 0 :]:
                if last is not None and (move.last_reply or last.policy.about != "open"):
                    engine.report(last, reply=move.last_reply or stock_reply(engine.config, last))
                if text := _typed(engine, move, last, move is moves[-1]):
                    last = engine.decide(text, **how)
                else:
                    last = engine.choose(move.option, **how)
            history = engine.history(session=id, tenant=tenant, last=MAX_DECISIONS)
            options = {option for logged in history for option in logged.decision.policy.options}
            return PlayedTrial(
                entries=[TranscriptEntry.of(engine.config, logged) for logged in history],
                titles={option: _title(engine, option) for option in options},
                left_out=[name for name in self._live.plugins if name not in engine.plugins],
            )

    def discard(self) -> None:
        """Delete the copy."""
        with self._lock:
            if self._scratch is not None:
                self._scratch.close()
            self._scratch, self._copied = None, {}

    def _up_to_date(self, tenant: str) -> Engine:
        """The copy, with what the tenant's users have taught the live agent. No user's own memories come along."""
        live = self._live.store
        versions = live.collections("", tenant)
        for collection, copied in self._copied.items():
            if collection.tenant == tenant and versions.get(collection, (None,))[0] != copied.epoch:
                self.discard()  # records were deleted
                break
        engine = self._scratch = self._scratch or self._start()
        for collection, version in versions.items():
            if (copied := self._copied.get(collection, Version(version.epoch, 0))) != version:
                engine.store.put(collection, *live.records(collection, after=copied.number))
                self._copied[collection] = version
        return engine

    def _start(self) -> Engine:
        self._live.runner.background.soon(self.discard, after=LIFE_SECONDS)
        return trial_copy(self._live, judge=next(iter(self._live.plugins.values())).host.judge)


def _typed(engine: Engine, move: TrialMove, last: Decision | None, is_new: bool) -> str | None:
    """The move's message. A pick becomes one if the agent has changed or learned, and no longer offers it."""
    question, option = last and last.state.question, move.option
    is_mistake = is_new and option is not None and option not in engine.goals
    if move.text or is_mistake or (question and option in (None, *question.choices)):
        return move.text
    return "none of these" if option is None else _title(engine, option)


def _title(engine: Engine, option: str) -> str:
    return engine.goals[option].label if option in engine.goals else option
