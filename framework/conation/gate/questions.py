"""Conation's own question about held calls, and the reply to any question that asks for consent."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from conation.decision import Decision, Guidance, Policy, PolicyType, ToolCall
from conation.dialogue import Heard, OpenQuestion, Reading
from conation.gate.calls import digest
from conation.gate.showing import Showing
from conation.gate.tools import name_words
from conation.masking import mask_secrets
from conation.plugin import Host, Turn

_PLACE = re.compile(r"\{(\w+)\}")


def held_by(question: OpenQuestion | None) -> dict[str, str]:
    """The tool of each call that a question shows, by its digest."""
    return question.arguments.get("calls", {}) if question else {}


def ask_about(host: Host, decision: Decision, calls: Sequence[ToolCall], id: str) -> Decision:
    """The `ask` that follows a decision whose calls were held. Nothing competes with it."""
    held, choices, now = {digest(call): call for call in calls}, ["yes", "no"], host.clock()
    names = {key: call.name for key, call in held.items()}
    policy = Policy(
        type=PolicyType.CLARIFYING_INTERACTION,
        action="ask",
        replies=choices,
        text=mask_secrets(_word(host, list(held.values()))),
        arguments={"calls": names},
    )
    dialogue = replace(decision.state.dialogue, question=OpenQuestion(id, choices, policy.arguments))
    state = {"decision": id, "at": now, "action": "ask", "goal": None, "dialogue": dialogue}
    changed = {
        "id": id,
        "parent": decision.id,
        "trigger": "result",
        "at": datetime.fromtimestamp(now, UTC),
        "message": None,
        "choice": None,
        "policy": policy,
        "reason": f"Ask: {' and '.join(dict.fromkeys(names.values()))} needs a yes that the user has not given.",
        "candidates": [decision.candidates[0].model_copy(update={"policy": policy, "probability": 1.0})],
        "runner_up": None,
        "propensity": 1.0,
        "guidance": Guidance(),
        "state": decision.state.model_copy(update=state),
    }
    return decision.model_copy(update=changed)


def _word(host: Host, calls: Sequence[ToolCall]) -> str:
    """The owner's questions, and one stock question for all the calls that have none."""
    own, lines = [], []
    for call in calls:
        question, arguments = host.tools[call.name].confirm, call.arguments
        # A question that names an argument which the call lacks would not show the call.
        if isinstance(question, str) and question and {*_PLACE.findall(question)} <= {*arguments}:
            parts = _PLACE.split(question)
            parts[1::2] = [_as_text(arguments[name]) for name in parts[1::2]]
            own.append("".join(parts))
        else:
            served = host.tools.goals.get(call.name, [])
            is_titled = len(served) == 1 and served[0].title and len(served[0].tools) == 1
            title = served[0].label if is_titled else " ".join(name_words(call.name))
            lines.append(f"- {title} ({details})" if (details := _as_text(arguments)) else f"- {title}")
    stock = [host.config.replies.consent.replace("{calls}", "\n".join(lines))] if lines else []
    return "\n".join([*own, *stock])


def _as_text(value: Any) -> str:
    """On one line, so that no argument can pass for another call or for the agent's own words."""
    if isinstance(value, Mapping):
        stated = [(" ".join(name_words(str(key))), item) for key, item in value.items() if item is not None]
        return "; ".join(f"{_as_text(key)}: {_as_text(item)}" for key, item in stated)
    if isinstance(value, list | tuple):
        return ", ".join(f"({_as_text(i)})" if isinstance(i, Mapping) else _as_text(i) for i in value)
    return " ".join("".join(one if one.isprintable() else " " for one in str(value)).split())


def hear_about_calls(host: Host, turn: Turn) -> Heard | None:
    """Close a question about held calls. A plain yes or no needs no further reading."""
    if not (held := held_by(turn.dialogue.question)):
        return None
    turn.dialogue = replace(turn.dialogue, question=None)
    seen, showing = turn.observation, Showing(host.tools, host.consent.wording)
    if seen.text is None:
        answer: str | None = seen.choice or "no"
    else:
        verbs = {verb for name in held.values() for verb in showing.verbs(name)}
        answer = host.consent.read(seen.text, _asked(turn), verbs)
    if answer == "no":
        return Heard(Reading(abandons=1.0), chat="stop")
    if answer == "yes":
        seen.without = [*seen.without, "ask"]
        return Heard(Reading(continues=1.0))
    return None


def hear_about_goal(host: Host, turn: Turn, heard: Heard) -> Heard:
    """Hold the early question about a goal with `confirm` to the same rules as a question about a call."""
    question, task, text = turn.dialogue.question, turn.dialogue.current, turn.observation.text
    if question is None or task is None or "question" in question.arguments:
        return heard
    is_alone = len(question.choices) == 1
    goal = host.goals.get(question.choices[0] if is_alone else heard.picked or "")
    if goal is None:
        return heard
    needs_yes = goal.confirm and not (turn.observation.defer and goal.tools)
    if not needs_yes and (heard.picked or not is_alone):
        return heard
    answer: str | None
    if text is None:
        answer = "yes" if turn.observation.choice else "no"
    elif not is_alone or text.strip(" .").casefold() in ("1", goal.name.casefold(), goal.label.casefold()):
        answer = None if host.consent.hedges(text) else "yes"
    else:
        verbs = Showing(host.tools, host.consent.wording).verbs(goal.name)
        answer = host.consent.read(
            text, " ".join([_asked(turn), goal.spoken_name, turn.request or ""]), verbs
        )
    if not needs_yes and (answer != "yes" or text is None):  # a check of the topic only gains the plain yeses
        return heard
    if answer == "no":
        return Heard(Reading(abandons=1.0), chat="stop")
    silence = turn.observation.now - (turn.conversation.at or 0)
    if answer == "yes" and (silence <= 60 * host.config.limits.idle_minutes or not needs_yes):
        belief = task.belief.given_pick(question.choices, goal.name, host.config.slip)
        return heard if heard.picked else Heard(Reading(picks=1.0), continued=belief, picked=goal.name)
    return Heard(Reading(picks=1.0)) if heard.picked or answer else heard


def hear_a_frown(host: Host, turn: Turn) -> Heard | None:
    """An emoji that says no to an answer, all by itself. A sentence vector is the same for every emoji."""
    text, task = turn.observation.text or "", turn.dialogue.current
    if text.isascii() or any(map(str.isalnum, text)) or not (task and task.answers):
        return None
    return Heard(Reading(fails=1.0)) if host.consent.read(text) == "no" else None


def _asked(turn: Turn) -> str:
    return (turn.observation.previous and turn.observation.previous.policy.text) or ""
