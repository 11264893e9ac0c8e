"""Following the goal through a conversation.

The state holds, while a request is open, its `belief` and the questions `asked`. For the whole conversation it holds
the latest `picks` from menus, and the `facts` that settle questions from the bank. A menu that small talk has
interrupted is `parked`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from conation.config import Goal
from conation.plugin import State, Turn
from conation.state import OpenQuestion
from conation_plugins.goals.bank import Bank
from conation_plugins.goals.belief import Belief
from conation_plugins.goals.replies import Reply, forbids, is_question, rules_out

# The chance that the topic holds.
AFTER_OWN_QUESTION, AFTER_MENU, AFTER_ANSWER = 0.95, 0.6, 0.3
REFERS_BACK = re.compile(
    r"^(?:and|also|but|so|what about|how about)\b|\b(?:it|that|they|them)\b", re.IGNORECASE
)
MAX_FOLLOW_UP_CHARACTERS = 60
VAGUE_WORDS = 5
"""A reply that fits no goal is taken as vague up to this length, and beyond it as a request out of scope."""
SURE, SURE_OF_PICK = 0.9, 0.6
UNSUSPECTED = 0.02
"""A goal this unlikely was no part of the doubt that a question was asked to settle."""
HESITATION = 0.25
"""How likely a user is to dodge the confirmation of a goal that they meant, against one that they did not."""
REMEMBERED_PICKS = 8
SAME_DOUBT, PLAINLY_IN_SCOPE = 0.1, 0.25
"""A pick is applied again if its leading goals' chances come back within the first, and "none" is under the second."""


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


def park(turn: Turn, state: State) -> State | None:
    """The open question, to be answered later. A later "yes" could be to anything, so only one with named options."""
    question = turn.conversation.question
    if question and "belief" in state and len({*map(str.casefold, question.choices)} - {"yes", "no"}) > 1:
        return {"question": question.model_dump(), "belief": state["belief"]}
    return None


def open_question(turn: Turn, state: Mapping[str, Any]) -> OpenQuestion | None:
    return OpenQuestion(**state["parked"]["question"]) if "parked" in state else turn.conversation.question


class Tracker:
    def __init__(self, bank: Bank | None, goals: Mapping[str, Goal], slip: float) -> None:
        self._bank, self._goals, self._slip = bank, goals, slip

    def update(self, turn: Turn, state: State, heard: Heard) -> Update:
        question = open_question(turn, state)
        if question is not None and "belief" in state:
            update = self._after_reply(turn, state, Belief(*state["belief"]), question, heard)
            if update.continues:
                return update
        elif question is not None and "parked" in state and heard.reply and heard.reply.kind == "pick":
            before = Belief(*state["parked"]["belief"])
            return Update(self._after_reply(turn, state, before, question, heard).belief)
        state.pop("asked", None)
        if heard.facts:
            state["facts"] = {**state.get("facts", {}), **heard.facts}
        return Update(heard.belief and self._new_request(turn, state, heard.belief, heard.facts))

    def _new_request(self, turn: Turn, state: State, belief: Belief, told: Mapping[str, str]) -> Belief:
        last, text = turn.conversation.goal, turn.observation.text or ""
        may_follow = len(text) <= MAX_FOLLOW_UP_CHARACTERS and "failure" not in turn.observation.signals
        if forbids(text):
            goal = self._goals.get(belief.best[0] or "")
            if goal and rules_out(text, (goal.name, goal.label)):
                belief = belief.without([goal.name])
        elif last and may_follow and REFERS_BACK.search(text):
            belief = Belief({last: 1.0}, 0, 0).followed_by(belief, len(self._goals), AFTER_ANSWER, 1.0)[0]
        # What was true of an earlier request settles a doubt, but does not overrule a plain message.
        for id, reply in (state.get("facts", {}) if belief.best[1] < SURE else told).items():
            belief = self._given_reply(belief, id, reply)
        if "failure" in turn.observation.signals:
            state.pop("picks", None)
        for suspects, options, pick in state.get("picks", ()):
            if (
                belief.none < PLAINLY_IN_SCOPE
                and pick in list(belief.goals)[:3]
                and all(
                    abs(belief.goals.get(name, 0) - chance) < SAME_DOUBT for name, chance in suspects.items()
                )
            ):
                return belief.given_pick(options, pick, self._slip)
        return belief

    def _after_reply(
        self, turn: Turn, state: State, before: Belief, question: OpenQuestion, heard: Heard
    ) -> Update:
        belief, text = before, turn.observation.text or ""
        reply, choices = heard.reply or Reply("pick"), question.choices
        named = turn.observation.choice if reply.place is None else choices[reply.place]
        pick, bank_id = None if reply.kind == "not" else named, question.arguments.get("question")
        if bank_id is None:
            belief, reply = self._given_menu(before, choices, reply, named, heard.belief, text)
        else:
            if reply.kind == "not" and len(choices) == 2:
                pick = choices[choices[0] == named]
            elif pick is None and not _changes_topic(before, heard.belief, text):
                pick = heard.facts.get(bank_id)
            if pick is not None:
                belief = self._given_reply(before, bank_id, pick)
                if self._bank and bank_id in self._bank.entries and self._bank.entries[bank_id].is_fact:
                    state["facts"] = {**state.get("facts", {}), bank_id: pick}
                    return Update(belief, True)

        continuity = AFTER_MENU if bank_id is None else AFTER_OWN_QUESTION
        if heard.belief is not None and reply.rest:
            belief = belief.followed_by(heard.belief, len(self._goals), continuity, 1.0)[0]
        elif heard.belief is not None and reply.kind == "other":
            is_vague = len(text.split(maxsplit=VAGUE_WORDS)) <= VAGUE_WORDS and not is_question(text)
            belief, held = belief.followed_by(
                heard.belief, len(self._goals), continuity, 1 if is_vague else 0.1
            )
            if held < 0.5 or heard.chat or (choices and _changes_topic(before, heard.belief, text)):
                return Update(None)
        if bank_id is None and pick is not None and pick == belief.best[0] and belief.best[1] >= SURE_OF_PICK:
            settled = [dict(list(before.goals.items())[:2]), choices, pick]
            state["picks"] = [settled, *state.get("picks", ())][:REMEMBERED_PICKS]
            return Update(belief, True, pick)
        return Update(belief, True)

    def _given_menu(
        self,
        before: Belief,
        choices: list[str],
        reply: Reply,
        named: str | None,
        said: Belief | None,
        text: str,
    ) -> tuple[Belief, Reply]:
        """The belief after a reply to a menu or a confirmation, and the reply with only what is left to weigh."""
        slip, is_confirmation = self._slip, len(choices) == 1
        meant = said.best[0] if said and said.best[1] > said.none else None
        if reply.kind in ("not", "none"):  # unlike a click, a refusal in words is no slip
            refused = [named] if reply.kind == "not" else choices
            if meant not in refused or not reply.rest:
                return before.without(refused), reply
            if len(refused) > 1 and not forbids(text):  # "no, I meant it was stolen" refuses only the others
                return before.given_pick(choices, meant, slip), reply._replace(rest="")
            return before.without(refused), reply._replace(rest="")
        if reply.kind == "pick":
            return before.given_pick(choices, named, slip), reply
        if reply.kind == "any":
            return before.given(lambda name: 1 - slip if name in choices else slip), reply
        # Neither "don't shut it down" nor "what happens if I close it?" is a yes.
        if meant in choices and (forbids(text) or (is_confirmation and is_question(text))):
            reply = Reply("unsure")
        if is_confirmation and (reply.kind == "unsure" or meant not in choices):
            return before.given(lambda name: HESITATION if name in choices else 1), reply
        return before, reply

    def _given_reply(self, belief: Belief, id: str, reply: str) -> Belief:
        entry = self._bank.entries.get(id) if self._bank else None
        if self._bank is None or entry is None or reply not in entry.replies:  # the config has changed since
            return belief
        return belief.given(partial(self._bank.likelihood, entry, reply))


def _changes_topic(before: Belief, said: Belief | None, text: str) -> bool:
    """Whether a reply is plainly a request of its own, whatever words it shares with the question."""
    if said is None:
        return False
    goal, chance = said.best
    if chance < said.none:
        return is_question(text)
    return chance >= SURE_OF_PICK and before.goals.get(goal or "", 0) < UNSUSPECTED
