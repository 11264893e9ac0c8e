"""The one sentence that says why a move was chosen. It never quotes the user."""

from __future__ import annotations

from collections.abc import Sequence

from conation.beliefs import Beliefs
from conation.decision import Candidate, Policy
from conation.plugin.turn import Turn


def explain(
    turn: Turn,
    policy: Policy,
    candidates: Sequence[Candidate],
    why: str,
    refusals: Sequence[str],
    mood: str,
) -> str:
    """The move, its evidence, and its expected cost beside that of the next best way to reply."""
    move = _move(policy)
    why = (
        why
        or _doubt(policy, turn.beliefs)
        or _in_dialogue(turn, policy)
        or _evidence(policy, turn.beliefs, refusals)
    )
    sentence = f"{move[:1].upper()}{move[1:]}: {why}"
    chosen = next((candidate for candidate in candidates if candidate.policy is policy), None)
    if chosen is None:
        return f"{sentence}."
    sentence += f", for an expected cost of {chosen.expected_cost:.2f}"
    rival = next((c for c in candidates if c is not chosen and not c.policy.inward), None)
    if rival is not None:
        instead = "ask" if rival.policy.action == "ask" else _move(rival.policy)
        sentence += f" against {rival.expected_cost:.2f} to {instead}"
        if chosen.efe > rival.efe:
            sentence += ", a gap that habit or the selector overruled"
        elif chosen.expected_cost > rival.expected_cost:
            sentence += f", and {chosen.information_gain + chosen.novelty:.2f} nats to be learned"
    return f"{sentence}; {mood}." if mood else f"{sentence}."


def _move(policy: Policy) -> str:
    if policy.about == "open":
        return "leave it to the model"
    if policy.action == "answer":
        return f"answer {policy.goal}" if policy.goal else "answer"
    if policy.action == "ask" and policy.options:
        return (
            f"confirm {policy.options[0]}"
            if len(policy.options) == 1
            else f"offer {' or '.join(policy.options)}"
        )
    return "hand off" if policy.action == "handoff" else policy.action


def _doubt(policy: Policy, beliefs: Beliefs) -> str | None:
    """Why a turn is deferred."""
    if policy.about != "open":
        return None
    goal, chance = next(iter(beliefs.goals.items()), (None, 0.0))
    doubt = f"the best guess, {goal}, is only {_percent(chance)} likely"
    if chance <= beliefs.none + beliefs.knowledge:
        doubt = f"the request is {_percent(beliefs.none + beliefs.knowledge)} likely to fit no goal"
    return f"{doubt}, and the model is {_percent(beliefs.reliability)} reliable"


def _in_dialogue(turn: Turn, policy: Policy) -> str | None:
    """The evidence, where it lies in the conversation and not in one message's goal."""
    reading, task = turn.reading, turn.dialogue.task
    if turn.observation.kind == "hold":
        return "the model or the host has passed the conversation to a person"
    if turn.observation.idle or reading is None:
        return None
    if policy.action == "handoff" and reading.emergency > 0.1:
        return f"the message is {_percent(reading.emergency)} likely to tell of an emergency"
    if turn.dialogue.held:
        return "the conversation is held for a person"
    if policy.action == "handoff" and reading.person > 0.5:
        return f"the user is {_percent(reading.person)} likely to be asking for a person"
    if task is None:
        return "the user is dropping the request" if reading.abandons > 0.5 else None
    if policy.action == "handoff" and task.futility > 0.15:
        return f"earlier answers did not work, so another is {_percent(task.futility)} likely to fail"
    if policy.action != "answer":
        if reading.refuses > 0.5:
            return "the user refused the last answer"
        if reading.mentions > 0.3:
            return f"the goal is {_percent(reading.mentions)} likely to be only mentioned, and not requested"
    elif reading.returns > 0.5:
        return f"the message is {_percent(reading.returns)} likely to take up that task"
    elif task.answers and reading.stays > 0.5 > reading.picks:
        return f"the message is {_percent(reading.stays)} likely to continue that task"
    return None


def _evidence(policy: Policy, beliefs: Beliefs, refusals: Sequence[str]) -> str:
    likeliest = max([*beliefs.goals.values(), beliefs.small_talk, beliefs.knowledge])
    if policy.action == "wait":
        return "no upkeep is worth its cost"
    if refusals and policy.action == "handoff":
        return f"the best answer is forbidden ({refusals[0]})"
    if policy.goal is not None:
        return f"it is {_percent(beliefs.goals.get(policy.goal, 0))} likely"
    if policy.about == "small_talk":
        return f"this is {_percent(beliefs.small_talk)} likely to be small talk"
    if policy.about == "knowledge":
        return f"this is {_percent(beliefs.knowledge)} likely to be a question of knowledge"
    if policy.action == "handoff" and beliefs.none >= likeliest:
        return f"the request is {_percent(beliefs.none)} likely to be out of scope"
    if policy.options and beliefs.goals:
        return f"the best guess is {_percent(max(beliefs.goals.values()))} likely"
    hazard, chance = max(beliefs.hazards.items(), key=lambda item: item[1], default=("", 0.0))
    if policy.action == "handoff" and chance > 1 - likeliest:
        return f"an answer is {_percent(chance)} likely to be spoilt ({hazard})"
    return f"the best guess is {_percent(likeliest)} likely"


def _percent(chance: float) -> str:
    return "over 99%" if chance > 0.99 else f"{chance:.0%}"
