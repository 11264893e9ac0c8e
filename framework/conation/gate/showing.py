"""Whether a question showed a call: it asked for a yes, named the action, and gave what identifies the call."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from conation.decision import ToolCall
from conation.gate.calls import PastCall
from conation.gate.tools import Tools, name_words
from conation.reading.consent import ConsentWording, spaced, stems
from conation.reading.words import has_question_mark, sentences, split_words

MAX_CHARACTERS = 8000
REMARKS = frozenset(["reason", "note", "notes", "comment", "comments", "summary", "memo", "country", "state"])
"""Arguments that identify nothing."""
_CODE = re.compile(r"(?<![\w@.+-])[\w@.+-]*[\d@][\w@-]*(?:\.\w+)*|\b[A-Z]{6}\b")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_AMOUNT = re.compile(r"\d{1,4}|\d+\.\d+")
_MARK = re.compile(r"\b(?:\d+\.\d\d|[A-Z]{3}|\d{6,})\b")
_NAME = re.compile(r"""["'](?:name|title)["']: ?["']([A-Z][^"']{3,60})""")
_PROPER = re.compile(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+)*\b")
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


def has_other_amount(call: ToolCall, text: str) -> bool:
    """Whether a text and a call both have amounts, and share none."""
    own, named = _amounts(call_codes(call)), _amounts(codes(text))
    return bool(own and named) and own.isdisjoint(named)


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
        if any(wording.asks_otherwise.search(said) for part, said in asking if has_question_mark(part)):
            return None
        asking = [(part, said) for part, said in asking if not wording.asks_for_detail.search(said)]

        def is_about_it(part: str, said: str) -> bool:
            is_asked = wording.asks.search(said) or verbs & stems(said.split()[:1])
            is_named = verbs & stems(said.split()) or wording.asks_in_general.search(said)
            is_other = is_passed_over(call, part) or self._offers_another_thing(said, call.name)
            return bool(is_asked and is_named) and not is_other

        # A bare yes answers the last question. One that names the action, or orders it, may answer an earlier one.
        about, answer = [one for one in asking if is_about_it(*one)], spaced(message)
        last = next(
            (one for one in reversed(asking) if has_question_mark(one[0])), asking[-1] if asking else None
        )
        names_it = bool(verbs & stems(answer.split()))
        if not (last in about or (about and wording.order.search(answer)) or (last and names_it)):
            return None
        if last and verbs & stems(last[1].split()) and is_passed_over(call, last[0]):
            return None
        offered = "\n".join(
            part for part, said in parts if (part, said) in about or not wording.rules_out.search(said)
        )
        if not (names_it or verbs & stems(spaced(offered).split())):
            return None
        # Of two actions on two orders, each goes with its own.
        naming = [part for part, said in parts if verbs & stems(said.split()) and codes(part)]
        if naming and all(is_passed_over(call, part) for part in naming):
            return None
        if _is_crossed(call, naming):
            return None
        text = f"{offered}\n{message}"
        given = _given(call, text, _rivals(call, [part for part, _ in parts]), earlier)
        return given if self._is_its_thing(call.name, stems(spaced(text).split()), given) else None

    def is_left_out(self, call: ToolCall, reply: str, message: str, *, is_ours: bool) -> bool:
        """Whether a yes has words from another call in a list, and none that only this call's line has."""
        values = stems(word for _, value in _values(call.arguments) for word in spaced(str(value)).split())
        verbs, parts = self.verbs(call.name), map(split_words, sentences(reply[-MAX_CHARACTERS:]))
        lines = [stems(words) for words in parts if is_ours or verbs & stems(words[:1])]
        most = max((len(line & values) for line in lines), default=0)
        own = set[str]().union(*(line for line in lines if len(line & values) == most))
        others = set[str]().union(*(line for line in lines if len(line & values) < most))
        said = stems(self._wording.go_ahead.sub("", spaced(message)).split()) - self._wording.filler
        return bool(said & (others - own - verbs)) and not said & (own - others)

    def _offers_another_thing(self, said: str, tool: str) -> bool:
        """Whether a question offers something that only concerns the action, such as to explain it."""
        if not (offer := self._wording.offers.search(said)):
            return False
        verbs, between = self.verbs(tool), set[str]()
        for word in self._wording.go_ahead.split(said[offer.end() :])[0].split():
            if stems([word]) <= verbs:
                break
            between = set() if word in self._wording.joins else between | stems([word])
        return not between <= self._wording.filler | stems(name_words(tool))

    def _is_its_thing(self, tool: str, said: set[str], given: list[str] | None) -> bool:
        """What a tool acts on may go unsaid, if values identify the call and no other tool fits better."""
        things = stems(name_words(tool)[1:])
        if not things or things & said:
            return True
        rivals = [
            stems(name_words(one)[1:]) for one in self._tools.acting if self.verbs(one) & self.verbs(tool)
        ]
        return bool(given) and not any(rival and rival <= said for rival in rivals)


def _is_crossed(call: ToolCall, naming: Sequence[str]) -> bool:
    """Whether the sentences that name the action with an amount all have another amount, or somebody else's name."""
    values = [str(value) for value in call.arguments.values()]
    stating = [part for part in naming if _amounts(codes(part))]
    if not (stating and _amounts(values)) or any(map(_is_id, values)):
        return False
    names = [value.casefold() for value in values if _PROPER.fullmatch(value)]
    return not any(
        not has_other_amount(call, part)
        and (not names or not _PROPER.search(part, 4) or any(name in part.casefold() for name in names))
        for part in stating
    )


def _amounts(values: Iterable[str]) -> set[str]:
    return set(filter(_AMOUNT.fullmatch, values))


def _rivals(call: ToolCall, parts: Sequence[str]) -> set[str]:
    """The kinds of id of which a reply names others: beside the call's own, or in place of them all."""
    own, each = call_codes(call), list(map(codes, parts))
    beside = {code for named in each if named & own for code in named - own}
    whole = set[str]().union(*each)
    return {*map(_shape, beside)} | ({*map(_shape, whole - own)} - {*map(_shape, whole & own)})


def _given(call: ToolCall, text: str, kinds: set[str], earlier: Sequence[PastCall]) -> list[str] | None:
    """The values that the text gives. Any other must come from a look-up, and nothing in the reply may rival it."""
    named, said = codes(text), stems(spaced(text).split())
    given, missing = list[str](), list[str]()
    for name, value in _values(call.arguments):
        if not (REMARKS.intersection(name_words(name)) or value in (None, "", 0, "no")):
            stated = name if value is True else str(value)
            (given if _is_in(stated, named, said, text) else missing).append(stated)
    known = [f"{past.arguments} {past.result}" for past in earlier if past.success] if missing else []
    is_described = any(_is_described(value, text, earlier) for value in missing if _is_id(value))
    for value in missing:
        results = [one for one in known if value in one]
        if _is_id(value):
            is_settled = bool(results) and (any(map(codes, given)) or is_described)
        else:  # such as the street of "your Chicago address", or a date that is already on the booking
            is_name = not (codes(value) or value.isupper() or value.islower()) or _AMOUNT.fullmatch(value)
            is_beside = any(one in result for result in results for one in given)
            is_settled = is_beside and any(map(_is_id, given)) and not (is_name or "@" in value)
        if not is_settled or not kinds.isdisjoint(map(_shape, codes(value))):
            return None
    # "Ann" and "Ann Lee" are one payee, and 50 and 50.0 one amount.
    whole = {word: name for name in _PROPER.findall(text) for word in name.split()}
    return sorted(
        " ".join(sorted(codes(one))) or whole.get(one.split(" ")[-1], one).casefold() for one in given
    )


def _is_described(id: str, text: str, earlier: Sequence[PastCall]) -> bool:
    """Whether a text has a price, a code or a name that only the look-up of this id gave."""
    own = [past for past in earlier if id in past.arguments.values()]
    others = [past for past in earlier if own and past.name == own[0].name and past not in own]
    names = {
        name for past in own for name in _NAME.findall(past.result) if name.casefold() in text.casefold()
    }
    return any(
        any(mark in past.result for past in own) and not any(mark in past.result for past in others)
        for mark in names.union(_MARK.findall(text))
    )


def _is_in(value: str, named: set[str], said: set[str], text: str) -> bool:
    if (date := _DATE.fullmatch(value)) and re.search(rf"\b0?{int(date[1])}(?:[a-z]{{2}})?\b", text):
        return True
    if not spaced(value):  # such as "*"
        return value in text.split()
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
