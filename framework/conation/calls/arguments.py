"""Checks on what callers pass to the engine."""

from __future__ import annotations

import difflib
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from conation.beliefs import Homeostasis
from conation.config import Config
from conation.config.base import describe
from conation.decision import PolicyType, Report, ToolUse
from conation.errors import ConfigError, InputError

MAX_NAME = 256
MAX_RECALL = 1000
MOVES = {name.casefold(): str(name) for name in (*PolicyType, "answer", "handoff", "ask")}
ALWAYS_OFFERED = ("answer", "handoff", PolicyType.PRAGMATIC_EXPLOITATION)
M = TypeVar("M", bound=BaseModel)


def as_config(config: Config | Mapping[str, Any] | None) -> Config:
    if not isinstance(config, Config | Mapping | None):
        raise ConfigError(f"config: got {reprlib.repr(config)}. Give a mapping, or use Engine.from_file.")
    return config if isinstance(config, Config) else Config.from_mapping(dict(config or {}))


def with_actions(config: Config, actions: Mapping[str, float]) -> Config:
    """The config with the usual costs of the plugins' actions, and with the moves that it names checked."""
    try:
        check_ruled_out("disabled", config.disabled, actions)
        for name in check_moves("precision.habit", config.precision.habit, actions):
            if name in (*MOVES.values(), *actions) and name not in PolicyType.__members__:
                raise InputError(f"precision.habit: {name!r} is an action. Name its policy type.")
    except InputError as error:
        raise ConfigError(str(error)) from None
    return config.model_copy(update={"costs": config.costs.for_actions(actions)})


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


def check_recall_count(k: object) -> None:
    if not (isinstance(k, int) and 1 <= k <= MAX_RECALL):
        raise InputError(f"k: got {k!r}. Give a whole number from 1 to {MAX_RECALL}.")


def as_names(names: str | Iterable[str]) -> list[str]:
    """One name alone is not a collection of letters."""
    return [names] if isinstance(names, str) else list(names)


def check_moves(field: str, names: str | Iterable[str], actions: Collection[str] = ()) -> list[str]:
    """The actions or types, as a list. A plugin may name any, so only a near miss is known to be a mistake."""
    listed = as_names(names)
    for name in listed:
        moves = MOVES | {action.casefold(): action for action in actions}
        if name not in moves.values():
            if not isinstance(name, str):
                raise InputError(f"{field}: got {reprlib.repr(name)}. Give names of actions or policy types.")
            for close in difflib.get_close_matches(name.casefold(), moves, n=1, cutoff=0.8):
                raise InputError(f"{field}: {name!r} is no action or type. Did you mean {moves[close]!r}?")
    return listed


def check_ruled_out(
    field: str, names: str | Iterable[str] | None, actions: Collection[str] = ()
) -> list[str]:
    """As `check_moves`, for moves that are not to be offered."""
    listed = check_moves(field, names or (), actions)
    for name in listed:
        if name in ALWAYS_OFFERED:
            raise InputError(
                f"{field}: {name!r} is always offered, so that a turn can end. Remove it. "
                "A guardrail can forbid the answers to some goals."
            )
    return listed


def as_callback(field: str, value: Callable[..., object] | None) -> Callable[..., object] | None:
    if value is not None and not callable(value):
        raise InputError(f"{field}: got {reprlib.repr(value)}. Give a function, such as a list's `append`.")
    return value


def as_moment(field: str, value: object) -> datetime:
    """A naive time is read as UTC."""
    if not isinstance(value, datetime):
        raise InputError(f"{field}: got {value!r}. Give a datetime.")
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def as_reply(field: str, reply: object, limit: int) -> str:
    """The reply has been sent by now, so one that cannot be stored whole is cut or mended, not refused."""
    if not isinstance(reply, str):
        raise InputError(f"{field}: got {reprlib.repr(reply)}. Give the reply's text.")
    return reply[:limit].encode(errors="replace").decode()


def as_report(reply: str, tools: Iterable[ToolUse | str] | None, limit: int, **counts: object) -> Report:
    reply = as_reply("reply", reply, limit)
    listed = [tools] if isinstance(tools, str | ToolUse) else tools or ()
    used = [{"name": tool} if isinstance(tool, str) else tool for tool in listed]
    return parse(Report, {"reply": reply, "tools": used, **counts})


def check_affect(affect: Mapping[str, float]) -> None:
    try:
        Homeostasis(**affect).check()
    except (TypeError, ValueError):
        raise InputError(
            f"affect: got {affect!r}. Give valence, arousal or dominance from −1 to 1, or load from 0 to 1."
        ) from None


def as_list(model: type[M], items: Any, field: str) -> list[M]:
    if not isinstance(items, list | tuple):
        raise InputError(f"{field}: got {reprlib.repr(items)}. Give a list of {model.__name__}.")
    return [parse(model, item, field) for item in items]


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
