"""Hiding secrets in all that is stored, and personal details in what is written for others to read.

The words here are not in a `language` folder, since users type secrets in any language, whatever the agent's is.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Hashable

from cachetools import TTLCache

CARD, SECRET = "[card number]", "[secret]"

_NUMBER = re.compile(
    r"(?<![\dA-Z])(?:\d{13,19}|\d{4}(?:[\s.-]{1,3}\d{4}){3}|\d{4}[\s.-]{1,3}\d{6}[\s.-]{1,3}\d{4,5})(?![\dA-Z])"
)
_CARD_WORD = re.compile(r"(?i)\b(?:card|visa|mastercard|amex|tarjeta|carte|\w*karte|cartão|carta)\b\D{0,30}$")

_PASSWORD = (
    r"pass ?(?:word|phrase|code)s?|passwd|pwd?|(?:api|secret|access)[ _-]?(?:key|token)|(?:secret|security) answer"
    r"|contraseña|clave|(?:pass|kenn)wort|mot de passe|senha|wachtwoord"
)
_PIN = (
    r"pins?(?:[ -]?(?:code|number))?|cv[vc]2?|otp|(?:security|verification|one[ -]time|2fa|\w+[ -]digit) code"
)
_NAME = rf"(?<![^\W_])(?:(?P<password>{_PASSWORD})|{_PIN})(?![^\W_])"
# "My password for the app is now ...", "PIN: ...", "I changed my password to ..."
_LINK = (
    r"(?:(?: (?:for|of|on|to|at|in|i|that|de|für) [\w@.'’ -]{1,40}?)??"
    r"(?:['’]s|,? (?:it['’]?s|(?:it |which )?(?:is|was)|are|(?:should|will|would|must|might|to) be|es|ist|est|é|è)\b"
    r"|(?:[\"']?\s{0,3}[:=]))"
    r"(?: (?:now|still|just|actually|currently|either|maybe|probably|set to|changed to))?\s{0,3}:?)"
)
_NAMED = re.compile(rf"(?i){_NAME}(?:(?P<link>{_LINK})|(?P<to> (?:to|from|as)\b)|\s?[-–(,])?\s{{0,3}}")
_NAMED_AFTER = re.compile(rf"(?i)(?<!\S)(\S{{3,64}})(?= (?:is|was|as) (?:my|the|our) (?:\w+ )?{_NAME})")
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]?")
# A sentence that wants something, unless it warns, or is answered by a yes or a no, or by a time or a reason.
_WANTS = re.compile(
    r"(?i)(?!.*(?:\bnever|\bnot|n['’]t) (?:\w+ ){1,4}(?:your|the) )"
    r"(?!.*\b(?:reset|change|update|forg\w+|with|about) your pass\w+(?!.*\b(?:pass|pin|what|new)))"
    r"(?!\W*(?:d(?:o|id|oes)|ha(?:ve|s)|is|are|w(?:as|ere)|sh(?:all|ould)|would you like|why|when|how|where)\b"
    r"(?! you (?:have|know|remember)))"
    r"(?:.*(?:[?:]\W*$|\b(?:please|need|require|enter|give|tell|provide|type|send|share|confirm|choose)\b))"
)

_QUOTED = r"""(?:["“][^"”\n]{1,80}["”]|['\u2018`][^'’`\n]{1,80}['’`]|\*\*[^*\n]{1,80}\*\*)"""
_DIGIT = r"(?:\d|(?i:zero|oh|one|two|three|four|five|six|seven|eight|nine)\b)"
_DIGITS = rf"{_DIGIT}(?:[ -]?{_DIGIT}){{2,11}}(?!\w)"
# No word of a language: it has a digit, or a sign or a capital inside it.
_ODD = r"(?=\S{0,64}?(?:\d|[!@#$%^&*_+=~]\w|[a-z][A-Z]|\w[@#$%^&*+=~]))\S{3,200}(?<![.,;)])"
_VALUE = rf"(?:{_QUOTED}|{_DIGITS}(?![^\s.,;!?)])|{_ODD})"
_FURTHER = r"(?:,? (?:to|or|not|and|/) {0}){{0,3}}"
_PLAIN_WORDS = r"[^\s.,;!?]+(?:[ .](?!(?:and|but|so|if|because|please|can|i|y|und|et)\b)[^\s.,;!?]+){0,5}"
_PIN_VALUE = re.compile(rf"[\"'“\u2018`*]{{0,2}}{_DIGITS}[\"'”’`*]{{0,2}}" + _FURTHER.format(_DIGITS))
_UP_TO_PIN = re.compile(
    r"(?i)(?:(?!order|account|end(?:ing|s)|since|number|\bin )[^\d#$£€[]){1,40}(?<!\w)(?=\d{4,6}\b)"
)
_ODD_VALUE = re.compile(_VALUE + _FURTHER.format(_VALUE))
_ANY_VALUE = re.compile(rf"(?:{_VALUE}|{_PLAIN_WORDS})" + _FURTHER.format(_VALUE))
# "My password is the same as before, Abc12345". Ids are in capitals, or are introduced as such.
_LATER_VALUE = re.compile(
    r"(?<!\S)(?<!user )(?<!name )(?<!account )(?<!order )(?<!for )(?<!id )(?<!login is )"
    r"(?!\S*@\S+\.|\d+-?[a-z]+\b|http)(?=\S{0,64}[a-z])(?=\S{0,64}\d)\S{6,64}(?<![.,;)])"
)
_LONE_VALUE = re.compile(rf"(?<![^\s(:]){_VALUE}")
# Any word can be a password, so what is listed is how a remark goes: with a word of grammar, or with one of the few
# states that a password can be in, and then no further noun. In doubt, it is masked.
_GRAMMAR = (
    r"(?:not?|never|always|also|too|very|so|an?|the|my|your|that|this|it|i|you|we|what|how|where|why|when|which|who"
    r"|and|but|or|if|as|because|since|though|about|at|in|on|for|of|to|out|up|by|with|from|after|before|every|all|some\w*"
    r"|any\w*|no(?:thing|ne)|me|is|be(?:ing|en)|get(?:ting)?|can|do|again|now|today|yesterday|last|already|still|yet"
    r"|way|soon|according|here|there|enough|twice|please"
    r"|\w{4,}ly(?= \w)|\w+n['’]t|dont|cant|\d+ (?:char|digit|letter)\w*)(?:['’]\w+)?"
)
_STATE = (
    r"(?:(?:in|un|de|dis)?(?:correct[ao]?|valid|safe|secure|known|b?locked|changed|accepted|recogni[sz]ed|activated)"
    r"|wrong|right|fine|ok(?:ay)?|good|bad|weak|strong|old|new|lost|gone|stolen|broken|forgotten|reset|sent|blank|empty"
    r"|due|long|short|case.sensitive|different|same|missing|failing|working|expir(?:ed|ing)|disabled|suspended|hacked"
    r"|compromised|leaked|exposed|rejected|refused|denied|declined|required|needed|saved|updated|outdated|revoked)"
)
_END = r"(?=[.,;!?]*(?:\s|$))"
_REMARK = re.compile(
    rf"(?i)\[|{_GRAMMAR}{_END}|{_STATE}(?:\s*(?:[^\w\s]|$)|(?: \w+ly| {_GRAMMAR}| {_STATE}){_END})"
    rf"|\w+(?:ed|ing) (?!and|but|so|please|i\b)(?:\w+ly|{_GRAMMAR}){_END}"
)
# What people say to a request for a password when they do not give it.
_REPLY = re.compile(
    r"(?i)(?:y(?:es|eah|ep)|nope|sure|thanks?|sorry|h(?:i|ello|elp|m+|old|ang)|wait|stop|cancel|skip|done|forg[eo]t"
    r"|agent|human|(?:one|just) (?:a )?(?:sec|mo|min)\w*|never ?mind)\b"
)
_LEAD = r"(?i)\s*(?:(?:sure|ok(?:ay)?|yes|yeah)\W+)?(?:(?:i think )?(?:it['’]?s|it is|that['’]s|try|here it is):? )?"
_BARE = re.compile(rf"{_LEAD}(?P<words>[^\s.,;!?]+(?: [^\s.,;!?]+){{0,4}})(?:,? (?:thanks|i think))?[.!\s]*")
_WORD = re.compile(r"(?<![\[\w])\w{4,}")
_NEW_WORD = re.compile(r"\w{6,}(?=[.,;!]|$| (?:and|but|please)\b)")

_PERSONAL = {
    "[email]": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "[link]": r"\bhttps?://\S+(?<![.,;)])",
    "[address]": r"\b\d{1,5},? (?:[A-Z][\w'’]* ){1,3}(?i:street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|boulevard"
    r"|blvd|court|place|close)\b|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b",
    "[id]": r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3}\b)?"  # an IBAN
    r"|(?<![\w#-])#?(?!\d+-?[a-z]+\b)(?=[\w-]{0,64}\d)(?=[\w-]{0,64}[^\W\d_])\w[\w-]{3,}\w",
    "[number]": r"(?<![\w$£€.,])[+#(]?\d(?:[ ()./-]{0,2}\d){4,}(?!\w)|#\d+",
    "[name]": r"(?:(?<=\b(?i:name is ))|(?<=\b(?i:name['’]s ))|(?<=\bM[rs]\. )|(?<=\bMrs\. ))"
    r"[^\W\d][\w'’-]+(?: [A-Z][\w'’-]+){0,2}"
    r"|(?:(?<=\b(?i:i['’]m ))|(?<=\b(?i:i am ))|(?<=\b(?i:this is )))[A-Z][a-z][\w'’-]*(?: [A-Z][\w'’-]+){0,2}",
}
_SPOKEN = re.compile(r"(?<![\[\w])[^\W\d_]+")
_RECORDED = re.compile(r"(?<![\w.@])[^\W\d_]+(?![\w@]|\.\w)")
# A field that holds a person's name, which is then known even in small letters.
_PERSON = re.compile(
    r"""(?i)(?:(?:first|last)(?:_?name)?|(?:given|family|sur|full|display)_?name)["']: ["']([^"']+)"""
)


def mask_secrets(text: str, after: str | None = None) -> str:
    """The text without card numbers, passwords, PINs and one-time codes.

    `after` is what the other side said just before. If that asked for a secret or gave one, then whatever looks
    like one is hidden even where the text does not name it.
    """
    text = _mask_cards(text)
    if _NAMED.search(text):
        text = _NAMED_AFTER.sub(lambda said: SECRET if _ODD_VALUE.fullmatch(said[1]) else said[1], text)
        text = _mask_named(text)
        if named := re.search(rf"(?i)\b(?:{_PASSWORD})\b((?:(?![.!?]\s).){{1,120}})", text):
            text = text[: named.start(1)] + _LATER_VALUE.sub(SECRET, named[1]) + text[named.end() :]
    asked = _asked_for(after or "")
    if asked or SECRET in (after or ""):
        text = _LONE_VALUE.sub(SECRET, text)
    if any(named["password"] for named in asked) and (bare := _BARE.fullmatch(text)):
        words = bare["words"]
        has_grammar = re.search(rf"(?i) {_GRAMMAR}{_END}", words)
        if not (has_grammar or is_masked(words) or _REMARK.match(words) or _REPLY.match(words)):
            return text[: bare.start("words")] + SECRET + text[bare.end("words") :]
    return text


def mask_personal(text: str, records: str = "") -> str:
    """The text without secrets, email and street addresses, links, phone numbers, ids and introduced names.

    `records` are what tools were given and gave back. A word that they spell only with a capital is a name too.
    """
    text = mask_secrets(text)
    for mask, pattern in _PERSONAL.items():
        text = re.sub(pattern, mask, text)
    names = {word for word in _RECORDED.findall(records) if word[0].isupper() and len(word) > 1}
    names -= {word.title() for word in _RECORDED.findall(records) if word.islower()}
    people = {*_SPOKEN.findall(" ".join(_PERSON.findall(records)).lower())}

    def is_name(word: str) -> bool:
        return (word in names or word.lower() in people) and not re.fullmatch(_GRAMMAR, word.lower())

    text = _SPOKEN.sub(lambda word: "[name]" if is_name(word[0]) else word[0], text)
    return re.sub(r"\[name\](?:[ -]\[name\])+", "[name]", text)


def is_masked(text: str) -> bool:
    """Whether a secret has been taken out of the text."""
    return CARD in text or SECRET in text


class RecentSecrets:
    """What was masked in each conversation of late, so that it is masked where a reply or a tool repeats it.

    It is kept in this process's memory alone, and for half an hour.
    """

    def __init__(self) -> None:
        self._words: TTLCache[Hashable, frozenset[str]] = TTLCache(10_000, 1800)
        self._lock = threading.Lock()

    def mask(self, conversation: Hashable, text: str, after: str | None = None) -> str:
        masked = mask_secrets(text, after)
        with self._lock:
            words = self._words.get(conversation, frozenset())
            if masked != text:
                hidden = sorted({*_WORD.findall(text)} - {*_WORD.findall(masked)})[:20]
                words = self._words[conversation] = words.union(hidden)
        return _WORD.sub(lambda word: SECRET if word[0] in words else word[0], masked) if words else masked


def _asked_for(said: str) -> list[re.Match[str]]:
    """Where the other side asks for a secret. In "your password reset link", it only describes something else."""
    return [
        named
        for sentence in _SENTENCE.findall(said[-2000:])
        for named in re.finditer(rf"(?i){_NAME}(?=\s*(?:[^\w\s]|$)| {_GRAMMAR}\b| below| would)", sentence)
        if _WANTS.match(sentence)
    ]


def _mask_cards(text: str) -> str:
    parts, done, start = [], 0, 0
    while number := _NUMBER.search(text, start):
        start = number.start() + 1  # a year or an amount may stand just before the card
        # A mistyped number is still most of a card's, so the check digit decides only where no card is named.
        if _CARD_WORD.search(text[max(0, start - 50) : start - 1]) or _is_card(number[0]):
            parts += [text[done : number.start()], CARD]
            done = start = number.end()
    return "".join([*parts, text[done:]])


def _is_card(number: str) -> bool:
    from stdnum import luhn  # slow to import, and seldom needed

    digits = "".join(str(int(one)) for one in number if one.isdecimal())
    return digits[0] in "23456" and luhn.is_valid(digits)


def _mask_named(text: str) -> str:
    parts, done = [], 0
    for named in _NAMED.finditer(text):
        if named.start() >= done and (value := _value_of(named, text)):
            parts += [text[done : value.start()], SECRET]
            done = value.end()
    return "".join([*parts, text[done:]])


def _value_of(named: re.Match[str], text: str) -> re.Match[str] | None:
    start = named.end()
    if not named["password"]:
        near = _UP_TO_PIN.match(text, start)
        return _PIN_VALUE.match(text, near.end() if near else start)
    if _REMARK.match(text, start):
        return None
    if named["link"]:
        return _ANY_VALUE.match(text, start)
    return _ODD_VALUE.match(text, start) or (_NEW_WORD.match(text, start) if named["to"] else None)
