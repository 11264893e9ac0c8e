"""A Dialogflow ES export, in which each intent has one file, and one more for its examples in each language."""

from __future__ import annotations

import glob
import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from conation.tables import read_text
from conation_plugins.goals.formats.project import Project

_EXAMPLES = "_usersays_"
_PARAMETER = re.compile(r"\$[^\W\d]|#[\w-]+\.\w")


class _Part(BaseModel):
    text: str = ""
    meta: str | None = None
    """The entity that it is."""


class _Phrase(BaseModel):
    data: list[_Part] = []


class _Message(BaseModel):
    speech: str | list[str] | None = None
    lang: str | None = None
    platform: str | None = None
    condition: str | None = None


class _Response(BaseModel):
    messages: list[_Message] = []
    parameters: list[dict[str, Any]] = []


class _Intent(BaseModel):
    name: str
    responses: list[_Response]
    userSays: list[_Phrase] = []
    parentId: str | None = None
    contexts: list[str] = []
    """What earlier intents must have set for it to match."""
    priority: int = 0
    fallbackIntent: bool = False
    webhookUsed: bool = False


_PHRASES = TypeAdapter(list[_Phrase])


def read(path: Path, data: Any, project: Project) -> bool:
    """Examples are read with their intent, in the agent's default language."""
    if _EXAMPLES in path.name:
        own = path.with_name(path.name.rpartition(_EXAMPLES)[0] + path.suffix)
        return own.is_file() and path == _examples_of(own)
    if not (isinstance(data, dict) and "name" in data and isinstance(data.get("responses"), list)):
        is_setting = path.parent.name == "entities" or path.name in ("agent.json", "package.json")
        return is_setting and path.suffix == ".json"
    stated = _Intent.model_validate(data)
    if stated.priority < 0:  # switched off
        return True
    intent, file = (
        project.intent("out_of_scope" if stated.fallbackIntent else stated.name),
        _examples_of(path),
    )
    for phrase in stated.userSays + (_PHRASES.validate_json(read_text(file)) if file else []):
        intent.examples.append(" ".join("".join(part.text for part in phrase.data).split()))
        intent.bare_entities += all(part.meta for part in phrase.data if part.text.strip())
    intent.opens = not (stated.parentId or stated.contexts)
    intent.answer = _answer(stated, file.stem.rpartition(_EXAMPLES)[2] if file else None)
    return True


def _examples_of(intent: Path) -> Path | None:
    agent = intent.absolute().parent.with_name("agent.json")
    settings = json.loads(read_text(agent)) if agent.is_file() else None
    language = str(settings.get("language", "en") if isinstance(settings, dict) else "en").lower()
    stem = intent.stem + _EXAMPLES
    if (file := intent.with_name(f"{stem}{language}.json")).is_file():
        return file
    return min(intent.parent.glob(f"{glob.escape(stem)}*.json"), default=None)


def _answer(intent: _Intent, language: str | None) -> str | None:
    """The first wording of each message, unless a webhook or a parameter has a part in the reply."""
    said = [
        message.speech if isinstance(message.speech, str) else message.speech[0]
        for response in intent.responses
        for message in response.messages
        if message.speech and not (message.platform or message.condition)
        if language is None or (message.lang or language).lower() == language
    ]
    collects = any(one.get("required") for response in intent.responses for one in response.parameters)
    answer = "\n".join(said).strip()
    return None if intent.webhookUsed or collects or _PARAMETER.search(answer) else answer or None
