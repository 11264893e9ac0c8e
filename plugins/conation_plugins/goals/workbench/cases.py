"""A conversation as a test, tried on the agent's files so that it can say what they lack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from conation import Engine
from conation.evaluation import CheckedTurn, LoggedTurn, Script, play_scripts, script_from_log, trial_copy
from conation_plugins.goals.lessons.teaching import MAX_CHARACTERS
from conation_plugins.goals.workbench.ledger import Ledger, named


def checked_case(engine: Engine, ledger: Ledger, name: str, log: Sequence[LoggedTurn]) -> Script:
    """It expects what happened, or what labels and feedback say. A turn that fails gets a note."""
    labels = {}
    for first in (turn.first for turn in log):
        own = ledger.get(first.id)
        text = own.text if own else (first.message or "")[:MAX_CHARACTERS]
        if label := ledger.label_of(text):
            labels[first.id] = label.goal
    script, turns = script_from_log(name, log, engine.goals, labels), []
    with trial_copy(engine) as agent:
        new = {goal for goal in labels.values() if goal and goal not in agent.goals}
        playable = [
            one.model_copy(update={"expect": []}) if new & {*one.expect} else one for one in script.turns
        ]
        tried = play_scripts(agent, [script.model_copy(update={"turns": playable})])
        for turn, played in zip(script.turns, tried, strict=True):
            note, expect = None, turn.expect
            if goals := new & {*turn.expect}:
                note = f"Export the lessons first: the agent's files lack the goal {goals.pop()}."
            elif _only_asked_first(played) and not (turn.note or ledger.label_of(turn.user[:MAX_CHARACTERS])):
                offered = played.replies[0].policy.options
                expect = [*expect, f"ask:{expect[0]}" if expect[0] in offered else "ask"]
            elif not (played.passed or played.deferred):
                note = _note(ledger, played)
            turns.append(turn.model_copy(update={"note": note, "expect": expect}))
    return script.model_copy(update={"turns": turns})


def _only_asked_first(played: CheckedTurn) -> bool:
    """Whether a turn ended as expected, after a question that the live agent's lessons had spared."""
    return not played.passed and replace(played, replies=played.replies[-1:]).passed


def _note(ledger: Ledger, played: CheckedTurn) -> str:
    if label := ledger.label_of(played.turn.user[:MAX_CHARACTERS]):
        if not label.is_in_force:
            return f"You labelled this message as {named(label.goal)}. {label.effect}"
        if not ledger.is_filed(label):
            return "Export the lessons first: the agent's files lack your label on this message."
        return "The agent's files have this message as an example, but it is read otherwise at this point."
    if played.turn.note:
        return f"{played.turn.note} Label the message, and export the lessons."
    policy = played.replies[0].policy
    goals = {goal if goal != "handoff" else None for goal in (*played.turn.wanted, *policy.options)}
    goals |= {policy.goal} - {None}
    used = [
        one for one in ledger if one.goal in goals and one.status != "rejected" and not ledger.is_filed(one)
    ]
    if not used:
        return "The agent has changed since, or knew more of this user. Label the message, and export the lessons."
    counts = Counter(named(one.goal) for one in used)
    listed = ", ".join(f"{count} on {goal}" for goal, count in counts.most_common())
    approve = "" if all(one.status == "approved" for one in used) else "Approve them or label this message. "
    return f"The live agent has lessons that its files lack ({listed}). {approve}Export the lessons first."
