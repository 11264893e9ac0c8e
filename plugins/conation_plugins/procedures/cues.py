"""What kind of thing a user said, from a fixed vocabulary, so that a procedure holds no user's words."""

from __future__ import annotations

import re

from conation.reading.words import has_question_mark

_WORDS = {
    "agrees": "yes yeah yep yup sure ok okay alright fine correct absolutely definitely proceed perfect",
    "declines": "no nope nah nothing cancel never",
    "greets": "hello hi hey greetings",
    "thanks": "thanks thank thx cheers appreciate",
    "says goodbye": "bye goodbye goodnight farewell",
    "changes something": "actually instead rather change different another wait",
    "cannot say": "forgot forget forgotten remember unsure dunno",
    "asks for something": "need want like book help looking check tell find send",
    "gives a name": "name name's",
    "gives a day": "monday tuesday wednesday thursday friday saturday sunday today tomorrow tonight weekend",
    "gives a time": "am pm noon midnight morning afternoon evening o'clock",
}
_CUE_OF = {word: cue for cue, words in _WORDS.items() for word in words.split()}
_TOKENS = re.compile(r"[a-z']+|\d+|\?|[^\W\d]+")
_READ_CHARACTERS = 1000
_BRIEF_TOKENS = 3

DETAILS = frozenset({"gives a name", "gives a day", "gives a time", "gives a number", "gives a long number"})
"""Cues that stay true for the rest of a run: a detail once given need not be asked for."""


def cues_of(text: str) -> list[str]:
    """The kinds of thing that an English message does, each worded to follow "the user"."""
    tokens = _TOKENS.findall(text[:_READ_CHARACTERS].lower().replace("i am", "i'm"))
    cues = {_CUE_OF[token] for token in tokens if token in _CUE_OF}
    cues.update("gives a number" if len(t) < 4 else "gives a long number" for t in tokens if t.isdigit())
    if has_question_mark(text):
        cues.add("asks a question")
    if len(tokens) <= _BRIEF_TOKENS:
        cues.add("is brief")
    return sorted(cues)
