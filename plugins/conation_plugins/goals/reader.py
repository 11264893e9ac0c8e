"""What a message does to the dialogue, from the message, the agent's last reply, and how the two fit."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import replace

from conation.config import Goal
from conation.dialogue import Dialogue, Evidence, GoalBelief, Heard, Reading, Task
from conation.plugin import Turn
from conation.reading.words import has_question_mark
from conation_plugins.goals.menus import Menus
from conation_plugins.goals.messages import SMALL_TALK, Classify, Listener, Requests, Said, plainly
from conation_plugins.goals.switching import LastReply, Switch, content, drift

CLAIMED = 0.25
"""A goal keeps a kind of message for itself if this share of its examples are of that kind."""
PERSISTING = 0.15
"""How likely a user is to go on after a right hand-off, against after a wrong one."""
GOING_ON = ("details", "confirms", "corrects", "follow_ups", "refuses", "fails")
COURTESIES = ("assent", "thanks", "greeting", "farewell", "opening", "waiting")
DUE = 5
"""How many times likelier a goal is to come up if it is pending, or was set aside with a question open."""
SAME_WORDS = 0.6
"""The overlap from which a message repeats a request, or the agent a question."""
SKETCH_BITS = 48
CHATS_MID_TASK = 0.9
"""Below this chance small talk is read as part of the task, whose answer serves it as well."""


class Reader:
    def __init__(self, listener: Listener, switch: Switch, menus: Menus, goals: Mapping[str, Goal]) -> None:
        self._listener, self._switch, self._menus, self._goals = listener, switch, menus, goals

    def read(self, turn: Turn, said: Said, classify: Classify, facts: Mapping[str, str]) -> Heard:
        dialogue, earlier = turn.dialogue, turn.observation.earlier
        task = dialogue.current
        heard = self._answer(turn, said, classify, facts) if dialogue.question and task else None
        if heard is None:
            reply = self._switch.last_reply(None if dialogue.question else earlier, classify)
            if task and task.awaits and task is not dialogue.active:  # its question outlasts an aside
                reply = LastReply(asks=1.0)
            if task and task.answers and not dialogue.question:
                heard = self._within(turn, task, said, reply, classify)
            else:
                heard = self._opening(turn, said, reply, classify)
            heard.awaited = _sketch(reply.ending) if reply.awaits > 0.5 else 0
        if heard.reading.picks < 1 and (person := self._person(said, classify, heard.awaited)) > 0.5:
            person = plainly(person, 3)  # to ask whether they meant it would be the worst reply of all
            rest = {name: chance * (1 - person) for name, chance in _chances(heard.reading).items()}
            heard.reading = Reading(**rest | {"person": person})
        heard.no_questions = self._move(said, "stops_asking", 1 if dialogue.question else 0.3) > 0.5
        return heard

    def _move(self, said: Said, kind: str, prior: float = 1.0) -> float:
        """The chance of a move that no goal claims. `prior` is how much likelier the context makes it."""
        chance = plainly(said.kinds[kind], prior)
        return chance * self._unclaimed(said, kind) if chance > 0.02 else 0.0

    def _unclaimed(self, said: Said, *kinds: str) -> float:
        return max(0.0, 1 - self._listener.usual(said.belief, *kinds) / CLAIMED)

    def _person(self, said: Said, classify: Classify, awaited: int = 0) -> float:
        """A request for a person may be one clause or sentence of many."""
        parts = [said, *said.parts]
        if said.kinds["person"] > 0.03:
            parts += self._listener.clauses(said, classify)
        # What plainly asks for a goal takes more to be read as asking for a person.
        return max(
            [
                self._move(part, "person", (0.5 if awaited else 0.8) * (1.35 - part.belief.best[1]))
                for part in parts
            ]
        )

    def _answer(self, turn: Turn, said: Said, classify: Classify, facts: Mapping[str, str]) -> Heard | None:
        """A reply to Conation's own question, if that is what the message is."""
        question, task, text = turn.dialogue.question, turn.dialogue.current, turn.observation.text or ""
        assert question is not None
        assert task is not None
        reply, belief = self._menus.read(text, question), said.belief
        if reply.kind == "other" or reply.rest:
            if self._move(said, "stops_asking") > 0.5:
                return Heard(Reading(continues=1.0))
            offered = sum([belief.goals.get(name, 0.0) for name in question.choices])
            if self._move(said, "abandons") * (1 - offered) > 0.5:
                return Heard(Reading(abandons=1.0), chat="stop")
            if self._person(said, classify) > 0.5 or (not reply.rest and self._chat(turn, said)):
                return None
            if reply.rest:
                belief = self._listener.hear(reply.rest, None, classify).belief
        named = None if reply.place is None else question.choices[reply.place]
        return self._menus.answer(task.belief, question, reply, named, text, belief, facts)

    def _chat(self, turn: Turn, said: Said) -> str | None:
        """The kind of small talk that a message is, where no task would be continued by it."""
        belief, is_first = said.belief, not turn.conversation.turn
        kinds = SMALL_TALK if is_first else (*SMALL_TALK, "abandons", "confirms")
        prior = (belief.none + belief.knowledge + 0.1 * bool(said.match)) * (
            0.3 if is_first else 4 if turn.dialogue.chat else 1
        )
        if plainly(said.chance(kinds), prior) * self._unclaimed(said, *kinds) < 0.5:
            return None
        kind = max(kinds, key=said.kinds.__getitem__)
        # A first message is taken for a request that was not understood, unless it is plainly small talk.
        is_stray = len(said.text.strip()) == 1 and said.text.isascii()
        if is_first and (is_stray or (kind == "opening" and said.chance(("opening", "greeting")) < 0.8)):
            return None
        return {"abandons": "stop", "confirms": "assent"}.get(kind, kind)

    def _opening(self, turn: Turn, said: Said, reply: LastReply, classify: Classify) -> Heard:
        """A message that has no answered task to continue."""
        dialogue, last = turn.dialogue, turn.dialogue.active
        misheard = (
            last.belief if last and last.closed and not last.answers and last.belief.best[1] > 0.01 else None
        )
        if (resumed := self._returned_to(dialogue, said)) and self._move(said, "returns") > 0.5:
            return Heard(Reading(returns=1.0), resumed=resumed)
        if (task := dialogue.current) and task.failures and self._move(said, "fails") > 0.5:
            return Heard(Reading(fails=1.0))
        if last and last.closed and last.answers and reply.awaits > 0.5 and said.belief.best[1] < 0.6:
            return Heard(Reading(returns=1.0), resumed=last)  # the agent did not take it as closed
        if (chat := self._chat(turn, said)) and not (reply.awaits > 0.5 and chat in COURTESIES and misheard):
            return Heard(Reading(small_talk=1.0), chat=chat)
        asked = self._requests(said, classify)
        if asked.negates > 0.85:
            return Heard(Reading(abandons=1.0, mentions=asked.mentions), chat="stop")
        opened = asked.first
        if misheard:  # who goes on after a hand-off may have been misheard, so both messages are weighed
            goes_on = opened.none * max(reply.awaits, said.chance(GOING_ON))
            again = misheard.given(Evidence({}, 1.0, PERSISTING))
            opened = GoalBelief.mix([(goes_on, again), (1 - goes_on, opened)])
        return Heard(Reading(opens=1.0, mentions=asked.mentions), opened, further=asked.further)

    def _requests(self, said: Said, classify: Classify) -> Requests:
        asked = self._listener.requests(said, classify)
        if said.match and not asked.further and (vague := self._move(said, "vague")) > 0.1:
            was = asked.first
            flat = {goal: chance ** (1 - 0.85 * vague) for goal, chance in was.goals.items()}
            scale = (sum(was.goals.values()) + was.none * vague / 2) / (sum(flat.values()) or 1)
            goals = {goal: chance * scale for goal, chance in flat.items()}
            asked.first = GoalBelief.of(goals, was.other, was.none * (1 - vague / 2), was.knowledge)
        return asked

    def _within(self, turn: Turn, task: Task, said: Said, reply: LastReply, classify: Classify) -> Heard:
        """A message that follows an answer."""
        dialogue, words, asks = turn.dialogue, content(said.text), reply.awaits
        due = {
            task.belief.best[0] or "": task for task in _waiting(dialogue) if task.awaits or not task.answers
        }
        if due:
            said = replace(said, belief=said.belief.given(Evidence(dict.fromkeys(due, DUE))))
        belief = said.belief
        own = belief.goals.get(task.goal or "", 0.0)
        keeps, switches, leaves, drifted = self._switch.weigh(said, task, reply)

        if switches > 0.4 and belief.best[0] in due and belief.best[1] > 0.6:
            return Heard(Reading(returns=1.0), resumed=due[belief.best[0]])
        if (resumed := self._taken_up(dialogue, said, reply, switches + leaves)) is not None:
            return Heard(Reading(returns=1.0), resumed=resumed)
        if self._move(said, "abandons", 0.5 + asks) * (1 - own) > 0.5:
            return Heard(Reading(abandons=1.0), chat="stop")
        if plainly(said.chance(SMALL_TALK)) > CHATS_MID_TASK and (chat := self._chat(turn, said)):
            # While the agent is working through a task with the user, a courtesy is a turn of that task.
            is_under_way = asks > 0.5 or task.answers > 1 or (chat == "assent" and reply.informs > 0.5)
            if is_under_way and chat in COURTESIES:
                return Heard(Reading(continues=1.0), chat=chat)
            return Heard(Reading(small_talk=1.0), chat=chat)

        asked = Requests(belief)
        if switches + leaves > 0.05 or own > 0.5:
            asked = self._requests(said, classify)
            if asked.negates > 0.7 and own > 0.5 and asks < 0.5:
                return Heard(Reading(abandons=1.0, mentions=asked.mentions), chat="stop")
            keeps, switches = keeps + switches * asked.negates, switches * (1 - asked.negates)
        opened = _opened(belief, asked.first, task.belief.best[0], switches, leaves)
        opened = GoalBelief.mix([(switches + leaves + 1e-9, opened), (drifted, drift(said, task, reply))])

        # The goal can hardly be refused once the user has gone along with it.
        refuses = plainly(said.kinds["refuses"], (1 - 0.7 * asks) * (1 if task.answers == 1 else 0.15))
        fails = plainly(said.kinds["fails"], (2.5 - 2.2 * asks) * (1 + 3 * min(task.failures, 1))) * (
            1 - switches / 2
        )
        if reply.ending and own > 0.5 and (fails * task.failures > 0.1 or self._repeats(turn, words, asks)):
            fails = 1.0
        refuses = _decided(refuses)
        fails = _decided(fails) * (1 - refuses)
        rest = 1 - refuses - fails
        corrects = keeps * rest * said.kinds["corrects"]
        reading = Reading(
            opens=rest * (1 - keeps),
            continues=rest * keeps - corrects,
            corrects=corrects,
            refuses=refuses,
            fails=fails,
            mentions=asked.mentions * (1 - keeps),
        )
        if refuses > 0.5 and belief.best[0] != task.goal and belief.best[1] > 0.5:  # "no, I meant my refund"
            return Heard(reading, opened, belief)
        further = asked.further if keeps < 0.5 or asked.first.best[0] == task.goal else ()
        return Heard(reading, opened, None, further)

    @staticmethod
    def _repeats(turn: Turn, words: frozenset[str], asks: float) -> bool:
        """Whether a message says again what was said. After a question, one new word may be its answer."""
        earlier = turn.observation.earlier
        texts = (turn.request, earlier and earlier.message)
        before = [content(text) for text in texts if text]
        return any(
            len(words & said) >= SAME_WORDS * len(said) > 0 and len(words - said) <= (asks < 0.5)
            for said in before
        )

    def _taken_up(self, dialogue: Dialogue, said: Said, reply: LastReply, opens: float) -> Task | None:
        """The task that is pending or set aside, if the message goes on with that one."""
        if (named := self._returned_to(dialogue, said)) is None:
            return None
        is_due = named in dialogue.pending or said.belief.best[0] == named.belief.best[0]
        if self._move(said, "returns", 2.0 if is_due else 0.7 if named.awaits else 0.2) > 0.5:
            return named
        if opens > 0.5:
            return None
        current, asks = dialogue.current, reply.awaits > 0.5
        if dialogue.pending:
            upcoming = dialogue.pending[0]
            names = self._naming(upcoming, reply.ending), self._naming(current, reply.ending)
            if names[0] > names[1] and said.kinds["abandons"] < 0.3:
                return upcoming
            if not asks and said.chance(("assent", "confirms", "thanks")) > 0.5:
                return upcoming
        waiting = next((task for task in dialogue.set_aside if task is not current and not task.closed), None)
        if waiting is None or not waiting.awaits or current is None or current.answers > 2:
            return None
        if asks:  # the agent has put its question again
            again = _sketch(reply.ending)
            shared = (again & waiting.awaits).bit_count()
            return (
                waiting if shared >= SAME_WORDS * max(again.bit_count(), waiting.awaits.bit_count()) else None
            )
        return waiting if said.kinds["details"] > (0.7 if current.goal else 0.3) else None

    def _naming(self, task: Task | None, text: str) -> float:
        """The share of its goal's name that a text holds."""
        goal = self._goals.get((task and task.belief.best[0]) or "")
        named = content(goal.label) if goal else frozenset()
        return len(named & content(text)) / len(named) if named else 0.0

    @staticmethod
    def _returned_to(dialogue: Dialogue, said: Said) -> Task | None:
        """The task that the message would return to: the one that it names, or else the next in line."""
        tasks = _waiting(dialogue)
        return max(
            tasks,
            key=lambda task: max(0.2, said.belief.goals.get(task.belief.best[0] or "", 0)),
            default=None,
        )


def _decided(chance: float) -> float:
    """A faint sign of a rare move is dropped: the user will say it again, which costs less than asking them."""
    return plainly(chance) if chance > 0.3 else 0.0


def _waiting(dialogue: Dialogue) -> list[Task]:
    current = dialogue.current
    return [
        task for task in (*dialogue.pending, *dialogue.set_aside) if task is not current and not task.closed
    ]


def _opened(
    said: GoalBelief, asked: GoalBelief, current: str | None, switches: float, leaves: float
) -> GoalBelief:
    """What is wanted if the message opens a request. `asked` is `said` less what is only mentioned."""
    rivals = {goal: chance for goal, chance in asked.goals.items() if goal != current}
    mentioned = max(0.0, asked.none - said.none)
    scale = switches / (sum(rivals.values()) + asked.other + mentioned + 1e-9)
    goals = {goal: chance * scale for goal, chance in rivals.items()}
    if said.knowledge:
        return said
    return GoalBelief.of(goals, asked.other * scale, leaves + mentioned * scale)


def _sketch(question: str) -> int:
    """A question's words as bits, since the state holds no text."""
    return sum({1 << zlib.crc32(word.encode()) % SKETCH_BITS for word in content(question)})


def _chances(reading: Reading) -> dict[str, float]:
    return {name: getattr(reading, name) for name in reading.__slots__}
