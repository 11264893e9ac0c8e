"""Checks on what callers pass to the engine."""

from __future__ import annotations

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from conation.beliefs import Homeostasis
from conation.config import INWARD_COSTS
from conation.config.base import describe
from conation.decision import PolicyType
from conation.errors import InputError

MAX_NAME = 256
MOVES = {name.casefold(): str(name) for name in (*PolicyType, "answer", "handoff", "ask", *INWARD_COSTS)}
M = TypeVar("M", bound=BaseModel)


def check_names(**names: object) -> None:
    """Ids of tenants, users, sessions, decisions and memories."""
    for field, name in names.items():
        if not (
            isinstance(name, str) and 0 < len(name) <= MAX_NAME and "\0" not in name and _is_unicode(name)
        ):
            raise InputError(
                f"{field}: got {reprlib.repr(name)}. Give a string of 1 to {MAX_NAME} characters."
            )


def check_text(field: str, text: object, limit: int) -> None:
    if not isinstance(text, str) or not text or text.isspace():
        raise InputError(f"{field}: got {reprlib.repr(text)}. Give a string that holds some text.")
    if len(text) > limit:
        raise InputError(
            f"{field}: got {len(text):,} characters. Keep to {limit:,}, or raise limits.message_characters."
        )
    if not _is_unicode(text):
        raise InputError(f"{field}: holds half of a surrogate pair. Give whole characters.")


def check_moves(field: str, names: str | Iterable[str]) -> list[str]:
    """The actions or types, as a list. A plugin may name any, so only a near miss is known to be a mistake."""
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if name not in MOVES.values():
            if not isinstance(name, str):
                raise InputError(f"{field}: got {reprlib.repr(name)}. Give names of actions or policy types.")
            for close in difflib.get_close_matches(name.casefold(), MOVES, n=1, cutoff=0.8):
                raise InputError(f"{field}: {name!r} is no action or type. Did you mean {MOVES[close]!r}?")
    return listed


def check_affect(affect: Mapping[str, float]) -> None:
    try:
        Homeostasis(**affect).check()
    except (TypeError, ValueError):
        raise InputError(
            f"affect: got {affect!r}. Give valence, arousal or dominance from −1 to 1, or load from 0 to 1."
        ) from None


def parse(model: type[M], data: Any, *field: str) -> M:
    """`data` as a model, or an `InputError` that names each bad field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(describe(error, field)) from None


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
