"""What each span says, in the names of the OpenTelemetry GenAI and the OpenInference conventions.

Users' text is included only where `capture` is true.
"""

from __future__ import annotations

import json
from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

from conation.decision import Decision, Feedback, Memory, Report, Result, ToolCall

Attributes = dict[str, Any]

TERMS = (
    "efe",
    "risk",
    "ambiguity",
    "novelty",
    "information_gain",
    "pragmatic",
    "expected_cost",
    "probability",
)
MAX_DOCUMENTS = 25
"""The SDK keeps 128 attributes of a span, and a document takes up to four."""


@cache
def labels(type: str, action: str) -> dict[str, str]:
    return {"conation.policy.type": str(type), "conation.policy.action": action}


def of_decision(decision: Decision, capture: bool) -> Attributes:
    policy, beliefs = decision.policy, decision.beliefs
    attributes = of_identity(decision) | _dialogue(decision) | _probabilities(decision)
    attributes |= {
        "conation.trigger": decision.trigger,
        "conation.decision.parent": decision.parent,
        "conation.config_version": decision.config_version,
        "conation.policy.goal": policy.goal,
        "conation.policy.about": policy.about,
        "conation.policy.options": policy.options or None,
        "conation.handoff.reason": policy.about if policy.action == "handoff" else None,
        "conation.reason": decision.reason,
        "output.value": decision.reason,  # what all three backends show as the span's result
        "conation.runner_up": decision.runner_up and str(decision.runner_up),
        "conation.precision": decision.precision,
        "conation.propensity": decision.propensity,
        "conation.surprise": beliefs.surprise,
        "conation.shadow": decision.shadow,
        "conation.passages.ids": [passage.id for passage in decision.guidance.passages] or None,
    }
    attributes |= {
        f"conation.homeostasis.{name}": part for name, part in asdict(decision.homeostasis).items()
    }
    attributes |= {f"conation.hazard.{name}": chance for name, chance in beliefs.hazards.items()}
    for candidate in decision.candidates:
        prefix = f"conation.candidate.{candidate.policy.type.lower()}"
        attributes |= {f"{prefix}.{term}": getattr(candidate, term) for term in TERMS}
    if capture:
        attributes["user.id"] = decision.user
        attributes["conation.passages.texts"] = [
            passage.text for passage in decision.guidance.passages
        ] or None
        attributes["conation.handoff.summary"] = decision.handover and decision.handover.summary
        if said := decision.message or decision.choice:
            attributes |= _message("input", said)
    return attributes


def of_report(about: Decision, report: Report, capture: bool) -> Attributes:
    tools = [{"name": tool.name, "success": tool.success} for tool in report.tools]
    attributes = of_identity(about) | {
        "conation.report.tools": [tool.name for tool in report.tools],
        "conation.report.refusals": report.refusals,
    }
    if capture and report.reply:
        return attributes | _message("output", report.reply)
    return attributes | as_output(
        {"replied": bool(report.reply), "tools": tools, "refusals": report.refusals}
    )


def of_feedback(about: Decision, feedback: Feedback) -> Attributes:
    label = "success" if feedback.success else "failure"
    return {
        **of_identity(about),
        **_evaluation("feedback", label, feedback.success, "trace.evaluations"),
        "conation.feedback.goal": feedback.goal,
    }


def of_review(output: str | ToolCall, refusal: object, rules: Container[str], capture: bool) -> Attributes:
    """A reason that is not one of the soul's `rules` comes from a plugin, and may quote what it refused."""
    verdict = "refused" if refusal else "allowed"
    reason = str(refusal) if refusal and (capture or str(refusal) in rules) else None
    is_call = isinstance(output, ToolCall)
    attributes = _evaluation("guardrails", verdict, not refusal, "evaluations", reason) | {
        "conation.review.verdict": verdict,
        "conation.review.rule": reason,
        "conation.review.subject": "tool_call" if is_call else "reply",
        "tool.name": output.name if isinstance(output, ToolCall) else None,
    }
    if capture:
        attributes["input.value"] = output if isinstance(output, str) else repr(output)
    return attributes


def of_answer(answer: object, capture: bool) -> Attributes:
    """Of what a search, an inward act or another operation has returned."""
    if isinstance(answer, Result):
        passages = answer.guidance.passages
        outcome: dict[str, object] = {"success": answer.success}
        if passages:
            outcome["documents"] = len(passages)
        if answer.evidence is not None:
            outcome["evidence"] = dict(answer.evidence.goals)
        return (
            _documents(passages, capture) | as_output(outcome) | {"conation.result.success": answer.success}
        )
    if isinstance(answer, Memory):
        return {"gen_ai.memory.record.id": answer.id} | as_output({"id": answer.id})
    if isinstance(answer, Sequence) and all(isinstance(one, Memory) for one in answer):
        return _documents(answer, capture) | as_output({"documents": len(answer)})
    return as_output(answer) if isinstance(answer, Mapping) else {}


def as_output(value: Mapping[str, object]) -> Attributes:
    return {"output.value": json.dumps(dict(value), default=str), "output.mime_type": "application/json"}


def of_identity(decision: Decision) -> Attributes:
    return {
        "gen_ai.conversation.id": decision.session,
        "session.id": decision.session,
        "langsmith.metadata.session_id": decision.session,
        "conation.tenant": decision.tenant,
        "conation.decision.id": decision.id,
        **labels(decision.policy.type, decision.policy.action),
    }


def _dialogue(decision: Decision) -> Attributes:
    attributes: Attributes = {"conation.pending": decision.guidance.pending or None}
    if (task := decision.state.dialogue.task) and not decision.idle:
        attributes |= {
            "conation.task.id": task.id,
            "conation.task.goal": task.goal,
            "conation.task.answers": task.answers,
            "conation.task.failures": task.failures,
        }
    return attributes


def _probabilities(decision: Decision) -> Attributes:
    """As lists to query, and as the JSON that Phoenix shows in a card. A goal's name would make a poor key."""
    beliefs, reading = decision.beliefs, None if decision.idle else decision.reading
    besides = {name: getattr(beliefs, name) for name in ("other", "none", "small_talk", "knowledge")}
    tables = {
        "goals": beliefs.goals,
        "besides": besides,
        "reading": asdict(reading) if reading else {},
        "policies": {str(candidate.policy.type): candidate.probability for candidate in decision.candidates},
    }
    shown = {
        title: {name: round(chance, 3) for name, chance in table.items() if chance >= 0.0005}
        for title, table in tables.items()
    }
    return {
        "metadata": json.dumps({title: table for title, table in shown.items() if table}),
        "conation.beliefs.goals": list(beliefs.goals) or None,
        "conation.beliefs.probabilities": list(map(float, beliefs.goals.values())) or None,
        **{f"conation.beliefs.{name}": float(chance) for name, chance in besides.items()},
        **{f"conation.reading.{name}": chance for name, chance in shown["reading"].items()},
    }


def _documents(memories: Sequence[Memory], capture: bool) -> Attributes:
    attributes: Attributes = {}
    for index, memory in enumerate(memories[:MAX_DOCUMENTS]):
        about = {"partition": memory.partition} | ({"source": memory.source} if capture else {})
        parts = {"id": memory.id, "score": memory.score, "metadata": json.dumps(about)}
        if capture:
            parts["content"] = memory.text
        attributes |= {f"retrieval.documents.{index}.document.{name}": part for name, part in parts.items()}
    return attributes


def _evaluation(name: str, label: str, passed: bool, scope: str, reason: str | None = None) -> Attributes:
    stated = {"name": name, "label": label, "score": float(passed), "explanation": reason}
    return {
        "output.value": f"{label}: {reason}" if reason else label,
        "gen_ai.evaluation.name": name,
        "gen_ai.evaluation.score.value": float(passed),
        "gen_ai.evaluation.score.label": label,
        "gen_ai.evaluation.explanation": reason,
        **{f"{scope}.0.evaluation.{part}": value for part, value in stated.items()},
    }


def _message(side: str, text: str) -> Attributes:
    message: dict[str, Any] = {"role": "user", "parts": [{"type": "text", "content": text}]}
    if side == "output":
        message |= {"role": "assistant", "finish_reason": "stop"}
    return {f"{side}.value": text, f"gen_ai.{side}.messages": json.dumps([message], ensure_ascii=False)}
