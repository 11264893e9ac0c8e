"""Reading what a user types: a reply to a menu, or small talk. The words are English; numbers work anywhere."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from conation.words import split_words


class Reply(NamedTuple):
    kind: Literal["pick", "none", "any", "unsure", "stop", "other"]
    """`any` accepts a menu without saying which option. `other` is anything to be read as a description."""
    place: int | None = None
    """For a pick."""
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
    r"that s (?:it|right|correct))"
)
_LEAD_IN = rf"(?:(?:{_YES}|no|i|d|meant?|want|like|choose|pick|think|it|s|is|the|option|number) ){{0,6}}"
_PLACE = re.compile(rf"{_LEAD_IN}(\w+)(?: (?:one|option))?{_POLITE}")
_PART_OF_NAME = re.compile(rf"{_LEAD_IN}(?:(?:my|an?) )?(?=.*\w{{3}})(.+?)(?: (?:one|option))?{_POLITE}")
_AGREE = re.compile(rf"{_YES}(?: (?:{_YES}|that one|that is \w+|thanks|thank you)){{0,4}}|that one{_POLITE}")
_AGREE_AND_MORE = re.compile(r"(?:yes|yeah|yep|yup|sure|correct|exactly) (?!.*\b(?:but|no|not|actually)\b)")
_REFUSE = re.compile(
    r"(?:(?:n|no|nope|nah|wrong|neither|none|not (?:really|quite|that|those|these)|something else|"
    r"that s (?:not (?:it|right)|wrong))(?: of (?:these|those|them|the above))?(?: one)?"
    rf"{_POLITE}(?: |$))+(?:(?:i meant?|actually|sorry)(?: |$))*"
)
_UNSURE = re.compile(
    r"(?:(?:i m |i am )?not sure|(?:i )?(?:don t|dont|do not) know|idk|dunno|no idea|maybe|what|huh)"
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
    "assent": r"ok(?:ay)?|great|perfect|cool|nice|got it|i see|alright|all right|awesome|sounds good|no(?= thank)",
}
_CHAT = re.compile(
    rf"(?:(?:{'|'.join(f'(?P<{kind}>{words})' for kind, words in _SMALL_TALK.items())}){_AGAIN}(?: |$))+"
)
MAX_CHAT_CHARACTERS = 60


def words(text: str) -> str:
    """Lower-case words with single spaces between, and digits of any script in ASCII."""
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), " ".join(split_words(text)))


def small_talk(text: str) -> str | None:
    """`farewell`, `thanks`, `greeting` or `assent`, if the whole message is no more than that."""
    if len(text) <= MAX_CHAT_CHARACTERS and (match := _CHAT.fullmatch(words(text))):
        return next(kind for kind in ("farewell", "thanks", "greeting", "assent") if match[kind])
    return None


def read_reply(text: str, labels: Sequence[Sequence[str]]) -> Reply:
    """`labels` holds, for each option, the names by which it may be picked."""
    said = words(text[:500])
    for place, names in enumerate(labels):
        if said and said in map(words, names):
            return Reply("pick", place)
    if _STOP.fullmatch(said):
        return Reply("stop")
    if _UNSURE.fullmatch(said):
        return Reply("unsure")
    if (match := _PLACE.fullmatch(said)) and (number := _PLACES.get(match[1])) is not None and labels:
        if number < len(labels):
            return Reply("pick", number % len(labels))
        return Reply("none" if number == len(labels) else "unsure")
    if _AGREE.fullmatch(said) or text.strip() == "👍" or (len(labels) == 1 and _AGREE_AND_MORE.match(said)):
        return Reply("pick", 0) if len(labels) == 1 else Reply("any")
    if match := _REFUSE.match(said):
        return Reply("none", rest=said[match.end() :])
    if len(labels) > 1 and (match := _PART_OF_NAME.fullmatch(said)):
        named = [{*match[1].split()} <= {*words(" ".join(names)).split()} for names in labels]
        if named.count(True) == 1:
            return Reply("pick", named.index(True))
    return Reply("other")


def read_yes_or_no(text: str, choices: Sequence[str]) -> Reply:
    """A reply to a question whose `choices` are yes and no. What follows the yes or no is kept as `rest`."""
    yes = [choice.casefold() for choice in choices].index("yes")
    reply, (first, _, rest) = read_reply(text, [()]), words(text[:500]).partition(" ")
    if reply.kind == "none":
        return Reply("pick", 1 - yes, reply.rest)
    if reply.kind == "pick" or _AGREE.fullmatch(first):
        return Reply("pick", yes, "" if _AGREE.fullmatch(words(text[:500])) else rest)
    return reply
