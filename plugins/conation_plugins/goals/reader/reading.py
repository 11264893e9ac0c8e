"""From the network's chances to what the dialogue is told."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from conation.config import Goal
from conation.dialogue import GoalBelief, Heard, Reading
from conation.embedding import Vectors
from conation_plugins.goals.classifier.evidence import NEAREST
from conation_plugins.goals.lessons.precedence import SAME
from conation_plugins.goals.reader.cues import Context, Cues, gather_cues
from conation_plugins.goals.reader.lexicon import HEADS, KINDS, SMALL_TALK
from conation_plugins.goals.reader.network import ACTS, CASES, Network, cases
from conation_plugins.goals.reader.parsing import ParsedMessage, Parser
from conation_plugins.goals.wording import Wording

COURTESIES = ("assent", "thanks", "greeting", "farewell", "opening", "waiting")
ABOUT_ITSELF = ("identity", "abilities")
_ASKING = [KINDS.index("opens"), KINDS.index("unrelated")]
_CHAT = slice(KINDS.index(SMALL_TALK[0]), KINDS.index(SMALL_TALK[-1]) + 1)
_CONFIRMS, _FOLLOWS_UP = KINDS.index("confirms"), KINDS.index("follow_ups")
_OFFERS = HEADS["reply"].index("offers")
_INFORMS = HEADS["reply"].index("informs")


class MessageReader:
    def __init__(self, parser: Parser, network: Network, wording: Wording, goals: Mapping[str, Goal]) -> None:
        self.parser, self.network, self._wording, self._goals = parser, network, wording, goals

    def cues(self, message: ParsedMessage, context: Context) -> Cues:
        return gather_cues(message, context, self.parser, self._wording, self._goals)

    def read(self, message: ParsedMessage, context: Context, cues: Cues) -> Heard:
        dialogue, reply, _ = context
        task = dialogue.current
        has_task = bool(task and (task.answers or task.failures or dialogue.question))
        acts, goals = self.network(cues, has_task=has_task)
        act, case = dict(zip(ACTS, acts.tolist(), strict=True)), dict(zip(CASES, goals, strict=True))

        # A question that follows up is no small talk. With nothing to follow, it is a request.
        _shift(act, "small_talk", "continues" if has_task else "opens", float(message.labels[_FOLLOWS_UP]))
        is_example = message.match is not None and message.match.features[NEAREST, 0] > SAME
        if is_example:  # so it is not vague
            _shift(act, "vague", "opens", 1.0)
        elif not has_task:
            # A yes with nothing to agree to asks for nothing.
            agrees, offered = float(message.labels[_CONFIRMS]), float(reply.labels[_OFFERS])
            _shift(act, "opens", "small_talk", agrees)
            _shift(act, "person", "small_talk", agrees * (1 - offered))

        if (
            message.match is None and not has_task
        ):  # what another classifier takes for a goal is no small talk
            for name in ("small_talk", "repeat", "abandons", "vague"):
                _shift(act, name, "opens", min(1.0, sum(message.belief.goals.values())))

        # The chat's kind is the likeliest of the message by itself. A remark that asks nothing is an assent.
        chats = message.labels[_CHAT]
        kind = SMALL_TALK[chats.argmax()] if chats.max() > message.labels[_CHAT.start - 1] else "assent"
        if (
            dialogue.active is None and dialogue.chat is None
        ):  # people open with a request, unless they plainly don't
            _shift(act, "small_talk", "opens", 1 - min(1.0, float(chats.sum() + message.labels[_CONFIRMS])))
        elif kind in ABOUT_ITSELF:  # a question about the business can sound like one about the agent
            _shift(act, "small_talk", "opens", float(message.labels[_ASKING].sum()))
        chat = "repeat" if act["repeat"] > act["small_talk"] else kind
        small_talk, continues = act["small_talk"] + act["repeat"], act["continues"]
        # While the agent is working through a task with the user, a courtesy is a turn of that task.
        is_under_way = task and task.answers and task.failures < 2 and not dialogue.question
        is_acknowledged = chat == "assent" and reply.labels[_INFORMS] > 0.5
        if (
            task
            and is_under_way
            and chat in COURTESIES
            and (reply.sketch or task.answers > 1 or is_acknowledged)
        ):
            small_talk, continues = 0.0, continues + small_talk

        opens, stays = cases(context)
        opening = act["opens"] * case[opens]
        opening += act["several"] * case["several"] + act["vague"] * case["vague"]
        opening[-1] += act["mentions"]
        if act["several"] > 0.5:
            opening = _in_turn(opening, message, cues)
        reading = Reading(
            opens=act["opens"] + act["several"] + act["vague"] + act["mentions"],
            continues=continues + act["stops_asking"],
            small_talk=small_talk,
            **{name: act[name] for name in ("corrects", "refuses", "fails", "abandons", "returns")},
            **{name: act[name] for name in ("person", "emergency", "mentions")},
        )
        heard = Heard(reading, _belief(opening, cues, message.belief), awaited=reply.sketch)
        if task:
            staying = (
                case[stays] * (reading.stays - reading.refuses + reading.person)
                + case["refuses"] * reading.refuses
            )
            heard.continued = _belief(staying, cues, task.belief)
        if cues.waiting:
            heard.resumed = cues.waiting.get([*cues.goals, "", None][case["returns"].argmax()])
        if act["several"] > 0.5:
            served = heard.opened.best[0]
            heard.further = [one for one in message.requested if one.best[0] != served]
        if act["abandons"] > 0.5:
            heard.chat = "stop"
        elif act["small_talk"] + act["repeat"] > 0.5:
            heard.chat = chat
        heard.no_questions = act["stops_asking"] > 0.5
        return heard


def _in_turn(weights: Vectors, message: ParsedMessage, cues: Cues) -> Vectors:
    """Doubt between goals that were all asked for is only about their order, so the likeliest takes it all."""
    asked = {one.best[0] for one in message.requested}
    places, merged = [place for place, goal in enumerate(cues.goals) if goal in asked], weights.copy()
    if (first := int(weights.argmax())) in places:
        merged[places] = 0
        merged[first] = weights[places].sum()
    return merged


def _shift(act: dict[str, float], source: str, target: str, share: float) -> None:
    moved = act[source] * share
    act[source], act[target] = act[source] - moved, act[target] + moved


def _belief(weights: Vectors, cues: Cues, like: GoalBelief) -> GoalBelief:
    """ "No goal" is divided between "none of these" and knowledge as it is in `like`."""
    *chances, other, goalless = weights.astype(np.float64).tolist()
    knowledge = goalless * like.knowledge / (like.knowledge + like.none + 1e-12)
    return GoalBelief.of(dict(zip(cues.goals, chances, strict=True)), other, goalless - knowledge, knowledge)
