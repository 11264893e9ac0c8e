"""Taking words out of all that is held about a user: the decision log, its word index and the plugins' records."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from conation.store.packing import repack, unpack
from conation.store.records import Collection, Edit
from conation.store.schema import collections, decisions, records
from conation.store.transaction import new_epoch, within

PAGE = 500
_WORD = re.compile(r"[\w@+-]+(?:[./][\w@+-]+)*")


class Rewriting:
    """One pass over one user's text, within a transaction."""

    def __init__(self, connection: sa.Connection, tenant: str, user: str, edit: Edit) -> None:
        self._connection, self._who, self._edit = connection, {"tenant": tenant, "user": user}, edit
        self._messages: dict[str, str] = {}
        """Those that changed. A copy of one, such as a bare PIN, cannot be judged by itself."""
        self._removed: set[str] = set()

    def of_log(self, spared: str = "") -> bool:
        """Whether any decision changed. What one quotes from documents, or the partition `spared`, stays."""
        has_changed, last_words = False, dict[str, Any]()
        for row in self._decisions():
            if (decision := from_json(stored := unpack(row.decision))) is None:
                continue
            if message := decision["message"]:
                edited = self._edit(message, last_words.pop(row.session, None))
                decision["message"] = edited
                if edited != message:
                    self._messages[message] = edited
                    self._removed |= {*_WORD.findall(message)} - {*_WORD.findall(edited)}
            self._edit_copies(decision, spared)
            changes = {} if decision == from_json(stored) else {"decision": repack(decision)}
            last_words[row.session] = decision["policy"].get("text")
            if (report := from_json(row.report or "{}")).get("reply"):
                last_words[row.session] = report["reply"]
                reply = self._edit(report["reply"], self._messages.get(message))
                if reply != report["reply"]:
                    changes["report"] = to_json(report | {"reply": reply}).decode()
            if changes:
                self._connection.execute(decisions.update().filter_by(sequence=row.sequence).values(changes))
                has_changed = True
        return has_changed

    def of_records(self, spared: str = "") -> None:
        """Call it after `of_log`. The records on the topic `spared` stay as they are."""
        own = sa.select(*records.c["owner", "topic", "key", "body", "embedder"]).filter_by(**self._who)
        for row in self._connection.execute(own.where(records.c.topic != spared)).all():
            data, text, *long_key = body = from_json(row.body)
            if (edited := [self._prose(data), self._text(text), *long_key]) == body:
                continue
            collection, values = Collection(row.topic, self._who["tenant"], row.owner), dict[str, Any]()
            if row.embedder and edited[1] != text:  # so that it is embedded again when it is next read
                values = {"vector": None, "embedder": "outdated"}
            renewal = collections.update().where(within(collections, collection))
            self._connection.execute(renewal.values(epoch=new_epoch()))
            record = records.update().where(within(records, collection)).filter_by(key=row.key)
            self._connection.execute(record.values(body=json.dumps(edited), **values))

    def _decisions(self) -> Iterator[sa.Row[Any]]:
        place, after = decisions.c["session", "sequence"], ("", 0)
        own = decisions.select().filter_by(**self._who).order_by(*place).limit(PAGE)
        while rows := self._connection.execute(own.where(sa.tuple_(*place) > after)).all():
            yield from rows
            after = rows[-1].session, rows[-1].sequence

    def _edit_copies(self, decision: dict[str, Any], spared: str) -> None:
        guidance, handover = decision["guidance"], decision.get("handover") or {}
        places = [(decision, "request"), (guidance, "summary"), (guidance, "reply"), (handover, "summary")]
        memories = (*guidance["passages"], *guidance.get("profile", ()))
        places += [
            (memory, "text") for memory in memories if memory["partition"] not in ("documents", spared)
        ]
        for holder, name in places:
            if holder.get(name):
                holder[name] = self._text(holder[name])
        for id in [id for id in handover.get("ids", ()) if id.lstrip("#") in self._removed]:
            handover["ids"].remove(id)
            handover["summary"] = handover["summary"].replace(id, "…")

    def _text(self, text: str | None) -> str | None:
        if not text:
            return text
        for message, edited in self._messages.items():
            if message in text:
                text = edited.join(re.split(rf"(?<!\w){re.escape(message)}(?!\w)", text))
        return self._edit(text, None)

    def _prose(self, data: Any) -> Any:
        """A string without a space is a name or an id."""
        if isinstance(data, dict):
            return {name: value if name == "session" else self._prose(value) for name, value in data.items()}
        if isinstance(data, list):
            return list(map(self._prose, data))
        return self._text(data) if isinstance(data, str) and " " in data else data
