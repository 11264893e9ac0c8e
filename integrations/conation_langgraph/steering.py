"""One turn under LangGraph, from message to report. The relay and the middleware share it."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.errors import GraphBubbleUp

from conation import ConationError, Decision, Engine, Result, ToolUse
from conation.calls.arguments import as_names, check_ruled_out
from conation.calls.pipeline import derived_id
from conation.errors import InputError, OwnershipError
from conation.replies import stock_reply
from conation.state import ConversationState
from conation_langgraph.guarding import ReplyGuard
from conation_langgraph.idle import Ticker
from conation_langgraph.internals import LangGraphChangedError
from conation_langgraph.owners import admitted
from conation_langgraph.progress import (
    TurnProgress,
    TurnRecord,
    announce,
    describe,
    marked,
    refusals_in,
    tools_used,
)
from conation_langgraph.prompts import context_tokens
from conation_langgraph.routes import INWARD_TYPES
from conation_langgraph.runs import NodeRun, within
from conation_langgraph.streams import backstage
from conation_langgraph.transcript import (
    is_from_user,
    last_reply,
    latest_turn,
    text_of,
    unanswered,
)

Each = Callable[[Decision], None]
logger = logging.getLogger("conation")
IDLE_SECONDS = 60.0
REREAD_TURNS = 8
TURN_OPTIONS = ("affect", "context", "without")


class Steering:
    """Makes the engine's calls for a graph, each of them safe to repeat."""

    def __init__(
        self,
        engine: Engine,
        without: Sequence[str] = (),
        idle_seconds: float | None = IDLE_SECONDS,
        approvals: Collection[str] = (),
        settles: bool = True,
        has_model: bool = True,
    ) -> None:
        """`settles` has the engine do a turn's inward work as it decides. That is quicker than a call for each step."""
        if not isinstance(engine, Engine):
            raise InputError(
                f"engine: got {engine!r}. Give an Engine, such as Engine.from_file('agent.yaml')."
            )
        if idle_seconds is not None and not idle_seconds > 0:
            raise InputError(f"idle_seconds: got {idle_seconds!r}. Give a number above 0, or None.")
        self.engine, self._approvals = engine, as_names(approvals)
        self.defers = has_model and engine.config.defer is not False
        self._settles = settles and not engine.config.shadow
        self._without = check_ruled_out("without", without, engine.actions)
        self.guard = ReplyGuard(engine)
        self._ticker = Ticker(engine, idle_seconds) if idle_seconds and not engine.config.shadow else None

    async def load(self, run: NodeRun, turn: TurnProgress | None = None) -> TurnProgress | None:
        """A turn with its decisions: by default, the one in the graph's state."""
        turn = turn or TurnProgress.read(run)
        if turn and turn.lacks_decisions:
            await self.restore(turn)
        return turn

    async def restore(self, turn: TurnProgress) -> None:
        """Fetch the decisions of a turn that was resumed."""
        lookup, record = within(self.engine.lookup), turn.record
        try:
            turn.decisions = [await lookup(id, tenant=record["tenant"]) for id in record["decisions"]]
        except ConationError as error:
            self._fail(turn, error)

    async def begin(
        self, messages: Sequence[BaseMessage], run: NodeRun, shown: Sequence[BaseMessage] = ()
    ) -> TurnProgress:
        """Decide on the user's last message, or pick up the turn that it has already started.

        If `shown` holds a rewritten copy of the message, such as a redacted one, the engine gets that.
        """
        message, after = latest_turn(messages)
        earlier: TurnRecord | None = run.read("conation")
        digest = derived_id(ascii(message and (message.content, message.additional_kwargs.get("option"))))
        same = earlier is not None and _started(earlier, message)
        unchanged = earlier is not None and same and (message is None or digest == earlier["digest"])
        if earlier:
            caller = admitted(earlier, run, unchanged or earlier["phase"] == "asked")
        else:
            caller = run.caller(next((message.id for message in messages if is_from_user(message)), None))
        waiting, before_them = unanswered(messages)
        restarts = same
        if earlier and not same:
            ids = [message.id for message in waiting]
            if earlier["message"] is not None and earlier["message"] in ids:
                # A turn that broke off before its reply starts over, with the messages that have come since.
                restarts = earlier["phase"] not in ("done", "asked")
                waiting = waiting if restarts else waiting[ids.index(earlier["message"]) + 1 :]
            elif earlier["phase"] in ("replying", "stopped") and (known := await self.load(run)):
                await self.finish(known, before_them, run)  # the graph came round without ending
        elif (
            unchanged and (known := await self.load(run)) and (known.record["decisions"] or not known.is_done)
        ):
            known.record["tools"] = known.record["tools"] | tools_used(after, self._approvals)
            return known
        before = {} if not earlier else earlier["before" if restarts else "state"]
        record = TurnRecord(
            version=1,
            tenant=caller.tenant,
            user=caller.user,
            session=caller.session,
            message=message.id if message else None,
            digest=digest,
            before=before,
            state=before,
            decisions=[],
            phase="deciding",
            tools={},
        )
        turn = TurnProgress(record, superseded=after if same and not self.engine.config.shadow else ())
        copies = {copy.id: copy for copy in shown if copy.id}
        if copies:
            waiting, before_them = (
                [copies.get(m.id or "", m) for m in part] for part in (waiting, before_them)
            )
        if any(text_of(m).strip() for m in waiting) or (message and "option" in message.additional_kwargs):
            await self._take(turn, partial(self._decide, waiting, before_them, record, run), run)
        else:
            turn.fallback = self.engine.config.replies.empty
        return turn

    async def perform(self, turn: TurnProgress, run: NodeRun, result: Result | None = None) -> None:
        """Carry out the turn's inward decision."""

        async def step(each: Each) -> None:
            each(await within(self.engine.perform)(turn.decisions[-1], result=result))

        await self._take(turn, step, run)

    async def stock_reply(self, turn: TurnProgress, run: NodeRun) -> AIMessage:
        """The reply that needs no model, once the guardrails have seen it."""
        config, decision = self.engine.config, turn.decision
        if decision is None:
            return AIMessage(turn.fallback or config.replies.error)
        reply = await self.guard.checked(AIMessage(stock_reply(config, decision)), turn, run)
        return marked(reply, **describe(decision))

    async def finish(self, turn: TurnProgress, messages: Sequence[BaseMessage], run: NodeRun) -> None:
        """Report what came of the turn. The reply never depends on it."""
        turn.record["phase"] = "done"
        if (decision := turn.decision) is None:
            return
        _, after = latest_turn(messages)
        reply = last_reply(after)
        tools = turn.record["tools"] | tools_used(after, self._approvals)
        try:
            with backstage(run.config):
                await within(self.engine.report)(
                    decision,
                    reply=str(reply.text) if reply else "",
                    tools=[ToolUse(**tool) for tool in tools.values()],
                    refusals=refusals_in(after),
                    context_tokens=context_tokens(decision, messages),
                    messages=messages if self.engine.tools.reading else (),
                )
        except Exception as error:
            _log("The turn could not be reported", error)
        if self._ticker:
            self._ticker.note_turn()

    async def _decide(
        self,
        waiting: Sequence[BaseMessage],
        earlier: Sequence[BaseMessage],
        record: TurnRecord,
        run: NodeRun,
        each: Each,
    ) -> Decision:
        engine, message, extra = self.engine, waiting[-1], run.setting("conation") or {}
        if not (isinstance(extra, Mapping) and all(name in TURN_OPTIONS for name in extra)):
            got = list(extra) if isinstance(extra, Mapping) else type(extra).__name__
            raise InputError(f"conation: got {got}. Give a mapping with any of: {', '.join(TURN_OPTIONS)}.")
        who: dict[str, Any] = {name: record[name] for name in ("tenant", "user", "session")}
        without = [*self._without, *as_names(extra.get("without") or ())]
        task = run.runtime.execution_info and run.runtime.execution_info.task_id
        state: Any = record["before"] if run.checkpointed else None
        if run.thread is None and earlier and not await within(engine.history)(**who, last=1):
            state = await self._catch_up(earlier, who, without)
        options = {**who, "key": derived_id(message.id or task), "state": state, "without": without}
        options |= {"settle": self._settles, "each": each, "defer": self.defers}
        if "option" in message.additional_kwargs:
            try:
                return await within(engine.choose)(message.additional_kwargs["option"], **options)
            except InputError:  # the button of an older question counts as its words
                pass
        text = _read_together(waiting, engine.config.limits.message_characters)
        options |= {"affect": extra.get("affect"), "context": extra.get("context")}
        return await within(engine.decide)(text, last_reply=_said_last(earlier), **options)

    async def _catch_up(
        self, messages: Sequence[BaseMessage], who: dict[str, Any], without: list[str]
    ) -> ConversationState:
        """The state after a transcript that comes with no thread and no known ids, and so is the only trace."""
        turns = []
        for _ in range(REREAD_TURNS):
            waiting, messages = unanswered(messages)
            if text := _read_together(waiting, self.engine.config.limits.message_characters):
                turns.append((text, _said_last(messages)))
        state, decide = ConversationState(), within(self.engine.decide)
        options = {**who, "without": [*without, *INWARD_TYPES], "commit": False, "defer": self.defers}
        for text, reply in reversed(turns):
            with suppress(InputError):  # such as a message that was too long then, too
                state = (await decide(text, state=state, last_reply=reply, **options)).state
        return state.model_copy(update={"decision": None})  # none of those was stored

    async def _take(
        self, turn: TurnProgress, deciding: Callable[[Each], Awaitable[object]], run: NodeRun
    ) -> None:
        """Add to the turn the decisions that a call makes."""
        made: list[Decision] = []
        try:
            with backstage(run.config):
                await deciding(made.append)
        except (OwnershipError, GraphBubbleUp, LangGraphChangedError):
            raise
        except Exception as error:
            self._fail(turn, error)
            return
        turn.decisions += made
        turn.record["decisions"] = [*turn.record["decisions"], *(decision.id for decision in made)]
        turn.record["state"] = made[-1].state.model_dump(mode="json")
        turn.record["phase"] = "deciding"
        for decision in made:
            announce(decision, run)

    def _fail(self, turn: TurnProgress, error: Exception) -> None:
        """Leave the conversation as it was before the message, which may then be sent again."""
        _log("No decision could be made", error)
        turn.decisions, turn.fallback = [], self.engine.config.replies.error
        if not turn.is_done:
            turn.record["decisions"], turn.record["state"] = [], turn.record["before"]


def _read_together(messages: Sequence[BaseMessage], limit: int) -> str:
    """The messages as one, a line each and without repeats. The earliest are left out if it would be too long."""
    *earlier, text = dict.fromkeys([text for m in messages if (text := text_of(m)).strip()] or [""])
    for line in reversed(earlier):
        if len(line) + len(text) >= limit:
            break
        text = f"{line}\n{text}"
    return text.encode(errors="replace").decode()  # a client may have cut an emoji in half


def _said_last(messages: Sequence[BaseMessage]) -> str | None:
    reply = last_reply(messages)
    return None if reply is None else text_of(reply)


def _started(record: TurnRecord, message: BaseMessage | None) -> bool:
    """Whether this message started the turn. One without an id, or summarised away, can only continue it."""
    if message is None or message.id is None:
        return record["phase"] not in ("done", "asked") and (message is None or record["message"] is None)
    return message.id == record["message"]


def _log(what: str, error: Exception) -> None:
    logger.error("%s: %s", what, error, exc_info=None if isinstance(error, ConationError) else error)
