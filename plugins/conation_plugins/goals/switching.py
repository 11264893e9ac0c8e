"""Whether a message keeps to the task under way: a softmax over cues, with one set of weights for all agents."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from conation.dialogue import GoalBelief, Task
from conation.embedding import Vectors, unit
from conation.reading.exchange import Exchange
from conation.reading.words import has_question_mark, sentences, split_words
from conation_plugins.goals.classifier import Classifier
from conation_plugins.goals.evidence import common_part
from conation_plugins.goals.messages import SMALL_TALK, Classify, Said, plainly
from conation_plugins.goals.sentences import Sentences
from conation_plugins.goals.weights import WEIGHTS
from conation_plugins.goals.wording import Wording

OUTCOMES = ("switches", "leaves", "drifted")
"""Against keeping to the task: a request for another goal, one that fits no goal, and a change of goal that went
unnoticed, which shows in the agent's own reply."""
SWITCH_ODDS, PLAIN_SWITCH = 0.3, 5
"""Odds under the second are scaled by the first, since a missed switch shows again in the next turn."""
PLAIN_ASIDE = 1.2
"""A question does not help with an aside, so the odds of one are squared, then settled by this figure."""
DRIFT_ODDS, DRIFT_BY_DOUBT = 0.02, 900
"""A change is seldom missed without leaving the new goal some of the task's belief."""
ANSWERING = -3.5
"""Added to the log odds of a request if the message is the kind of answer that was asked for, whatever it speaks
of. The fitted conversations have too few of those."""
_DIGIT = re.compile(r"\d")


class LastReply(NamedTuple):
    """What the agent's last reply did, as chances. All are zero if it is not known."""

    asks: float = 0.0
    asks_why: float = 0.0
    informs: float = 0.0
    closes: float = 0.0
    words: frozenset[str] = frozenset()
    ending: str = ""
    """Its last sentence."""
    vector: Vectors | None = None
    belief: GoalBelief = GoalBelief(none=1.0)
    """The goal that it speaks of."""

    @property
    def awaits(self) -> float:
        return self.asks + self.asks_why


class Switch:
    def __init__(self, known: Sentences, classifier: Classifier | None, wording: Wording) -> None:
        self._refers_back = wording.refers_back
        self._known, self._shift = known, common_part(known.general)
        self._exemplars = classifier.evidence if classifier else None
        self._labels = {name: label for label, name in enumerate(classifier.names if classifier else ())}

    def last_reply(self, earlier: Exchange | None, classify: Classify) -> LastReply:
        text = earlier and earlier.reply
        if not (earlier and text and (last := sentences(text[-300:])[-2:])):
            return LastReply()
        vector = earlier.reply_embedding
        assert vector is not None
        return LastReply(
            **self._known.reply(" ".join(last)),
            words=content(text[-600:]),
            ending=last[-1],
            vector=unit(vector - self._shift),
            belief=classify(text, vector)[0],
        )

    def weigh(self, said: Said, task: Task, reply: LastReply) -> list[float]:
        """The chance of keeping to the task, and that of each of the OUTCOMES."""
        cues = self.cues(said, task, reply)
        switches = leaves = ANSWERING * (
            1.5 * reply.asks_why * (not has_question_mark(said.text))
            + reply.asks * plainly(said.kinds["details"], 2)
        )
        drifted = 0.0
        for cue, (to_switch, to_leave, to_drift) in WEIGHTS.switch.items():
            value = cues[cue]
            switches += value * to_switch
            leaves += value * to_leave
            drifted += value * to_drift
        doubt = 0.0 if task.picked else task.belief.goals.get(_other(reply.belief, task)[0], 0.0)
        # Where a classifier leaves an outcome no chance at all, the other cues cannot give it one.
        belief = said.belief
        leaving = math.exp(2 * leaves) * min(1.0, 500 * (belief.none + belief.knowledge))
        leaving *= 5 if leaving > PLAIN_ASIDE else 0.25
        switching = math.exp(switches)
        switching *= SWITCH_ODDS if switching < PLAIN_SWITCH else 1
        odds = [
            1.0,
            switching * min(1.0, 500 * _other(belief, task)[1]),
            leaving,
            (DRIFT_ODDS + DRIFT_BY_DOUBT * doubt) * math.exp(drifted),
        ]
        total = sum(odds)
        return [one / total for one in odds]

    def cues(self, said: Said, task: Task, reply: LastReply) -> dict[str, float]:
        kinds, belief, words, current = said.kinds, said.belief, content(said.text), task.belief.best[0]
        own = sum([chance * belief.goals.get(goal, 0.0) for goal, chance in task.belief.goals.items()])
        rival = _other(belief, task)[1]
        detail, vector = kinds["details"] + kinds["corrects"], unit(said.vector - self._shift)
        fit = None if reply.vector is None else float(reply.vector.dot(vector))
        if said.match and self._exemplars and current in self._labels:
            on_topic = float(self._exemplars.centres[self._labels[current]].dot(said.match.point))
        else:
            on_topic = own / 2 if fit is None or current else fit - 0.1
        asking = kinds["opens"] + kinds["unrelated"] + kinds["vague"]
        other, in_reply = _other(reply.belief, task)
        return {
            "constant": 1.0,
            "opens": _log(kinds["opens"] + kinds["vague"]),
            "asks_anew": _log(asking),
            "asks_for_no_goal": asking * (belief.none + belief.knowledge),
            "unrelated": _log(kinds["unrelated"]),
            "plainly_unrelated": kinds["unrelated"],
            "detail": _log(detail),
            "confirms": _log(kinds["confirms"]),
            "follows_up": _log(kinds["follow_ups"]),
            "repairs": _log(kinds["fails"] + kinds["refuses"] + kinds["abandons"]),
            "small_talk": _log(said.chance(SMALL_TALK)),
            "own_goal": _log(own),
            "rival_goal": _log(rival),
            "no_goal": _log(belief.none + belief.knowledge),
            "on_topic": 4 * on_topic,
            "fits_reply": 0.0 if fit is None else 4 * fit - 1,
            "was_asked": reply.awaits,
            "detail_when_asked": reply.awaits * detail,
            "rival_when_asked": reply.awaits * rival,
            "was_informed": reply.informs,
            "was_closed": reply.closes,
            "length": math.log(min(len(words), 20) + 1) - 2,
            "number": float(_DIGIT.search(said.text) is not None),
            "own_goal_in_reply": _log(reply.belief.goals.get(current or "", 0.0 if other else 0.3)),
            "other_goal_in_reply": _log(in_reply),
            "other_goal_in_message": _log(belief.goals.get(other, 0.0)),
            "first_answer": float(task.answers == 1),
            "refers_back": float(self._refers_back.search(said.text) is not None),
            "echo": min(len(words & reply.words), 3) / 2,
        }


def _other(belief: GoalBelief, task: Task) -> tuple[str, float]:
    """The likeliest goal that is not the task's."""
    current = task.belief.best[0]
    return next((one for one in belief.goals.items() if one[0] != current), ("", 0.0))


def drift(said: Said, task: Task, reply: LastReply) -> GoalBelief:
    """The goal that the conversation has moved to, if it has."""
    others = {goal: chance for goal, chance in reply.belief.goals.items() if goal != task.belief.best[0]}
    return GoalBelief.of(
        {goal: chance * (said.belief.goals.get(goal, 0) + 0.05) for goal, chance in others.items()}
    )


def content(text: str) -> frozenset[str]:
    """The beginnings of a text's longer words, which stand for their stems."""
    return frozenset([word[:5] for word in split_words(text) if len(word) > 2])


def _log(chance: float) -> float:
    return math.log(chance + 0.003) / 3
