"""Rasa's training data, domain and flows, in YAML, and its older JSON and Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field

from conation.config import Goal
from conation_plugins.goals.formats.project import Project

_WITHOUT_GOALS = {
    "stories",
    "rules",
    "intents",
    "slots",
    "entities",
    "forms",
    "actions",
    "pipeline",
    "policies",
}
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\s*\{[^\[\]]*\}\s*\])")
_SLOT = re.compile(r"\{[^{}]+\}")
_COMMENT = re.compile(r"<!--(?s:.{0,2000}?)-->")
_SECTION = re.compile(r"\s*(intent|synonym|regex|lookup)\s*:(.+)", re.IGNORECASE)
_ITEM = re.compile(r"^\s*[-*+](.*)", re.MULTILINE)
_TURN = re.compile(r"^\* *([^\s{]+).*\n\s+- (.+)", re.MULTILINE)


class _Example(BaseModel, coerce_numbers_to_str=True):
    text: str
    intent: str | None = None
    entities: list[dict[str, Any]] | None = None


class _Entry(BaseModel, coerce_numbers_to_str=True):
    intent: str | None = None  # synonyms, regexes and lookup tables have none
    examples: str | list[_Example | str | None] | None = None


class _Json(BaseModel):
    common_examples: list[_Example] = []


class _Response(BaseModel, coerce_numbers_to_str=True):
    text: str | None = None
    condition: Any = None
    channel: Any = None


class _Trigger(BaseModel, coerce_numbers_to_str=True):
    intent: str | dict[str, Any]


class _Flow(BaseModel, coerce_numbers_to_str=True):
    name: str | None = None
    description: str | None = None
    guard: Any = Field(default=True, alias="if")
    nlu_trigger: list[_Trigger] | None = None


class _File(BaseModel, coerce_numbers_to_str=True):
    nlu: list[_Entry | None] | None = None
    rasa_nlu_data: _Json = _Json()
    responses: dict[str, list[_Response] | None] | None = None
    flows: dict[str, _Flow] | None = None


def read(data: Any, project: Project) -> bool:
    if not isinstance(data, dict):
        return data is None
    file = _File.model_validate(data)
    for entry in file.nlu or ():
        if entry and entry.intent:
            _add(project, entry.intent, _lines(entry))
    for one in file.rasa_nlu_data.common_examples:
        if one.intent:
            _add(project, one.intent, [one.text])
            spans = [(entity.get("start"), entity.get("end")) for entity in one.entities or ()]
            project.intent(one.intent).bare_entities += (0, len(one.text)) in spans
    for name, variations in (file.responses or {}).items():
        # A variation for one channel or state would be wrong as a stock answer.
        for variation in variations or ():
            if variation.text and not (variation.condition or variation.channel):
                _respond(project, name.removeprefix("utter_"), variation.text)
    for name, flow in (file.flows or {}).items():
        # Patterns repair the dialogue, and a flow whose guard is false can only be called by another.
        if not name.startswith("pattern_") and (flow.nlu_trigger or str(flow.guard).lower() != "false"):
            title, description = (" ".join((one or "").split()) for one in (flow.name, flow.description))
            project.goals.append(Goal(name=name, title=title or None, description=description))
            for intent in (trigger.intent for trigger in flow.nlu_trigger or ()):
                project.triggers[intent if isinstance(intent, str) else str(intent.get("name"))] = name
    return bool(file.model_fields_set or _WITHOUT_GOALS & data.keys())


def read_markdown(text: str, project: Project) -> bool:
    """Stories and responses have one form: a user's turn under a heading, and the bot's below it."""
    is_understood = False
    for section in re.split(r"(?m)^\s*##(?!#)", _COMMENT.sub("", text))[1:]:
        heading, _, body = section.partition("\n")
        if (kind := _SECTION.match(heading)) and kind[1].lower() == "intent":
            _add(project, kind[2], _ITEM.findall(body))
        turns = [] if kind else _TURN.findall(body)
        for name, reply in turns:
            if not reply.startswith(("utter_", "action_", "respond_")):
                _respond(project, name, reply)
        is_understood |= bool(kind or turns)
    return is_understood


def _add(project: Project, name: str, lines: Iterable[str]) -> None:
    intent = project.intent(name)
    for line in filter(None, (" ".join(line.split()) for line in lines)):
        intent.examples.append(_ENTITY.sub(r"\1", line))
        intent.bare_entities += _ENTITY.fullmatch(line) is not None


def _respond(project: Project, name: str, text: str) -> None:
    """A retrieval intent, such as `faq/opening_hours`, is answered by its first response with no slot to fill."""
    if "/" in name and not _SLOT.search(text):
        intent = project.intent(name)
        intent.answer = intent.answer or text.strip()


def _lines(entry: _Entry) -> list[str]:
    if not isinstance(entry.examples, str):
        return [one if isinstance(one, str) else one.text for one in entry.examples or () if one]
    # Within a block of text, YAML leaves comments in.
    lines = map(str.strip, entry.examples.splitlines())
    return [line.removeprefix("-") for line in lines if not line.startswith(("#", "<!--"))]
