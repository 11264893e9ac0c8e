"""Reading what a user types: a reply to a menu, or small talk. The words are English; numbers work anywhere."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from typing import Literal, NamedTuple

from conation.reading.words import has_question_mark, split_words


class Reply(NamedTuple):
    kind: Literal["pick", "not", "none", "any", "unsure", "stop", "other"]
    """`not` rules out one option, and `any` accepts a menu without saying which. `other` is read as a description."""
    place: int | None = None
    """The option picked or ruled out."""
    rest: str = ""
    """What follows a refusal: "no, I meant…"."""


ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_PLACES = {
    word: place
    for place, names in enumerate(zip(ORDINALS, NUMBERS, strict=True))
    for word in (*names, *(f"{place + 1}{suffix}" for suffix in ("", "st", "nd", "rd", "th")))
} | {"former": 0, "top": 0, "last": -1, "latter": -1, "bottom": -1}
_POLITE = r"(?: (?:please|pls|thanks|thank you))*"
_YES = (
    r"(?:y|yes|yeah|yea|yep|yup|sure|ok|okay|right|correct|exactly|indeed|please|i do|i am|it is|"
    r"that s (?:it|right|correct)|absolutely|definitely|certainly|of course|sure thing|go ahead|do it|"
    r"sounds (?:good|right)|i (?:think|guess|believe) so|confirm(?:ed)?)"
)
_LEAD_IN = (
    rf"(?:(?:{_YES}|no|i|d|meant?|want|like|choose|pick|think|it|s|is|was|just|the|option|number) ){{0,6}}"
)
_PLACE = re.compile(rf"{_LEAD_IN}(\w+)(?: (?:one|option))?{_POLITE}")
_PART_OF_NAME = re.compile(rf"{_LEAD_IN}(?:(?:my|an?) )?(?=.*\w{{3}})(.+?)(?: (?:one|option))?{_POLITE}")
_AGREE = re.compile(rf"{_YES}(?: (?:{_YES}|that one|that is \w+|thanks|thank you)){{0,4}}|that one{_POLITE}")
_AGREE_AND_MORE = re.compile(
    r"(?:yes|yeah|yep|yup|sure|correct(?! me)|exactly) (?!.*\b(?:but|no|not|don t|dont|actually|wait)\b)"
)
_REFUSE = re.compile(
    r"(?:(?:oh|ok|um+|hell|god|yeah|wait|sorry|actually) )*(?!no (?:one \w+|idea|longer))"
    r"(?:(?:n|no way|no|nope|nah|wrong|neither|none|something else|i (?:don t|dont) think so|"
    r"(?:absolutely|definitely|certainly|of course|probably) not|"
    r"please don t$|i d rather not$|"
    r"not (?:yet|now|really|quite|that|those|these|at all|what i (?:meant|asked|said|want(?:ed)?))|"
    r"that s (?:not (?:it|right|what i (?:meant|asked|said))|wrong))(?: of (?:these|those|them|the above))?(?: one)?"
    rf"{_POLITE}(?: |$))+(?:(?:i meant?|actually|sorry)(?: |$))*"
)
_DENIAL = re.compile(
    r"(?:(?:no|oh|please|wait|actually|i|d|rather|it|that|s|is|was) )*"
    r"(?:not|never|isn t|wasn t|don ?t|do not)(?: want(?: you)?(?: to)?)?\b(.*)"
)
_FILLERS = {"a", "an", "the", "my", "it", "that", "this", "one", "option", "do", "please", "yet", "now"}
_NEGATIONS, _REVERSALS = {"no", "not", "t", "never"}, {"stop", "cancel", "disable", "off", "end"}
_CLAUSE_END = re.compile(r"[,;.!?\n]|\s(?:[-\u2013\u2014]|but|and also)\s", re.IGNORECASE)
_NUMBERED = re.compile(r"\d+|(?:the|option|number) .+")
_ASKS = re.compile(
    r"^\s*(?:what|who|why|when|where|how|can|could|tell me)\b|\b(?:human|real person|an agent)\b",
    re.IGNORECASE,
)
_FORBIDS = re.compile(
    r"(?:(?:no|nope|oh|please|wait|actually|never ?mind)\W+){0,4}"
    r"(?:(?:don\W?t|do not) (?!know|have|remember|recogni|see|think|understand)|i (?:don\W?t|do not) want (?:you )?to)",
    re.IGNORECASE,
)
_ALL = re.compile(rf"(?:both|either|all)(?: of (?:them|these|those))?{_POLITE}")
_UNSURE = re.compile(
    r"(?:i m |i am )?not sure|(?:i )?(?:don t|dont|do not) know|idk|dunno|no idea|maybe|huh|hm+|"
    r"what(?: do you mean)?|i (?:don t|dont) understand"
)
_STOP = re.compile(
    rf"(?:(?:no|oh|please|just) )*(?:stop(?: asking)?|cancel|quit|never ?mind|forget (?:it|that)|leave it){_POLITE}"
)
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")

_AGAIN = (
    r"(?: (?:there|again|all|then|a lot|so much|very much|for (?:now|that|(?:your|the) help|everything)))*"
)
_SMALL_TALK = {
    "greeting": r"hi+|hello+|hey+|howdy|good (?:morning|afternoon|evening|day)|how are you(?: doing| today)?",
    "thanks": r"(?:many )?thanks?(?: you| u)?|thankyou|thx|ty|cheers|much appreciated|that (?:helps|helped|worked)",
    "farewell": r"(?:good ?)?bye|see you(?: later)?|good night|have a (?:good|nice|great) (?:day|one)|that s all",
    "assent": r"ok(?:ay)?|(?:that s )?(?:great|perfect|fine)|cool|nice|got it|i see|alright|all right|awesome|"
    r"sounds good|no(?= thank)",
    "aside": r"yes(?: please)?|yeah|yep|no|nope|sorry|lol|never ?mind|wait|h(?:ang|old) on|"
    r"(?:just a|one) (?:sec|moment|minute)",
}
_CHAT = re.compile(
    rf"(?:(?:{'|'.join(f'(?P<{kind}>{words})' for kind, words in _SMALL_TALK.items())}){_AGAIN}(?: |$))+"
)
MAX_CHAT_CHARACTERS = 60


def words(text: str) -> str:
    """Lower-case words with single spaces between, and digits of any script in ASCII."""
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), " ".join(split_words(text)))


def small_talk(text: str, *, is_opening: bool = False) -> str | None:
    """`farewell`, `thanks`, `greeting` or `assent`, if the whole message is no more than that.

    An aside such as "no" or "hang on" counts as assent, once there is a conversation for it to be part of.
    """
    if len(text) <= MAX_CHAT_CHARACTERS and (match := _CHAT.fullmatch(words(text))):
        kinds = (kind for kind in ("farewell", "thanks", "greeting", "assent") if match[kind])
        return next(kinds, None if is_opening else "assent")
    return None


def forbids(text: str) -> bool:
    """Whether a message says what not to do. An embedding barely hears that "not"."""
    return _FORBIDS.match(text) is not None


def rules_out(text: str, names: Sequence[str]) -> bool:
    """Whether a message forbids a goal by its name."""
    return any(_denied(clause, [names]) is not None for clause in _clauses(text))


def is_question(text: str) -> bool:
    """Whether a reply asks for something of its own. A hesitant "the blue one?" does not."""
    return bool(_ASKS.search(text)) or (has_question_mark(text) and len(text.split(maxsplit=3)) > 3)


def read_reply(text: str, labels: Sequence[Sequence[str]]) -> Reply:
    """`labels` holds, for each option, the names by which it may be picked."""
    whole = _read_clause(text[:500], labels)
    if whole.kind != "other" and not whole.rest:
        return whole
    clauses = _clauses(text)
    for number, clause in enumerate(clauses):
        if (place := _denied(clause, labels)) is not None:
            rest = " ".join(clauses[:number] + clauses[number + 1 :])
            other = _read_clause(rest, labels)
            if other.kind == "pick" and other.place != place:
                return other
            rest = rest if other.kind == "other" else other.rest
            return Reply("none", rest=rest) if len(labels) == 1 else Reply("not", place, rest)
    if len(clauses) > 1 and _NUMBERED.fullmatch(clauses[0]) and _place(clauses[0]) is not None:
        first, second = (_read_clause(clause, labels) for clause in clauses[:2])
        if first.kind == "pick" and second.kind == "other":
            return first
    return whole


def _clauses(text: str) -> list[str]:
    return [said for clause in _CLAUSE_END.split(text[:500]) if (said := words(clause))]


def _place(said: str) -> int | None:
    return _PLACES.get(match[1]) if (match := _PLACE.fullmatch(said)) else None


def _named(part: Set[str], labels: Sequence[Sequence[str]]) -> int | None:
    """The one option whose names have all these words."""
    named = [part <= {*words(" ".join(names)).split()} for names in labels]
    return named.index(True) if named.count(True) == 1 else None


def _denied(said: str, labels: Sequence[Sequence[str]]) -> int | None:
    """The option that a clause rules out: "not the first", "it wasn't stolen", "please don't"."""
    if not (match := _DENIAL.fullmatch(said)):
        return None
    if (number := _place(match[1].strip())) is not None and 1 < len(labels) > number:
        return number % len(labels)
    part = {*match[1].split()} - _FILLERS
    place = _named(part, labels)
    if place is None or not part:
        return place
    # "Not working" agrees with an option called "card not working", and "don't renew" with "cancel auto-renew".
    agreeing = _NEGATIONS | (_REVERSALS - part) if forbids(said) else _NEGATIONS
    return place if agreeing.isdisjoint(words(" ".join(labels[place])).split()) else None


def _read_clause(text: str, labels: Sequence[Sequence[str]]) -> Reply:
    said = words(text)
    for place, names in enumerate(labels):
        if said and said in map(words, names):
            return Reply("pick", place)
    if _STOP.fullmatch(said):
        return Reply("stop")
    if _UNSURE.fullmatch(said):
        return Reply("unsure")
    if (number := _place(said)) is not None and labels:
        if number < len(labels):
            return Reply("pick", number % len(labels))
        return Reply("none" if number == len(labels) else "unsure")
    if _AGREE.fullmatch(said) or text.strip() == "👍" or (len(labels) == 1 and _AGREE_AND_MORE.match(said)):
        return Reply("pick", 0) if len(labels) == 1 else Reply("any")
    if len(labels) > 1 and _ALL.fullmatch(said):
        return Reply("any")
    if match := _REFUSE.match(said):
        return Reply("none", rest=said[match.end() :])
    match = _PART_OF_NAME.fullmatch(said) if len(labels) > 1 else None
    named = _named({*match[1].split()}, labels) if match else None
    return Reply("other") if named is None else Reply("pick", named)


def read_yes_or_no(text: str, choices: Sequence[str]) -> Reply:
    """A reply to a question whose `choices` are yes and no. What follows the yes or no is kept as `rest`."""
    yes = [choice.casefold() for choice in choices].index("yes")
    reply, (first, _, rest) = read_reply(text, [()]), words(text[:500]).partition(" ")
    if reply.kind == "none":
        return Reply("pick", 1 - yes, reply.rest)
    if reply.kind == "pick" or (first != "please" and _AGREE.fullmatch(first)):
        return Reply("pick", yes, "" if _AGREE.fullmatch(words(text[:500])) else rest)
    return reply
