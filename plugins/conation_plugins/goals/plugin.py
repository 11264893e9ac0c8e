"""The plugin that says what the user wants, and what could be asked about it."""

from __future__ import annotations

import math

from conation.embedding import Vectors
from conation.errors import ConfigError
from conation.plugin import Beliefs, Guidance, Plugin, Policy, Questions, State, Turn, hookimpl
from conation.state import OpenQuestion
from conation_plugins.goals.asking import menu_questions
from conation_plugins.goals.bank import Bank
from conation_plugins.goals.belief import KEPT, Belief
from conation_plugins.goals.classifier import load_or_fit
from conation_plugins.goals.examples import read_examples
from conation_plugins.goals.lessons import Learner
from conation_plugins.goals.replies import Reply, read_reply, read_yes_or_no, small_talk
from conation_plugins.goals.tracking import SURE, Heard, Tracker, open_question, park

FACTS_RECALLED = 2
RELEVANT = 0.3
"""The least cosine at which a memory is taken to be about a question."""


class GoalsPlugin(Plugin):
    name = "goals"
    required = True

    def start(self) -> None:
        config, embedder = self.host.config, self.host.embedder
        examples = read_examples(config.goals)
        self.host.goals.update(examples.goals)
        self._learner: Learner | None = None
        self._bank: Bank | None = None
        if examples.goals:
            classifier = load_or_fit(examples, embedder)
            self._learner = Learner(classifier, self.host)
            if config.goals.questions or config.goals.open_question:
                self._bank = Bank(config.goals, classifier, embedder, config.slip)
        elif config.goals.questions:
            raise ConfigError(
                "goals.questions: there are no goals to ask about. Add goals.file or goals.items."
            )
        self._tracker = Tracker(self._bank, self.host.goals, config.slip)
        self._shortlist = min(max(6, 2 * config.limits.options), KEPT)

    def close(self) -> None:
        if self._learner:
            self._learner.close()

    @hookimpl
    def perceive(self, turn: Turn) -> tuple[Heard, Vectors | None]:
        """What a message says; and, if a reply may teach something, the vector of its request."""
        seen, question = turn.observation, open_question(turn, turn.slices.get(self.name, {}))
        heard, request = Heard(), seen.previous and seen.previous.request
        if seen.text is not None and seen.embedding is not None:
            reply = self._read_reply(seen.text, question) if question else None
            if reply and reply.rest:
                belief = self._classify(turn, reply.rest, self.host.embedder.query(reply.rest))
            else:
                belief = self._classify(turn, seen.text, seen.embedding)
            chat = small_talk(seen.text, is_opening=turn.conversation.turn == 0)
            heard = Heard(belief, reply, chat, self._facts(turn, seen.text, belief))
        picks = seen.choice or (heard.reply and heard.reply.kind == "pick")
        may_teach = turn.learning and picks and turn.conversation.question
        return heard, self.host.embedder.query(request) if may_teach and request else None

    @hookimpl(tryfirst=True)
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        seen, (heard, request_vector) = turn.observation, turn.percepts[self.name]
        before = Belief(*state["belief"]) if "belief" in state else None
        if seen.idle:
            return None
        if seen.kind == "result":
            return _small_talk() if "chat" in state else before and before.stated(self._shortlist, True, 0.0)
        state.pop("chat", None)
        belief, continues, picked = self._tracker.update(turn, state, heard)
        parked = state.pop("parked", None)
        if heard.reply and heard.reply.kind == "stop":
            state["chat"] = "stop"
        elif heard.chat and not continues and (belief is None or belief.best[1] < SURE):
            state["chat"] = heard.chat
            if heard.chat != "farewell" and (parked := parked or park(turn, state)):
                state["parked"] = parked
        if "chat" in state or belief is None:
            state.pop("belief", None)
            return _small_talk() if "chat" in state else None
        if picked and request_vector is not None and self._learner and seen.previous:
            self._learner.teach(turn, seen.previous, request_vector, picked)
        state["belief"] = belief
        goal, chance = belief.best
        foreseen = before.goals.get(goal or "", 0) if before and continues else chance
        return belief.stated(self._shortlist, continues, -math.log(max(foreseen, 1e-6)))

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Questions] | None:
        if not turn.beliefs.goals:
            return None
        config, cost, asked = self.host.config, turn.preferences.costs.question, state.get("asked", ())
        offered = []
        if options := config.limits.options:
            offered.append(
                menu_questions(turn.beliefs.goals, self.host.goals, asked, options, config.slip, cost)
            )
        if self._bank and (
            banked := self._bank.questions(turn.beliefs, [*asked, *state.get("facts", ())], cost)
        ):
            offered.append(banked)
        return offered

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        if policy.action == "ask":
            state["asked"] = [
                *state.get("asked", ()),
                policy.arguments.get("question") or sorted(policy.options),
            ]
        elif not policy.inward:
            state.pop("belief", None)
        if policy.about == "small_talk":
            return Guidance(reply=getattr(self.host.config.goals.small_talk, state.get("chat", "assent")))
        return None

    @hookimpl
    def learn(self, turn: Turn) -> None:
        feedback, decision = turn.observation.feedback, turn.observation.previous
        if feedback and decision and turn.learning and self._learner:
            self._learner.take_feedback(turn, decision, feedback)

    def _classify(self, turn: Turn, text: str, vector: Vectors) -> Belief | None:
        if (supplied := turn.goal_probabilities) is not None:
            return Belief.of({name: p for name, p in supplied.items() if name is not None}, 0, supplied[None])
        return self._learner.classify(turn, text, vector) if self._learner else None

    def _read_reply(self, text: str, question: OpenQuestion) -> Reply:
        goals, choices = self.host.goals, question.choices
        if "question" not in question.arguments:
            return read_reply(
                text, [(name, goals[name].label) if name in goals else (name,) for name in choices]
            )
        if sorted(choice.casefold() for choice in choices) == ["no", "yes"]:
            return read_yes_or_no(text, choices)
        return read_reply(text, [(choice,) for choice in choices])

    def _facts(self, turn: Turn, text: str, belief: Belief | None) -> dict[str, str]:
        """The replies that the message names and, if the goal is in doubt, those that the user's memories do."""
        if self._bank is None or not self._bank.facts:
            return {}
        facts = {entry.id: reply for entry in self._bank.facts if (reply := entry.mentioned(text))}
        if belief is not None and belief.best[1] < 0.99:
            seen, settled = turn.observation, [*facts, *turn.slices.get(self.name, {}).get("facts", ())]
            telling = self._bank.most_telling(belief.stated(self._shortlist, False, 0.0), settled)
            for entry in [entry for entry in telling if entry.is_fact][:FACTS_RECALLED]:
                for memory in self.host.recall(
                    f"{entry.text} {' '.join(entry.replies)}", seen.tenant, seen.user, 3
                ):
                    reply = entry.mentioned(memory.text)
                    if reply and self.host.embedder.query(memory.text) @ entry.vector >= RELEVANT:
                        facts.setdefault(entry.id, reply)
        return facts


def _small_talk() -> Beliefs:
    return Beliefs(small_talk=1.0, knowledge=0.0)
