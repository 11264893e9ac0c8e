"""What a message does to the dialogue, from the message, the agent's last reply, and how the two fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from conation.config import Goal
from conation.dialogue import Evidence, GoalBelief, Heard, Reading, Task
from conation.plugin import Turn
from conation_plugins.goals import returning
from conation_plugins.goals.menus import Menus
from conation_plugins.goals.messages import SMALL_TALK, Classify, Listener, Requests, Said, plainly
from conation_plugins.goals.repairs import repairs
from conation_plugins.goals.switching import LastReply, Switch, drift

PERSISTING = 0.15
"""How likely a user is to go on after a right hand-off, against after a wrong one."""
GOING_ON = ("details", "confirms", "corrects", "follow_ups", "refuses", "fails")
COURTESIES = ("assent", "thanks", "greeting", "farewell", "opening", "waiting")
DUE = 5
"""How many times likelier a goal is to come up if it is pending, or was set aside with a question open."""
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
            heard.awaited = returning.sketch(reply.ending) if reply.awaits > 0.5 else 0
        if heard.reading.picks < 1 and (person := self._person(said, classify, heard.awaited)) > 0.5:
            person = plainly(person, 3)  # to ask whether they meant it would be the worst reply of all
            rest = {name: chance * (1 - person) for name, chance in _chances(heard.reading).items()}
            heard.reading = Reading(**rest | {"person": person})
        heard.no_questions = said.move("stops_asking", 1 if dialogue.question else 0.3) > 0.5
        return heard

    def _person(self, said: Said, classify: Classify, awaited: int = 0) -> float:
        """A request for a person may be one clause or sentence of many."""
        parts = [said, *said.parts]
        if said.kinds["person"] > 0.03:
            parts += self._listener.clauses(said, classify)

        def prior(part: Said) -> float:
            """What plainly asks for a goal takes more to be read as asking for a person."""
            plain = part.belief.best[1]
            if not self._listener.names_someone(part.text):
                return 0.01 if plain > 0.8 else 0.1
            return (0.5 if awaited else 0.8) * (1.35 - plain)

        return max(
            [part.move("person", prior(part)) for part in parts if part.kinds["person"] > 0.1], default=0.0
        )

    def _answer(self, turn: Turn, said: Said, classify: Classify, facts: Mapping[str, str]) -> Heard | None:
        """A reply to Conation's own question, if that is what the message is."""
        question, task, text = turn.dialogue.question, turn.dialogue.current, turn.observation.text or ""
        assert question is not None
        assert task is not None
        reply, belief = self._menus.read(text, question), said.belief
        if reply.kind == "other" or reply.rest:
            if said.move("stops_asking") > 0.5:
                return Heard(Reading(continues=1.0))
            offered = sum([belief.goals.get(name, 0.0) for name in question.choices])
            if said.move("abandons") * (1 - offered) > 0.5:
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
        if plainly(said.chance(kinds), prior) * said.unclaimed(*kinds) < 0.5:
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
        if resumed := returning.asked_for(dialogue, said):
            return Heard(Reading(returns=1.0), resumed=resumed)
        if (task := dialogue.current) and task.failures and said.move("fails") > 0.5:
            return Heard(Reading(fails=1.0))
        if last and last.closed and last.answers and reply.awaits > 0.5 and said.belief.best[1] < 0.6:
            return Heard(Reading(returns=1.0), resumed=last)  # the agent did not take it as closed
        if (chat := self._chat(turn, said)) and not (reply.awaits > 0.5 and chat in COURTESIES and misheard):
            return Heard(Reading(small_talk=1.0), chat=chat)
        asked = self._listener.requests(said, classify)
        if asked.negates > 0.85:
            return Heard(Reading(abandons=1.0, mentions=asked.mentions), chat="stop")
        opened = asked.first
        if misheard:  # who goes on after a hand-off may have been misheard, so both messages are weighed
            goes_on = opened.none * max(reply.awaits, said.chance(GOING_ON))
            again = misheard.given(Evidence({}, 1.0, PERSISTING))
            opened = GoalBelief.mix([(goes_on, again), (1 - goes_on, opened)])
        return Heard(Reading(opens=1.0, mentions=asked.mentions), opened, further=asked.further)

    def _within(self, turn: Turn, task: Task, said: Said, reply: LastReply, classify: Classify) -> Heard:
        """A message that follows an answer."""
        dialogue, asks = turn.dialogue, reply.awaits
        due = {
            task.belief.best[0] or "": task
            for task in returning.waiting(dialogue)
            if task.awaits or not task.answers
        }
        if due:
            said = replace(said, belief=said.belief.given(Evidence(dict.fromkeys(due, DUE))))
        belief = said.belief
        own = belief.goals.get(task.goal or "", 0.0)
        keeps, switches, leaves, drifted = self._switch.weigh(said, task, reply)

        if switches > 0.4 and belief.best[0] in due and belief.best[1] > 0.6:
            return Heard(Reading(returns=1.0), resumed=due[belief.best[0]])
        resumed = returning.asked_for(dialogue, said)
        if resumed is None and switches + leaves < 0.5:
            resumed = returning.led_to(dialogue, said, reply, self._goals)
        if resumed:
            return Heard(Reading(returns=1.0), resumed=resumed)
        if said.move("abandons", 0.5 + asks) * (1 - own) > 0.5:
            return Heard(Reading(abandons=1.0), chat="stop")
        if plainly(said.chance(SMALL_TALK)) > CHATS_MID_TASK and (chat := self._chat(turn, said)):
            # While the agent is working through a task with the user, a courtesy is a turn of that task.
            is_under_way = asks > 0.5 or task.answers > 1 or (chat == "assent" and reply.informs > 0.5)
            if is_under_way and chat in COURTESIES and task.failures < 2:
                return Heard(Reading(continues=1.0), chat=chat)
            return Heard(Reading(small_talk=1.0), chat=chat)

        asked = Requests(belief)
        if switches + leaves > 0.05 or own > 0.5:
            asked = self._listener.requests(said, classify)
            if asked.negates > 0.7 and own > 0.5 and (asks < 0.5 or said.kinds["abandons"] > 0.1):
                return Heard(Reading(abandons=1.0, mentions=asked.mentions), chat="stop")
            keeps += (switches + leaves) * asked.negates
            switches, leaves = switches * (1 - asked.negates), leaves * (1 - asked.negates)
        opened = _opened(belief, asked.first, task.belief.best[0], switches, leaves)
        opened = GoalBelief.mix([(switches + leaves + 1e-9, opened), (drifted, drift(said, task, reply))])

        refuses, fails = repairs(turn, task, said, reply, switches)
        goal = self._goals.get(task.goal or "")
        asks_anew = own > 0.9 and said.kinds["opens"] > 0.5 and not (refuses or fails or task.failures)
        if (
            asks_anew and goal and goal.answer and not goal.tool and asks < 0.5
        ):  # no follow-up, so it has its answer
            return Heard(Reading(opens=1.0, mentions=asked.mentions), asked.first, further=asked.further)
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


def _opened(
    said: GoalBelief, asked: GoalBelief, current: str | None, switches: float, leaves: float
) -> GoalBelief:
    """What is wanted if the message opens a request. `asked` is `said` less what is only mentioned."""
    if said.knowledge:
        return said
    rivals = {goal: chance for goal, chance in asked.goals.items() if goal != current}
    mentioned = max(0.0, asked.none - said.none)
    scale = switches / (sum(rivals.values()) + asked.other + mentioned + 1e-9)
    goals = {goal: chance * scale for goal, chance in rivals.items()}
    return GoalBelief.of(goals, asked.other * scale, leaves + mentioned * scale)


def _chances(reading: Reading) -> dict[str, float]:
    return {name: getattr(reading, name) for name in reading.__slots__}
