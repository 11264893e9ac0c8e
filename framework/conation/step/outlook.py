"""How much of a conversation is still to come, which is what an inward act's later benefit rests on.

The numbers are rounded means over training conversations of Schema-Guided Dialogue (Google, CC BY-SA 4.0) and
STAR (RasaHQ, MIT). `python -m tests.benchmarks.bench_habit --outlook train` prints them.
"""

from __future__ import annotations

from conation.dialogue import Dialogue

DISCOUNT = 0.75
"""Each turn counts this much of the one before it, since hazards fade and can be mended later."""
AFTER_SMALL_TALK = {"farewell": 0.0, "thanks": 0.6, "assent": 0.6, "stop": 1.1}
AT_THE_START, AT_THE_END, SPENT_BY_AN_ANSWER = 2.4, 1.5, 0.15


def turns_expected(dialogue: Dialogue) -> float:
    """The discounted number of turns after this one."""
    if dialogue.chat or dialogue.active is None:
        turns = AFTER_SMALL_TALK.get(dialogue.chat or "", AT_THE_START)
    else:
        turns = max(AT_THE_START - SPENT_BY_AN_ANSWER * dialogue.active.answers, AT_THE_END)
    # A request that is waiting takes a turn of its own, and then starts a task.
    return round(DISCOUNT * (1 + AT_THE_START) if dialogue.pending else turns, 2)
