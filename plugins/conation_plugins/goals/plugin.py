"""The plugin that reads what the user wants, and says what could be asked about it."""

from __future__ import annotations

from collections.abc import Awaitable
from dataclasses import replace

from conation.dialogue.settling import settled_belief
from conation.embedding import Vectors
from conation.plugin import (
    Beliefs,
    ConfigError,
    GoalBelief,
    Guidance,
    Heard,
    Plugin,
    Policy,
    Proposal,
    Reading,
    Result,
    State,
    Turn,
    hookimpl,
)
from conation.reading.questions import Phrasing
from conation_plugins.goals import reliability
from conation_plugins.goals.asking import menu_questions
from conation_plugins.goals.bank import Bank
from conation_plugins.goals.classifier import load_or_fit
from conation_plugins.goals.evidence import Match
from conation_plugins.goals.examples import read_examples
from conation_plugins.goals.judging import Judge
from conation_plugins.goals.lessons import TaughtClassifier
from conation_plugins.goals.menus import Menus
from conation_plugins.goals.messages import Classify, Listener, Said
from conation_plugins.goals.picks import PickReader, Reply
from conation_plugins.goals.reader import Reader
from conation_plugins.goals.sentences import Sentences
from conation_plugins.goals.switching import Switch
from conation_plugins.goals.wording import Wording

FACTS_RECALLED = 2
SURE = 0.9
NAMED_ABILITIES = 5


class GoalsPlugin(Plugin):
    name = "goals"
    required = True
    actions = {"consult": 0.1}

    def start(self) -> None:
        config, embedder, language = self.host.config, self.host.embedder, self.host.language
        self.examples = examples = read_examples(config.goals, language, embedder)
        self.host.goals.update(examples.goals)
        if not config.limits.options and (names := [g.name for g in examples.goals.values() if g.confirm]):
            raise ConfigError(f"limits.options: it is 0, so {names[0]!r} could never be confirmed. Raise it.")
        known, wording = Sentences(language, embedder, examples.moves), language.load("wording.yaml", Wording)
        self.learner: TaughtClassifier | None = None
        self._bank: Bank | None = None
        classifier = None
        if examples.goals:
            classifier = load_or_fit(examples, embedder, known.general)
            self.learner = TaughtClassifier(classifier, self.host, examples)
            if config.goals.questions or config.goals.open_question:
                self._bank = Bank(config.goals, classifier, embedder, config.slip, wording.picks.denied_reply)
        elif config.goals.questions:
            raise ConfigError(
                "goals.questions: there are no goals to ask about. Add goals.file or goals.items."
            )
        self._menus = Menus(
            PickReader(wording),
            self._bank,
            self.host.goals,
            config.slip,
            language.load("questions.yaml", Phrasing).is_question,
        )
        self._judge = Judge(self.host) if self.host.judge is not None else None
        self.listener = Listener(examples, known, wording, embedder)
        self.switch = Switch(known, classifier, wording)
        self.reader = Reader(self.listener, self.switch, self._menus, self.host.goals)

    @hookimpl(trylast=True)
    def read(self, turn: Turn) -> Heard:
        seen, dialogue = turn.observation, turn.dialogue
        task, question, heard = dialogue.current, dialogue.question, None
        if seen.text is not None and not dialogue.held:
            classify = self.classifying(turn)
            said = self.listener.hear(seen.text, seen.embedding, classify)
            told = self._facts(turn, said)
            heard = self.reader.read(turn, said, classify, told)
            if not heard.reading.picks:
                # What was true of an earlier request settles a doubt, but does not overrule a plain message.
                heard.facts = told
                for id, reply in (
                    {**dialogue.facts, **told} if heard.opened.best[1] < SURE else told
                ).items():
                    heard.opened = self._menus.given_fact(heard.opened, id, reply)
        elif task and question:
            heard = self._menus.answer(task.belief, question, Reply("pick"), seen.choice)
        if heard and heard.picked and task and turn.learning:
            self._teach(turn, heard.picked)
            Judge.learn(turn, turn.conversation.plugins.get(self.name, {}), task.id, heard.picked)
        return heard or Heard(Reading(continues=1.0))

    @hookimpl
    def perceive(self, turn: Turn) -> dict[str, float]:
        """How reliable the judge and the model are."""
        found = {"judge": self._judge.reliability(turn)} if self._judge else {}
        return found | {"model": reliability.reliability(self.host, turn)} if turn.defers else found

    @hookimpl
    def believe(self, turn: Turn) -> Beliefs | None:
        learned = (turn.percepts[self.name] or {}).get("model", turn.beliefs.reliability)
        return None if learned == turn.beliefs.reliability else replace(turn.beliefs, reliability=learned)

    @hookimpl
    def perform(self, turn: Turn, policy: Policy) -> Awaitable[Result] | None:
        return self._judge.consult(turn, policy.arguments["reliability"]) if self._judge else None

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Proposal] | None:
        task, beliefs = turn.dialogue.task, turn.beliefs
        if task is None or not beliefs.goals:
            return None
        config, cost = self.host.config, turn.preferences.costs.question
        offered: list[Proposal] = []
        if self._judge:
            self._judge.note(turn, state)
            offered += filter(None, [self._judge.probe(turn, turn.percepts[self.name]["judge"])])
        if config.limits.options:
            offered.append(menu_questions(beliefs.goals, self.host.goals, task.asked, config, cost))
        if self._bank:
            settled = [*(key for asked in task.asked for key in asked), *turn.dialogue.facts]
            if banked := self._bank.questions(beliefs, settled, cost):
                offered.append(banked)
        return offered

    @hookimpl
    def guide(self, turn: Turn, policy: Policy) -> Guidance | None:
        if policy.action != "answer" or not (turn.dialogue.chat or policy.about == "small_talk"):
            return None
        stock = self.host.config.goals.small_talk
        reply: str = getattr(stock, turn.dialogue.chat or "assent")
        if "{goals}" in reply:
            labels = "; ".join(goal.label for goal in list(self.host.goals.values())[:NAMED_ABILITIES])
            reply = reply.replace("{goals}", labels) if labels else stock.opening
        return Guidance(reply=reply)

    @hookimpl
    def learn(self, turn: Turn) -> None:
        feedback, decision = turn.observation.feedback, turn.observation.previous
        task = decision and decision.state.dialogue.task
        if turn.learning:
            reliability.learn(turn)
        if not (decision and task and turn.learning):
            return
        if feedback is None:
            if self.learner and (settled := settled_belief(turn.emitted)):
                self.learner.take_call(turn, decision, task, settled)
            return
        if truth := feedback.goal or (feedback.success and decision.policy.goal):
            Judge.learn(turn, decision.state.plugins.get(self.name, {}), task.id, truth)
        # A later turn says nothing of the words of the request, and a message with several has no one goal.
        if self.learner and task.answers <= 1 and not task.shares_message:
            self.learner.take_feedback(turn, decision, feedback)

    def classifying(self, turn: Turn) -> Classify:
        """What a text wants if it is a request, as this turn's user has taught it."""
        supplied, learner = turn.goal_probabilities, self.learner

        def classify(text: str, vector: Vectors) -> tuple[GoalBelief, Match | None]:
            if supplied is not None:
                goals = {name: chance for name, chance in supplied.items() if name is not None}
                return GoalBelief.of(goals, none=supplied[None]), None
            return learner.classify(turn, text, vector) if learner else (GoalBelief(knowledge=1.0), None)

        return classify

    def _teach(self, turn: Turn, picked: str) -> None:
        """A pick shows what the request meant, unless the doubt was whether there was a new request at all."""
        asked, dialogue = turn.observation.previous, turn.dialogue
        goes_on = (
            dialogue.set_aside and not dialogue.set_aside[0].closed and dialogue.set_aside[0].goal == picked
        )
        if (
            self.learner
            and asked
            and asked.request
            and dialogue.current
            and not (dialogue.current.answers or dialogue.current.shares_message or goes_on)
        ):
            self.learner.teach(turn, asked, self.host.embedder.query(asked.request), picked)

    def _facts(self, turn: Turn, said: Said) -> dict[str, str]:
        """The replies that the message names and, if the goal is in doubt, those that the user's memories do."""
        if self._bank is None or not self._bank.facts:
            return {}
        facts = {entry.id: reply for entry in self._bank.facts if (reply := entry.mentioned(said.text))}
        if said.belief.best[1] < 0.99:
            seen, settled = turn.observation, [*facts, *turn.dialogue.facts]
            telling = self._bank.most_telling(Beliefs().with_goals(said.belief), settled)
            for entry in [entry for entry in telling if entry.is_fact][:FACTS_RECALLED]:
                query = f"{entry.text} {' '.join(entry.replies)}"
                for memory in self.host.recall(query, seen.tenant, seen.user, 3):
                    reply = entry.mentioned(memory.text)
                    if reply and self._bank.is_about(entry, self.host.embedder.query(memory.text)):
                        facts.setdefault(entry.id, reply)
        return facts
