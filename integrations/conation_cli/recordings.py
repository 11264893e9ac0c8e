"""Reading a team's transcripts and tools, as their logs and SDKs save them."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from conation import Config, Tool
from conation.calls.pipeline import derived_id
from conation.errors import InputError, import_extra
from conation.events import Event, fields_of, read_events

ROUTINES, EXAMPLES = "routines.yaml", "learned_examples.csv"
"""What `conation learn` writes beside the agent."""
MAX_CHARACTERS = 500_000_000
SUFFIXES = (".json", ".jsonl", ".ndjson", ".gz")
SPACE = re.compile(r"\s*")
Messages = Sequence[Any]


def read_transcripts(path: Path) -> list[Messages]:
    """From JSON lines, a JSON list, a folder of such files, or LangGraph's SQLite checkpoints.

    Copies count once, and so does a conversation that was logged again as it grew.
    """
    if path.suffix.lower() in (".db", ".sqlite", ".sqlite3"):
        found = [(str(path), messages) for messages in _threads(path)]
    else:
        files = (
            sorted(one for one in path.iterdir() if one.suffix.lower() in SUFFIXES)
            if path.is_dir()
            else [path]
        )
        found = [pair for file in files for pair in _conversations(file)]
    kept = {fingerprint(messages, f"{where}: messages"): messages for where, messages in found}
    kept.pop(fingerprint([]), None)
    for earlier in [one for messages in kept.values() for one in beginnings(messages)]:
        kept.pop(earlier, None)
    if not kept:
        raise InputError(f'{path} holds no conversations. Give one a line, as {{"messages": [...]}}.')
    return list(kept.values())


def fingerprint(messages: Messages, field: str = "messages") -> str:
    """The same for one conversation in any format."""
    return [derived_id("")[:16], *_digests(read_events(messages, field))][-1]


def beginnings(messages: Messages) -> list[str]:
    """The fingerprints that it had while under way, from its first call on. Before that, many begin alike."""
    events = read_events(messages)
    return _digests(events)[next((at for at, one in enumerate(events) if one.name), len(events)) : -1]


def _digests(events: Sequence[Event]) -> list[str]:
    spelt = (ascii((event.role, event.text.strip(), event.name)) for event in events)
    return [one[:16] for one in accumulate(spelt, derived_id, initial="")][1:]


def system_prompt(messages: Messages) -> str:
    first = fields_of(messages[0])
    return str(first["content"]) if first["role"] == "system" else ""


def read_tools(path: Path | None, conversations: Sequence[Messages]) -> list[dict[str, Any]]:
    """The schemas of OpenAI, Anthropic or MCP in a file, and a bare one for any other tool that was called."""
    called = {event.name for messages in conversations for event in read_events(messages) if event.name}
    tools: dict[str, dict[str, Any]] = {name: {"name": name} for name in sorted(called)}
    values = list(_values(path)) if path else []
    if path and not values:
        raise InputError(f"{path} is empty. Give the tools' schemas in JSON.")
    for where, value in values:
        listed = value.get("tools", [value]) if isinstance(value, dict) else value
        for one in listed if isinstance(listed, list) else [listed]:
            stated = {**one, **one.get("function", {})} if isinstance(one, dict) else {}
            reads = stated.get("reads", (stated.get("annotations") or {}).get("readOnlyHint"))
            if not (isinstance(stated.get("name"), str) and isinstance(reads, bool | None)):
                raise InputError(
                    f'{where}: this is not a tool. Give such as {{"name": "get_order", "reads": true}}.'
                )
            schema = stated.get("parameters") or stated.get("input_schema") or stated.get("inputSchema") or {}
            tools[stated["name"]] = {**stated, "reads": reads, "parameters": schema}
    return list(tools.values())


def with_tools(config: Config, tools: Sequence[dict[str, Any]]) -> Config:
    """The config, with the tools that the file marks as reading. The config has the last word."""
    listed = {tool.name for tool in config.tools}
    added = [
        Tool(name=one["name"], reads=True) for one in tools if one.get("reads") and one["name"] not in listed
    ]
    return config.model_copy(update={"tools": [*config.tools, *added]})


def _conversations(path: Path) -> Iterator[tuple[str, Messages]]:
    loose = []
    for where, value in _values(path):
        for one in value if isinstance(value, list) and not any(map(_is_message, value[:1])) else [value]:
            if _is_message(one):
                loose.append(one)
            else:
                yield where, one.get("messages", one) if isinstance(one, dict) else one
    if loose:  # a message a line
        yield str(path), loose


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and "messages" not in value and ("role" in value or "type" in value)


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    """Each JSON value in a file, with its place."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except (UnicodeDecodeError, gzip.BadGzipFile, EOFError):
        raise InputError(f"{path} is not UTF-8 text. Save it as JSON lines in UTF-8.") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{path} has over {MAX_CHARACTERS:,} characters. A few hundred conversations are enough."
        )
    decoder, line, last, end = json.JSONDecoder(), 1, 0, 0
    while (start := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, last = line + text.count("\n", last, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: this is not JSON ({error}). Mend or remove it.") from None
        yield f"{path}, line {line}", value


def _threads(path: Path) -> Sequence[Messages]:
    import sqlite3

    from conation_langgraph import transcripts_in

    saver = import_extra("langgraph.checkpoint.sqlite", "agents").SqliteSaver
    path.stat()  # opening would create it
    try:
        with saver.from_conn_string(f"{path}") as checkpointer:
            checkpointer.is_setup = True  # its set-up would write to the file
            return transcripts_in(checkpointer)
    except sqlite3.Error as error:
        raise InputError(
            f"{path} holds no LangGraph checkpoints ({error}). Give a SqliteSaver's file."
        ) from None
