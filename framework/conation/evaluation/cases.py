"""A logged conversation, written out as a script for `conation test`."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping, Sequence

import yaml

from conation.evaluation.log import LoggedTurn
from conation.evaluation.scripts import Script, ScriptedTurn


def script_from_log(
    name: str, turns: Sequence[LoggedTurn], goals: Container[str], labels: Mapping[str, str | None] = {}
) -> Script:
    """It expects what happened, unless feedback or a label, by its message's id, says otherwise.

    A pick is no turn of its own, as a script answers questions itself.
    """
    exchanges: list[list[LoggedTurn]] = []
    for turn in turns:
        if exchanges and turn.picks:
            exchanges[-1].append(turn)
        elif turn.first.message:
            exchanges.append([turn])
    scripted, mistaken = [], set[str | None]()
    for exchange in exchanges:
        first, last = exchange[0].first, exchange[-1]
        happened, wanted = _happened(exchange, goals), _wanted(exchange, goals, labels)
        # What followed from a mistake is no model: a case that expected it could never be mended.
        expect = wanted or ([] if first.state.request in mistaken else happened)
        if is_mistake := bool(wanted) and wanted != happened[:1]:
            mistaken.add(first.state.request)
        action = last.reply.policy.action
        said = last.said if action == "answer" else None
        note = "The live agent got this wrong too." if is_mistake else None
        scripted.append(
            ScriptedTurn(
                user=first.message or "", assistant=said, expect=expect, pick=action != "ask", note=note
            )
        )
    return Script(name=name, defer=any(turn.first.state.defer for turn in turns) or None, turns=scripted)


def _happened(exchange: list[LoggedTurn], goals: Container[str]) -> list[str]:
    asked, ending = exchange[0].reply.policy, exchange[-1].reply.policy
    outcome = (ending.goal or ending.about or "answer") if ending.action == "answer" else ending.action
    if ending.goal is not None and ending.goal not in goals:  # the agent has lost it since
        return []
    if asked.action == "ask" and outcome != "ask":
        return [outcome, f"ask:{outcome}" if outcome in asked.options else "ask"]
    return [outcome]


def _wanted(exchange: list[LoggedTurn], goals: Container[str], labels: Mapping[str, str | None]) -> list[str]:
    """What a label or the feedback says, if anything."""
    feedback = next((turn.feedback for turn in reversed(exchange) if turn.feedback), None)
    if exchange[0].first.id in labels:
        out_of_scope = "open" if exchange[0].first.state.defer else "handoff"
        return [labels[exchange[0].first.id] or out_of_scope]
    if feedback and feedback.goal in goals:
        return [str(feedback.goal)]
    if feedback and not feedback.success:
        return [f"not:{outcome}" for outcome in _happened(exchange, goals)[:1]]
    return []


class _Dumper(yaml.SafeDumper):
    """Quotes all that begins like a number, as our reader takes more for one than PyYAML does."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(""), list("+-.0123456789"))


def scripts_as_yaml(scripts: Iterable[Script]) -> str:
    """A file that `read_scripts` reads."""
    conversations = [script.model_dump(exclude_defaults=True) for script in scripts]
    for turn in (turn for conversation in conversations for turn in conversation["turns"]):
        if len(turn.get("expect", ())) == 1:
            (turn["expect"],) = turn["expect"]
    return yaml.dump(
        {"conversations": conversations}, None, _Dumper, allow_unicode=True, sort_keys=False, width=110
    )
