"""Following the goal through a conversation.

The state holds, while a request is open, its `belief` and the questions `asked`. For the whole conversation it holds
the latest `picks` from menus, and the `facts` that settle questions from the bank.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from conation.plugin import State, Turn
from conation.state import OpenQuestion
from conation_plugins.goals.bank import Bank
from conation_plugins.goals.belief import Belief
from conation_plugins.goals.replies import Reply

# The chance that the topic holds.
AFTER_OWN_QUESTION, AFTER_MENU, AFTER_ANSWER = 0.95, 0.6, 0.3
REFERS_BACK = re.compile(
    r"^(?:and|also|but|so|what about|how about)\b|\b(?:it|that|they|them)\b", re.IGNORECASE
)
MAX_FOLLOW_UP_CHARACTERS = 60
VAGUE_WORDS = 5
"""A reply that fits no goal is taken as vague up to this length, and beyond it as a request out of scope."""
SURE, SURE_OF_PICK = 0.9, 0.6
REMEMBERED_PICKS = 8


class Heard(NamedTuple):
    """What a message says by itself."""

    belief: Belief | None = None
    reply: Reply | None = None
    chat: str | None = None
    facts: Mapping[str, str] = {}
    """Replies to the bank's questions that the message or the user's memories hold."""


class Update(NamedTuple):
    belief: Belief | None
    continues: bool = False
    picked: str | None = None
    """The goal that the user has just settled on."""


class Tracker:
    def __init__(self, bank: Bank | None, goals: Mapping[str, object], slip: float) -> None:
        self._bank, self._goals, self._slip = bank, goals, slip

    def update(self, turn: Turn, state: State, heard: Heard) -> Update:
        question = turn.conversation.question
        if question is not None and "belief" in state:
            update = self._after_reply(turn, state, question, heard)
            if update.continues:
                return update
        state.pop("asked", None)
        if heard.facts:
            state["facts"] = {**state.get("facts", {}), **heard.facts}
        return Update(heard.belief and self._new_request(turn, state, heard.belief))

    def _new_request(self, turn: Turn, state: State, belief: Belief) -> Belief:
        last, text = turn.conversation.goal, turn.observation.text or ""
        may_follow = len(text) <= MAX_FOLLOW_UP_CHARACTERS and "failure" not in turn.observation.signals
        if last and may_follow and REFERS_BACK.search(text):
            belief = Belief({last: 1.0}, 0, 0).followed_by(belief, len(self._goals), AFTER_ANSWER, 1.0)[0]
        for id, reply in state.get("facts", {}).items():
            belief = self._given_reply(belief, id, reply)
        if "failure" in turn.observation.signals:
            state.pop("picks", None)
        for suspects, options, pick in state.get("picks", ()):
            if (
                belief.best[1] < SURE and sorted(list(belief.goals)[:2]) == suspects
            ):  # this very doubt is settled
                return belief.given_pick(options, pick, self._slip)
        return belief

    def _after_reply(self, turn: Turn, state: State, question: OpenQuestion, heard: Heard) -> Update:
        belief = before = Belief(*state["belief"])
        reply, choices = heard.reply or Reply("pick"), question.choices
        pick = turn.observation.choice if reply.place is None else choices[reply.place]
        bank_id = question.arguments.get("question")
        if bank_id is not None:
            pick = pick or heard.facts.get(bank_id)
            if pick is not None:
                belief = self._given_reply(before, bank_id, pick)
                if self._bank and bank_id in self._bank.entries and self._bank.entries[bank_id].is_fact:
                    state["facts"] = {**state.get("facts", {}), bank_id: pick}
                    return Update(belief, True)
        elif reply.kind in ("pick", "none"):
            belief = before.given_pick(choices, pick, self._slip)
        elif reply.kind == "any":
            belief = before.given(lambda name: 1 - self._slip if name in choices else self._slip)

        continuity = AFTER_MENU if bank_id is None else AFTER_OWN_QUESTION
        if heard.belief is not None and reply.rest:
            belief = belief.followed_by(heard.belief, len(self._goals), continuity, 1.0)[0]
        elif heard.belief is not None and reply.kind == "other":
            vague = (
                1.0 if len((turn.observation.text or "").split(maxsplit=VAGUE_WORDS)) <= VAGUE_WORDS else 0.1
            )
            belief, held = belief.followed_by(heard.belief, len(self._goals), continuity, vague)
            if held < 0.5 or heard.chat:
                return Update(None)
        if bank_id is None and pick is not None and pick == belief.best[0] and belief.best[1] >= SURE_OF_PICK:
            settled = [sorted(list(before.goals)[:2]), choices, pick]
            state["picks"] = [settled, *state.get("picks", ())][:REMEMBERED_PICKS]
            return Update(belief, True, pick)
        return Update(belief, True)

    def _given_reply(self, belief: Belief, id: str, reply: str) -> Belief:
        entry = self._bank.entries.get(id) if self._bank else None
        if self._bank is None or entry is None or reply not in entry.replies:  # the config has changed since
            return belief
        return belief.given(partial(self._bank.likelihood, entry, reply))
