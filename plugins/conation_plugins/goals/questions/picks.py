"""Reading a typed reply to a menu: a number, an option's name, a yes or a no."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from typing import Literal, NamedTuple

from conation.reading.words import split_words
from conation_plugins.goals.wording import Wording

Labels = Sequence[Sequence[str]]
"""For each option, the names by which it may be picked."""
MAX_CHARACTERS = 500
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")


class TypedChoice(NamedTuple):
    kind: Literal["pick", "not", "none", "both", "every", "any", "unsure", "other"]
    """`not` rules out one option, and `any` accepts a menu without saying which. `other` is read as a description."""
    place: int | None = None
    """The option picked or ruled out."""
    rest: str = ""
    """What follows a refusal: "no, I meant…"."""


def words(text: str) -> str:
    """Lower-case words with single spaces between, and digits of any script in ASCII."""
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), " ".join(split_words(text[:MAX_CHARACTERS])))


class PickReader:
    def __init__(self, wording: Wording) -> None:
        self._words, self._break = wording.picks, wording.clause_break
        self._places = dict.fromkeys(self._words.last, -1)
        for place, names in enumerate(self._words.places):
            self._places |= dict.fromkeys([*names, str(place + 1)], place)

    def forbids(self, text: str) -> bool:
        """Whether a reply says what not to do. An embedding barely hears that "not"."""
        return self._words.forbids.match(words(text)) is not None

    def read(self, text: str, labels: Labels) -> TypedChoice:
        whole = self._clause(text, labels)
        if whole.kind != "other" and not whole.rest:
            return whole
        clauses = [said for clause in self._break.split(text[:MAX_CHARACTERS]) if (said := words(clause))]
        for number, clause in enumerate(clauses):
            if (place := self._denied(clause, labels)) is not None:
                rest = " ".join(clauses[:number] + clauses[number + 1 :])
                other = self._clause(rest, labels)
                if other.kind == "pick" and other.place != place:
                    return other
                rest = rest if other.kind == "other" else other.rest
                return TypedChoice("none", rest=rest) if len(labels) == 1 else TypedChoice("not", place, rest)
        if len(clauses) > 1 and self._words.numbered.fullmatch(clauses[0]):
            first, second = (self._clause(clause, labels) for clause in clauses[:2])
            if self._place(clauses[0]) is not None and first.kind == "pick" and second.kind == "other":
                return first
        return whole

    def yes_or_no(self, text: str, choices: Sequence[str]) -> TypedChoice:
        """A reply to a question whose `choices` are yes and no. What follows the yes or no is kept as `rest`."""
        yes = [choice.casefold() for choice in choices].index("yes")
        reply, said = self.read(text, [()]), words(text)
        if reply.kind == "none":
            return TypedChoice("pick", 1 - yes, reply.rest)
        if reply.kind == "pick" or self._words.opens_with_yes.fullmatch(said.partition(" ")[0]):
            return TypedChoice(
                "pick", yes, "" if self._words.agree.fullmatch(said) else said.partition(" ")[2]
            )
        return reply

    def _place(self, said: str) -> int | None:
        return self._places.get(match[1]) if (match := self._words.place.fullmatch(said)) else None

    def _denied(self, said: str, labels: Labels) -> int | None:
        """The option that a clause rules out: "not the first", "it wasn't stolen", "please don't"."""
        if not (match := self._words.denial.fullmatch(said)):
            return None
        if (number := self._place(match[1].strip())) is not None and 1 < len(labels) > number:
            return number % len(labels)
        part = {*match[1].split()} - self._words.fillers
        place = _named(part, labels)
        if place is None or not part:
            return place
        # "Not working" agrees with an option called "card not working", and "don't renew" with "cancel auto-renew".
        agreeing = self._words.negations | (self._words.reversals - part if self.forbids(said) else set())
        return place if agreeing.isdisjoint(words(" ".join(labels[place])).split()) else None

    def _clause(self, text: str, labels: Labels) -> TypedChoice:
        said, known, is_menu = words(text), self._words, len(labels) > 1
        for place, names in enumerate(labels):
            if said and said in map(words, names):
                return TypedChoice("pick", place)
        if known.unsure.fullmatch(said):
            return TypedChoice("unsure")
        if (number := self._place(said)) is not None and labels:
            if number < len(labels):
                return TypedChoice("pick", number % len(labels))
            return TypedChoice("none" if number == len(labels) else "unsure")
        agrees = known.agree.fullmatch(said) or text.strip() == "👍"
        if agrees or (len(labels) == 1 and known.agree_and_more.match(said)):
            return TypedChoice("pick", 0) if len(labels) == 1 else TypedChoice("any")
        if is_menu and (match := known.every.fullmatch(said)):
            return TypedChoice("both" if match.groupdict().get("two") else "every")
        if is_menu and known.either.fullmatch(said):
            return TypedChoice("any")
        if match := known.refuse.match(said):
            return TypedChoice("none", rest=said[match.end() :])
        match = known.part_of_name.fullmatch(said) if is_menu else None
        named = _named({*match[1].split()}, labels) if match else None
        return TypedChoice("other") if named is None else TypedChoice("pick", named)


def _named(part: Set[str], labels: Labels) -> int | None:
    """The one option whose names have all these words."""
    named = [part <= {*words(" ".join(names)).split()} for names in labels]
    return named.index(True) if named.count(True) == 1 else None
