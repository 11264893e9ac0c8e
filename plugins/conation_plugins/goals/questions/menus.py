"""What the reply to one of Conation's own questions shows about the goal."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from conation.config import Goal
from conation.config.goals import renamed
from conation.dialogue import Evidence, GoalBelief, Heard, OpenQuestion, Reading
from conation.reading.words import QUESTION_MARKS
from conation_plugins.goals.questions.bank import Bank
from conation_plugins.goals.questions.picks import PickReader, TypedChoice

AFTER_OWN_QUESTION, AFTER_MENU = 0.95, 0.6
"""The chance that the topic holds."""
VAGUE_WORDS = 5
"""A reply that fits no goal is taken as vague up to this length, and beyond it as a request out of scope."""
SURE_OF_PICK = 0.6
UNSUSPECTED = 0.02
"""A goal this unlikely was no part of the doubt that a question was asked to settle."""
HESITATION = 0.25
"""How likely a user is to dodge the confirmation of a goal that they meant, against one that they did not."""
MAX_LIKELIHOOD_RATIO = 20


class Menus:
    def __init__(
        self,
        picks: PickReader,
        bank: Bank | None,
        goals: Mapping[str, Goal],
        slip: float,
        is_question: Callable[[str], bool],
    ) -> None:
        self._picks, self._bank, self._goals, self._slip = picks, bank, goals, slip
        self._asks = is_question
        self._renamed: dict[Any, Any] = renamed(goals)

    def read(self, text: str, question: OpenQuestion) -> TypedChoice:
        goals, choices = self._goals, question.choices
        if "question" not in question.arguments:
            return self._picks.read(text, [(n, goals[n].label) if n in goals else (n,) for n in choices])
        if sorted(choice.casefold() for choice in choices) == ["no", "yes"]:
            return self._picks.yes_or_no(text, choices)
        return self._picks.read(text, [(choice,) for choice in choices])

    def answer(
        self,
        before: GoalBelief,
        question: OpenQuestion,
        reply: TypedChoice,
        named: str | None,
        text: str = "",
        said: GoalBelief | None = None,
        facts: Mapping[str, str] = {},
    ) -> Heard | None:
        """None if the message is no answer. `named` is the option that it names, and `said` what its words ask for."""
        belief, choices, bank_id = before, question.choices, question.arguments.get("question")
        if bank_id is None:
            choices, named = (
                [self._renamed.get(name, name) for name in choices],
                self._renamed.get(named, named),
            )
        pick = None if reply.kind == "not" else named
        if bank_id is None and reply.kind in ("both", "every"):
            choices = choices[:2] if reply.kind == "both" else choices
            first, *further = [GoalBelief({name: 1.0}) for name in choices if name in before.goals] or [
                before
            ]
            return Heard(Reading(picks=1.0), continued=first, further=further)
        if bank_id is None and pick is not None and pick not in before.goals:  # the agent has lost that goal
            return Heard(Reading(picks=1.0), continued=GoalBelief(none=1.0))
        if bank_id is None:
            belief, reply = self._given_menu(before, choices, reply, named, said, text)
        else:
            if reply.kind == "not" and len(choices) == 2:
                pick = choices[choices[0] == named]
            elif pick is None and not self._changes_topic(before, said, text):
                pick = facts.get(bank_id)
            if pick is not None:
                belief = self.given_fact(before, bank_id, pick)
                if self._bank and bank_id in self._bank.entries and self._bank.entries[bank_id].is_fact:
                    return Heard(Reading(picks=1.0), continued=belief, facts={bank_id: pick})

        continuity = AFTER_MENU if bank_id is None else AFTER_OWN_QUESTION
        if said is not None and reply.rest:
            belief = self._followed_by(belief, said, continuity, 1.0)[0]
        elif said is not None and reply.kind == "other":
            is_vague = len(text.split(maxsplit=VAGUE_WORDS)) <= VAGUE_WORDS and not self._is_question(text)
            belief, held = self._followed_by(belief, said, continuity, 1 if is_vague else 0.1)
            if held < 0.5 or (choices and self._changes_topic(before, said, text)):
                return None
        is_settled = bank_id is None and pick is not None and belief.goals.get(pick, 0) >= SURE_OF_PICK
        return Heard(Reading(picks=1.0), continued=belief, picked=pick if is_settled else None)

    def given_fact(self, belief: GoalBelief, id: str, reply: str) -> GoalBelief:
        entry = self._bank.entries.get(id) if self._bank else None
        if self._bank is None or entry is None or reply not in entry.replies:  # the config has changed since
            return belief
        return belief.weighed(partial(self._bank.likelihood, entry, reply))

    def _is_question(self, text: str) -> bool:
        """Whether a reply asks for something of its own. A hesitant "the blue one?" does not."""
        return self._asks(text if len(text.split(maxsplit=3)) > 3 else text.rstrip(QUESTION_MARKS))

    def _given_menu(
        self,
        before: GoalBelief,
        choices: list[str],
        reply: TypedChoice,
        named: str | None,
        said: GoalBelief | None,
        text: str,
    ) -> tuple[GoalBelief, TypedChoice]:
        """The belief after a reply to a menu or a confirmation, and the reply with only what is left to weigh."""
        slip, is_confirmation, forbids = self._slip, len(choices) == 1, self._picks.forbids(text)
        meant = said.best[0] if said and said.best[1] > said.none else None
        if reply.kind in ("not", "none"):  # unlike a click, a refusal in words is no slip
            refused = [named] if reply.kind == "not" else choices
            if meant not in refused or not reply.rest:
                return before.without(refused), reply
            if len(refused) > 1 and not forbids:  # "no, I meant it was stolen" refuses only the others
                return before.given_pick(choices, meant, slip), reply._replace(rest="")
            return before.without(refused), reply._replace(rest="")
        if reply.kind == "pick":
            is_in_words = (
                len(text.strip()) > 3
            )  # which come by accident far less than a click or a digit does
            return before.given_pick(choices, named, slip / 10 if is_in_words else slip), reply
        if reply.kind == "any":
            return before.given(Evidence(dict.fromkeys(choices, 1 - slip), slip, slip)), reply
        # Neither "don't shut it down" nor "what happens if I close it?" is a yes.
        if meant in choices and (forbids or (is_confirmation and self._is_question(text))):
            reply = TypedChoice("unsure")
        if is_confirmation and (reply.kind == "unsure" or meant not in choices):
            return before.given(Evidence({choices[0]: HESITATION})), reply
        return before, reply

    def _followed_by(
        self, before: GoalBelief, said: GoalBelief, continuity: float, vagueness: float
    ) -> tuple[GoalBelief, float]:
        """The belief after a further message that alone would give `said`, and the chance that the topic held.

        While the topic holds, a message may point to its goal or, like "the blue one", to none in particular.
        `vagueness` is how far a message that fits no goal is read in that way.
        """
        ratio, vague = min(len(self._goals), MAX_LIKELIHOOD_RATIO), said.none * vagueness
        same = {name: p * (ratio * said.goals.get(name, 0) + vague) for name, p in before.goals.items()}
        rest = before.other * vague, before.none * said.none, before.knowledge * said.none
        held = continuity * (sum(same.values()) + sum(rest))
        belief = GoalBelief.mix([(held, GoalBelief.of(same, *rest)), (1 - continuity, said)])
        return belief, held / (held + 1 - continuity)

    def _changes_topic(self, before: GoalBelief, said: GoalBelief | None, text: str) -> bool:
        """Whether a reply is plainly a request of its own, whatever words it shares with the question."""
        if said is None:
            return False
        goal, chance = said.best
        if chance < said.none:
            return self._is_question(text)
        return chance >= SURE_OF_PICK and before.goals.get(goal or "", 0) < UNSUSPECTED
