"""The stored form of a decision or a state: its JSON, compressed without loss to about a third.

A row is still a JSON object. It starts with "packed", and the few fields that each turn looks up stay plain.
"""

from __future__ import annotations

import threading
from binascii import a2b_base64, b2a_base64
from typing import Any

import zstandard
from pydantic import BaseModel
from pydantic_core import to_json

from conation.decision import Decision
from conation.state import ConversationState

OPENING = '{"packed":"'
PLAIN = ("trigger", "parent", "message", "request")

# What most rows have in common. Stored rows cannot be read without it, so it must never change.
SKELETON = (
    b'"passages":[{"id":"","text":"","score":0.0,"partition":"facts","source":null,"at":null}],'
    b'"type":"EPISTEMIC_EXPLORATION","action":"retrieve","inward":true,"plugin":"memory","arguments":{'
    b'"handover":{"reason":"out_of_scope","tasks":[{"goal":null,"status":"active","answers":0,"failures":0}],'
    b'"tried":[],"summary":"The request is not one that the agent can serve. They wrote: '
    b'"action":"handoff","inward":false,"goal":null,"about":"small_talk","options":[],'
    b'"reason":"Offer : the best guess is % likely to continue that task, to hand off."'
    b'{"id":"","tenant":"default","user":"","session":"","at":"Z","idle":false,"choice":null,'
    b'"policy":{"type":"PRAGMATIC_EXPLOITATION","action":"answer","inward":false,"goal":"","about":"goal",'
    b'"options":[],"replies":[],"text":null,"plugin":null,"arguments":{}},'
    b'"reason":"Answer : it is over 99% likely, for an expected cost of 0.0 against 1.0 to ask.",'
    b'"beliefs":{"goals":{},"other":0.0,"none":0.0,"small_talk":0.0,"knowledge":0.0,"hazards":{},'
    b'"turns_expected":2.4,"surprise":0.0},"homeostasis":{"valence":0.0,"arousal":0.0,"dominance":0.0,'
    b'"load":0.0},"precision":1.0,"candidates":[{"policy":{"type":"CLARIFYING_INTERACTION","action":"ask",'
    b'"inward":false,"goal":null,"about":null,"options":[""],"replies":[],'
    b'"text":"Which of these do you mean?\\n1. \\n2. \\nOr tell me if it is none of these.","plugin":null,'
    b'"arguments":{}},"efe":0.0,"expected_cost":0.0,"pragmatic":0.0,"information_gain":0.0,"risk":0.0,'
    b'"ambiguity":0.0,"novelty":0.0,"probability":0.0}],"runner_up":"CLARIFYING_INTERACTION",'
    b'"propensity":1.0,"guidance":{"instructions":[],"passages":[],"summary":null,"token_budget":null,'
    b'"procedure":null,"steps":[],"reply":null,"pending":[],"tools":null,"profile":[],"unanswered":false},'
    b'"failures":[],"shadow":false,"checkpointed":false,"state":{"version":2,"turn":1,"at":1,"decision":"",'
    b'"action":"answer","goal":"","request":"","dialogue":{"active":{"id":"","belief":{"goals":{},'
    b'"other":0.0,"none":0.0,"knowledge":0.0},"goal":"","answers":1,"failures":0.0,"asked":[],"picked":null,'
    b'"doubt":{},"awaits":0,"doubted_in":null,"shares_message":false,"closed":false},"set_aside":[],'
    b'"pending":[],"question":null,"reading":{"opens":1.0,"continues":0.0,"picks":0.0,"corrects":0.0,'
    b'"refuses":0.0,"fails":0.0,"abandons":0.0,"returns":0.0,"person":0.0,"small_talk":0.0,"mentions":0.0},'
    b'"chat":null,"facts":{},"no_questions":false,"held":null},"performed":[],"without":[],'
    b'"plugins":{"homeostasis":{"valence":0.0,"arousal":0.0,"dominance":0.0,"frustration":0.0,"tokens":1,'
    b'"unanswered":1}}},"traceparent":null,"handover":null,"config_version":""}'
)


class _Codec(threading.local):
    """Zstandard's contexts cannot be shared between threads."""

    def __init__(self) -> None:
        known = zstandard.ZstdCompressionDict(SKELETON, zstandard.DICT_TYPE_RAWCONTENT)
        self.compress = zstandard.ZstdCompressor(1, known, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor(known).decompress


_CODEC = _Codec()


def pack_decision(decision: Decision) -> str:
    return _pack(decision, *PLAIN)


def repack(decision: dict[str, Any]) -> str:
    """From the JSON of a decision that any release stored."""
    rest = {name: value for name, value in decision.items() if name not in PLAIN}
    return _join(to_json(rest), {name: decision.get(name) for name in PLAIN})


def pack_state(state: ConversationState) -> str:
    return _pack(state, "decision")


def unpack(stored: str) -> str:
    """The whole JSON. Earlier releases stored it as it is. A damaged row gives "null", which no model accepts."""
    if not stored.startswith(OPENING):
        return stored
    packed, _, plain = stored[len(OPENING) :].partition('"')
    try:
        return _CODEC.decompress(a2b_base64(packed))[:-1].decode() + plain
    except (ValueError, zstandard.ZstdError):
        return "null"


def _pack(model: BaseModel, *names: str) -> str:
    plain = {name: getattr(model, name) for name in names}
    return _join(model.model_dump_json(exclude={*names}).encode(), plain)


def _join(rest: bytes, plain: dict[str, Any]) -> str:
    packed = b2a_base64(_CODEC.compress(rest), newline=False)
    return f'{OPENING}{packed.decode()}",{to_json(plain)[1:].decode()}'
