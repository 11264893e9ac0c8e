"""Whether a question showed a call: it asked for a yes, named the action, and gave what identifies the call."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from conation.decision import ToolCall
from conation.gate.calls import PastCall
from conation.gate.tools import Tools, name_words
from conation.reading.consent import ConsentWording, spaced, stems
from conation.reading.words import has_question_mark, sentences

MAX_CHARACTERS = 8000
REMARKS = frozenset(["reason", "note", "notes", "comment", "comments", "summary", "memo", "country", "state"])
"""Arguments that identify nothing."""
_CODE = re.compile(r"[\w@.+-]*[\d@][\w@-]*(?:\.\w+)*|\b[A-Z]{6}\b")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_AMOUNT = re.compile(r"\d{1,4}|\d+\.\d+")
_DATE = re.compile(r"\d{4}-\d\d-(\d\d)")


def codes(text: str) -> set[str]:
    """The ids, addresses and numbers in a text."""
    found = (code.strip("._").casefold() for code in _CODE.findall(_THOUSANDS.sub("", text)))
    return {f"{float(code):.15g}" if _AMOUNT.fullmatch(code) else code for code in found}


def call_codes(call: ToolCall) -> set[str]:
    return {code for _, value in _values(call.arguments) for code in codes(str(value))}


def is_passed_over(call: ToolCall, text: str) -> bool:
    """Whether a text names other ids of a kind that the call has, and none of the call's own."""
    own, named = call_codes(call), codes(text)
    kinds = {_shape(code) for code in own - named} - {_shape(code) for code in own & named}
    return any(_shape(code) in kinds for code in named if not _AMOUNT.fullmatch(code))


class Showing:
    def __init__(self, tools: Tools, wording: ConsentWording) -> None:
        self._tools, self._wording = tools, wording
        self._synonyms = [stems(spaced(line).split()) for line in wording.synonyms]

    def verbs(self, tool: str) -> set[str]:
        """The words by which a tool's action may be named."""
        labels = [spaced(goal.title or goal.spoken_name) for goal in self._tools.goals.get(tool, ())]
        own = stems([name_words(tool)[0], *(label.partition(" ")[0] for label in labels)])
        if acting := [line for line in self._synonyms if line & (own | stems(name_words(tool)[-1:]))]:
            return own.union(*([line for line in acting if line & own] or acting))
        return own

    def shown(
        self, call: ToolCall, reply: str, message: str, earlier: Sequence[PastCall]
    ) -> list[str] | None:
        """The call's values that the reply or the yes gave, or None if the reply did not ask about this call."""
        wording, verbs = self._wording, self.verbs(call.name)
        parts = [(part, spaced(part)) for part in sentences(reply[-MAX_CHARACTERS:])]
        asking = [
            (part, said) for part, said in parts if has_question_mark(part) or wording.asks.search(said)
        ]
        questions = [said for part, said in asking if has_question_mark(part)]
        if not asking or any(map(wording.asks_otherwise.search, [*questions, asking[-1][1]])):
            return None

        def is_about_it(part: str, said: str) -> bool:
            if verbs & stems(said.split()):
                return not is_passed_over(call, part)
            return bool(wording.asks_in_general.search(said)) and not is_passed_over(call, part)

        last = next((one for one in reversed(asking) if has_question_mark(one[0])), asking[-1])
        if not is_about_it(*last) or (
            not wording.asks.search(last[1]) and not verbs & stems(last[1].split()[:1])
        ):
            return None
        offered = "\n".join(
            part for part, said in parts if not wording.rules_out.search(said) or part == last[0]
        )
        if not verbs & stems(spaced(offered).split()):
            return None
        # Of two actions on two orders, each goes with its own.
        naming = [part for part, said in parts if verbs & stems(said.split()) and codes(part)]
        if naming and all(is_passed_over(call, part) for part in naming):
            return None
        return _given(call, f"{offered}\n{message}", codes(reply), earlier)


def _given(call: ToolCall, text: str, rivals: set[str], earlier: Sequence[PastCall]) -> list[str] | None:
    """The values that the text gives. Any other must come from a look-up, and nothing in the reply may rival it."""
    named, said = codes(text), stems(spaced(text).split())
    given, missing = list[str](), list[str]()
    for name, value in _values(call.arguments):
        if not (REMARKS.intersection(name_words(name)) or value in (None, "", 0)):
            stated = name if value is True else str(value)
            (given if _is_in(stated, named, said, text) else missing).append(stated)
    ids = [value for value in given if _is_id(value)]
    kinds = {_shape(code) for code in rivals - call_codes(call)}
    for value in missing:
        results = [past.result for past in earlier if value in past.result]
        if _is_id(value):
            is_settled = bool(results) and kinds.isdisjoint(map(_shape, codes(value)))
        else:  # such as a date that is already on the booking
            is_settled = bool(_DATE.fullmatch(value)) and any(
                id in result for result in results for id in ids
            )
        if not (is_settled and any(map(codes, given))):
            return None
    return sorted(value.casefold() for value in given)


def _is_in(value: str, named: set[str], said: set[str], text: str) -> bool:
    if (date := _DATE.fullmatch(value)) and re.search(rf"\b0?{int(date[1])}(?:[a-z]{{2}})?\b", text):
        return True
    return codes(value) <= named and stems(spaced(_CODE.sub(" ", value)).split()) <= said


def _is_id(value: str) -> bool:
    is_other = _AMOUNT.fullmatch(value) or _DATE.fullmatch(value) or "@" in value or " " in value
    return bool(codes(value)) and not is_other


def _values(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _values(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _values(item, name)
    else:
        yield name, value


def _shape(code: str) -> str:
    """Alike for two ids of one kind, such as A-1042 and B-77, or two booking references."""
    if code.isdigit() or (len(code) == 6 and code.isalnum()):
        return f"{len(code)}{code.isdigit()}"
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", code))
