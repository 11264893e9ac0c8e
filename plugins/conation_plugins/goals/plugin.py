"""The plugin that reads what the user wants, and says what could be asked about it."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import lru_cache

from conation.dialogue.settling import settled_belief
from conation.embedding import RECENT, Vectors
from conation.plugin import (
    Beliefs,
    ConfigError,
    Event,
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
from conation_plugins.goals.classifier.evidence import Match
from conation_plugins.goals.classifier.fitting import load_or_fit
from conation_plugins.goals.examples import read_examples
from conation_plugins.goals.judging import Judge
from conation_plugins.goals.lessons.teaching import TaughtClassifier
from conation_plugins.goals.lessons.transcripts import teach
from conation_plugins.goals.questions.asking import menu_questions
from conation_plugins.goals.questions.bank import Bank
from conation_plugins.goals.questions.menus import Menus
from conation_plugins.goals.questions.picks import PickReader, TypedChoice
from conation_plugins.goals.reader.cues import Context
from conation_plugins.goals.reader.network import Network
from conation_plugins.goals.reader.parsing import MENU, AgentReply, Classify, ParsedMessage, Parser
from conation_plugins.goals.reader.reading import MessageReader
from conation_plugins.goals.reader.samples import load_lexicon
from conation_plugins.goals.reader.tidying import tidy, unquoted
from conation_plugins.goals.reader.typos import Corrector
from conation_plugins.goals.wording import load_wording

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
        self._wording = wording = load_wording(language)
        self.learner: TaughtClassifier | None = None
        self._bank: Bank | None = None
        classifier = None
        if examples.goals:
            classifier = load_or_fit(examples, embedder, language)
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
        parser = Parser(
            load_lexicon(language, embedder, examples.moves), wording, embedder, examples, classifier
        )
        self.reader = MessageReader(parser, Network.load(), wording, self.host.goals)
        self._correct = (
            Corrector(wording.dictionary, examples, language) if wording.dictionary and classifier else str
        )
        self._last_reply = lru_cache(RECENT)(self._parse_reply)

    @hookimpl(trylast=True)
    def tidy(self, text: str) -> str:
        return tidy(text, self.reader.parser.lexicon, self._wording.hesitation, self._correct)

    @hookimpl(trylast=True)
    def read(self, turn: Turn) -> Heard:
        seen, dialogue = turn.observation, turn.dialogue
        task, question, heard = dialogue.current, dialogue.question, None
        if seen.gist is not None and seen.embedding is not None:
            heard = self._read_message(
                turn, self.reader.parser.message(seen.gist, seen.embedding, self.classifying(turn))
            )
        elif task and question:
            heard = self._menus.answer(task.belief, question, TypedChoice("pick"), seen.choice)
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
        config, costs = self.host.config, turn.preferences.costs
        is_under_way = task.answers or (turn.reading and turn.reading.returns > 0.5)
        cost = costs.question + (costs.of_interruption if is_under_way and not task.asked else 0.0)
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
        if turn.dialogue.chat == "repeat":
            return Guidance(reply=self._said_last(turn) or stock.opening)
        reply: str = getattr(stock, turn.dialogue.chat or "assent")
        if "{goals}" in reply:
            labels = "; ".join(goal.label for goal in list(self.host.goals.values())[:NAMED_ABILITIES])
            reply = reply.replace("{goals}", labels) if labels else stock.opening
        return Guidance(reply=reply)

    @hookimpl
    def study(self, conversations: Sequence[Sequence[Event]], tenant: str) -> list[str] | None:
        return teach(self.host, conversations, tenant) if self.learner else None

    @hookimpl
    def learn(self, turn: Turn) -> None:
        if (report := turn.observation.report) and report.reply and not turn.dialogue.question:
            self._last_reply(report.reply)  # now, so that the next message need not wait for it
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

    def _parse_reply(self, text: str) -> AgentReply:
        """By the owner's examples alone, so that it is the same for every user and can be kept."""
        vector, learner = self.host.runner.aside(self.host.embedder.recent, text), self.learner
        belief = learner.believe(text, vector, None)[0] if learner else GoalBelief(knowledge=1.0)
        return self.reader.parser.reply(text, vector, belief)

    def _read_message(self, turn: Turn, message: ParsedMessage) -> Heard:
        dialogue, earlier = turn.dialogue, turn.observation.earlier
        said = earlier and earlier.reply
        reply = MENU if dialogue.question else self._last_reply(said) if said else AgentReply()
        context = Context(dialogue, reply, (turn.request, earlier.message if earlier else None))
        heard = self.reader.read(message, context, self.reader.cues(message, context))
        told = self._facts(turn, message)
        if answer := self._as_answer(turn, message, heard, told):
            return answer
        # What was true of an earlier request settles a doubt, but does not overrule a plain message.
        heard.facts = told
        for id, fact in ({**dialogue.facts, **told} if heard.opened.best[1] < SURE else told).items():
            heard.opened = self._menus.given_fact(heard.opened, id, fact)
        return heard

    def _as_answer(
        self, turn: Turn, message: ParsedMessage, heard: Heard, facts: dict[str, str]
    ) -> Heard | None:
        """If a question of Conation's is open: the reply to it, or the request that takes its place."""
        question, task, reading = turn.dialogue.question, turn.dialogue.current, heard.reading
        if not (question and task) or reading.emergency > 0.5:
            return None
        text, belief = unquoted(turn.observation.text or ""), message.belief
        reply = self._menus.read(text, question)
        if reply.kind == "other" or reply.rest:
            if heard.no_questions:
                return Heard(Reading(continues=1.0), no_questions=True)
            if reading.person + reading.abandons + reading.small_talk * (not reply.rest) > 0.5:
                return None
            if reply.rest:
                belief = self.classifying(turn)(reply.rest, self.host.embedder.query(reply.rest))[0]
        named = None if reply.place is None else question.choices[reply.place]
        answer = self._menus.answer(task.belief, question, reply, named, text, belief, facts)
        return answer or Heard(Reading(opens=1.0), belief, further=heard.further, facts=facts)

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

    def _said_last(self, turn: Turn) -> str | None:
        """The open question or the last reply. Where that was not reported, the answer of the task's goal."""
        seen, task = turn.observation, turn.dialogue.current
        goal = self.host.goals.get((task and task.goal) or "")
        said = (seen.previous and seen.previous.policy.text) or (seen.earlier and seen.earlier.reply)
        return said or (goal.answer if goal else None)

    def _facts(self, turn: Turn, message: ParsedMessage) -> dict[str, str]:
        """The replies that the message names and, if the goal is in doubt, those that the user's memories do."""
        if self._bank is None or not self._bank.facts:
            return {}
        facts = {entry.id: reply for entry in self._bank.facts if (reply := entry.mentioned(message.text))}
        if message.belief.best[1] < 0.99:
            seen, settled = turn.observation, [*facts, *turn.dialogue.facts]
            telling = self._bank.most_telling(Beliefs().with_goals(message.belief), settled)
            for entry in [entry for entry in telling if entry.is_fact][:FACTS_RECALLED]:
                query = f"{entry.text} {' '.join(entry.replies)}"
                for memory in self.host.recall(query, seen.tenant, seen.user, 3):
                    reply = entry.mentioned(memory.text)
                    if reply and self._bank.is_about(entry, self.host.embedder.query(memory.text)):
                        facts.setdefault(entry.id, reply)
        return facts
