"""The plugin that says what the user wants, and what could be asked about it."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from conation.embedding import Vectors
from conation.plugin import Beliefs, Guidance, Plugin, Policy, Questions, Record, State, Turn, hookimpl
from conation_plugins.goals import calibration, lessons
from conation_plugins.goals.asking import menu_questions
from conation_plugins.goals.belief import Belief
from conation_plugins.goals.classifier import load_or_fit
from conation_plugins.goals.examples import read_examples
from conation_plugins.goals.replies import Reply, read_reply, small_talk

SMALL_TALK = Beliefs(small_talk=1.0, knowledge=0.0)
AFTER_QUESTION, AFTER_ANSWER = 0.6, 0.3
"""The chance that the topic holds: for any reply to a question, and for a message that refers back."""
REFERS_BACK = re.compile(
    r"^(?:and|also|but|so|what about|how about)\b|\b(?:it|that|they|them)\b", re.IGNORECASE
)
MAX_FOLLOW_UP_CHARACTERS = 60
SURE_OF_PICK = 0.6
REMEMBERED_PICKS = 8


class Percept(NamedTuple):
    heard: Belief | None = None
    """What the message says by itself."""
    reply: Reply | None = None
    chat: str | None = None
    request_vector: Vectors | None = None
    """Of the request that a reply is about, when it is to be learned from."""


class GoalsPlugin(Plugin):
    """While a request is open its state holds the belief and the menus asked. It also keeps the latest picks."""

    name = "goals"
    required = True

    def start(self) -> None:
        config = self.host.config
        examples = read_examples(config.goals)
        self.host.goals.update(examples.goals)
        self._classifier = load_or_fit(examples, self.host.embedder) if examples.goals else None
        self._learner = self._classifier and lessons.Learner(self._classifier)
        self._shortlist = min(2 * config.limits.options, 12)

    @hookimpl
    def perceive(self, turn: Turn) -> Percept | None:
        seen, question = turn.observation, turn.conversation.question
        vector = None
        if (
            question
            and turn.learning
            and self._learner
            and seen.previous
            and seen.previous.request
            and not seen.idle
        ):
            vector = self.host.embedder.query(seen.previous.request)
        if seen.text is None or seen.embedding is None:
            return Percept(request_vector=vector)
        text, embedding, reply = seen.text, seen.embedding, None
        if question is not None:
            goals = self.host.goals
            reply = read_reply(
                text, [(name, goals[name].label) if name in goals else (name,) for name in question.choices]
            )
            if reply.rest:
                text, embedding = reply.rest, self.host.embedder.query(reply.rest)
        return Percept(self._hear(turn, text, embedding), reply, small_talk(seen.text), vector)

    def _hear(self, turn: Turn, text: str, vector: Vectors) -> Belief | None:
        if (supplied := turn.goal_probabilities) is not None:
            return Belief.of({name: p for name, p in supplied.items() if name is not None}, 0, supplied[None])
        if self._classifier is None or self._learner is None:
            return None
        own = shared = None
        if turn.versions:
            view = self.host.store.view
            own = view(turn.collection(lessons.OWN), self._learner.fold_own, turn.versions)
            shared = view(
                turn.collection(lessons.SHARED, shared=True), self._learner.fold_shared, turn.versions
            )
        match, names = self._learner.match(text, vector, own, shared), self._classifier.names
        *chances, none, other = calibration.probabilities(
            self._classifier.weights, match, len(names)
        ).tolist()
        ranked = sorted(zip(chances, match.classes.tolist(), strict=False), reverse=True)
        return Belief({names[label]: chance for chance, label in ranked}, other, none)

    @hookimpl(tryfirst=True)
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        seen, percept = turn.observation, turn.percepts[self.name]
        before = Belief(*state["belief"]) if "belief" in state else None
        if seen.idle:
            return None
        if seen.kind == "result":
            if "chat" in state:
                return SMALL_TALK
            return before and before.stated(self._shortlist, continues=True, surprise=0.0)
        state.pop("chat", None)
        belief, continues = None, False
        if before is not None and turn.conversation.question is not None:
            if percept.reply is not None and percept.reply.kind == "stop":
                state["chat"] = "stop"
                return SMALL_TALK
            belief, continues = self._after_reply(turn, state, before, percept)
        if not continues:
            state.pop("asked", None)
            belief = self._new_request(turn, state, percept.heard)
            if percept.chat and (belief is None or belief.best[1] < 0.9):
                state["chat"] = percept.chat
                return SMALL_TALK
        if belief is None:
            return None
        state["belief"] = belief
        name, chance = belief.best
        expected = (
            before.goals.get(name or "", before.none) if before and continues else max(chance, belief.none)
        )
        return belief.stated(self._shortlist, continues=continues, surprise=-math.log(max(expected, 1e-9)))

    def _new_request(self, turn: Turn, state: State, heard: Belief | None) -> Belief | None:
        if heard is None:
            return None
        last, text = turn.conversation.goal, turn.observation.text or ""
        is_follow_up = last and len(text) <= MAX_FOLLOW_UP_CHARACTERS and REFERS_BACK.search(text)
        if last and is_follow_up and "failure" not in turn.observation.signals:
            heard = Belief({last: 1.0}, 0, 0).followed_by(heard, len(self.host.goals), AFTER_ANSWER)[0]
        for suspects, options, pick in state.get("picks", ()):
            # The user has settled this very doubt already.
            if heard.best[1] < 0.9 and sorted(list(heard.goals)[: len(suspects)]) == suspects:
                return heard.given_pick(options, pick, self.host.config.slip)
        return heard

    def _after_reply(self, turn: Turn, state: State, before: Belief, percept: Percept) -> tuple[Belief, bool]:
        """The belief after a reply to the open question, and whether it was a reply at all."""
        question, slip, goals = turn.conversation.question, self.host.config.slip, len(self.host.goals)
        assert question is not None
        options, reply, pick = question.choices, percept.reply, turn.observation.choice
        if reply is not None and reply.place is not None:
            pick = options[reply.place]
        if reply is None or reply.kind in ("pick", "none"):
            belief = before.given_pick(options, pick, slip)
            if reply is not None and reply.rest and percept.heard is not None:
                belief = belief.followed_by(percept.heard, goals, AFTER_QUESTION)[0]
        elif reply.kind == "any":
            belief = before.given(lambda name: 1 - slip if name in options else slip)
        elif reply.kind == "unsure" or percept.heard is None:
            belief = before
        else:
            belief, held = before.followed_by(percept.heard, goals, AFTER_QUESTION)
            if held < 0.5 or percept.chat:
                return belief, False
        goal, chance = belief.best
        if pick is not None and pick == goal and chance >= SURE_OF_PICK:
            settled = [sorted(list(before.goals)[:2]), options, pick]
            state["picks"] = [settled, *state.get("picks", ())][:REMEMBERED_PICKS]
            previous, request = turn.observation.previous, turn.conversation.request
            if percept.request_vector is not None and previous and previous.request and request:
                lessons.teach(turn, request, previous.request, percept.request_vector, goal)
        return belief, True

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Questions] | None:
        if not turn.beliefs.goals:
            return None
        config, cost = self.host.config, turn.preferences.costs.question
        asked = state.get("asked", ())
        return [
            menu_questions(
                list(turn.beliefs.goals), self.host.goals, asked, config.limits.options, config.slip, cost
            )
        ]

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        if policy.action == "ask":
            state["asked"] = [*state.get("asked", ()), sorted(policy.options)]
        elif not policy.inward:
            state.pop("belief", None)
        if policy.about == "small_talk":
            return Guidance(reply=getattr(self.host.config.goals.small_talk, state.get("chat", "assent")))
        return None

    @hookimpl
    def learn(self, turn: Turn) -> None:
        feedback, decision = turn.observation.feedback, turn.observation.previous
        if not (feedback and decision and decision.request and turn.learning and self._learner):
            return
        request, store = decision.state.request or decision.id, self.host.store
        goal = feedback.goal or (decision.policy.goal if feedback.success else None)
        is_stranger = goal is None and feedback.success and decision.policy.action == "handoff"
        if (
            goal is None
            and decision.policy.goal is None
            and not is_stranger
            and decision.policy.action != "handoff"
        ):
            return
        if earlier := store.get(turn.collection(lessons.OWN), request):
            shared, key = (
                turn.collection(lessons.SHARED, shared=True),
                lessons.shared_key(turn, earlier.data["goal"]),
            )
            if (counted := store.get(shared, key)) and counted.data.get("request") == request:
                turn.put(shared, Record(key, {"goal": None}))  # with no vector it teaches nothing
            turn.put(turn.collection(lessons.OWN), Record(request, {"goal": None}))
        if goal is not None or is_stranger:
            lessons.teach(turn, request, decision.request, self.host.embedder.query(decision.request), goal)
