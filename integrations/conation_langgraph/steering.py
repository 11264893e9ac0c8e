"""One turn under LangGraph, from message to report. The relay and the middleware share it."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.errors import GraphBubbleUp

from conation import ConationError, Decision, Engine, Result, ToolUse
from conation.calls.arguments import as_names, check_ruled_out
from conation.calls.pipeline import derived_id
from conation.errors import InputError, OwnershipError
from conation.replies import stock_reply
from conation_langgraph.guarding import Guard, marks, tools_used
from conation_langgraph.idle import Ticker
from conation_langgraph.prompts import build_prompt
from conation_langgraph.runs import Caller, Run
from conation_langgraph.transcript import is_from_user, last_reply, latest_turn, questions_in_a_row, text_of

logger = logging.getLogger("conation")
IDLE_SECONDS = 60.0
TURN_OPTIONS = ("affect", "context", "without")


class TurnRecord(TypedDict):
    """What a checkpoint holds of the latest turn: plain JSON of ids and numbers."""

    version: Literal[1]
    tenant: str
    user: str
    session: str
    message: str | None
    digest: str
    """Of the message's content, which tells an edit from a resend."""
    before: dict[str, Any]
    """The conversation's state before this turn, for an edit to start from."""
    state: dict[str, Any]
    decisions: list[str]
    phase: Literal["deciding", "performing", "replying", "done", "asked"]
    """`asked` is done, with the reply to an interrupt on its way."""
    tools: dict[str, dict[str, Any]]


@dataclass(slots=True)
class Progress:
    """A turn, as far as it has got."""

    record: TurnRecord
    decisions: list[Decision] = field(default_factory=list)
    fallback: str | None = None
    """What to say, when there is no decision."""
    superseded: Sequence[BaseMessage] = ()
    """The reply to a message that has since been edited."""

    @property
    def decision(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    def update(self) -> dict[str, Any]:
        return {"conation": self.record, "conation_decisions": self.decisions}

    def removals(self) -> list[Any]:
        # As dicts, since a RemoveMessage would reach the token stream.
        return [{"role": "remove", "content": "", "id": message.id} for message in self.superseded]


class Steering:
    """Makes the engine's calls for a graph, each of them safe to repeat."""

    def __init__(
        self,
        engine: Engine,
        without: Sequence[str] = (),
        idle_seconds: float | None = IDLE_SECONDS,
        approvals: Collection[str] = (),
    ) -> None:
        if not isinstance(engine, Engine):
            raise InputError(
                f"engine: got {engine!r}. Give an Engine, such as Engine.from_file('agent.yaml')."
            )
        if idle_seconds is not None and not idle_seconds > 0:
            raise InputError(f"idle_seconds: got {idle_seconds!r}. Give a number above 0, or None.")
        self.engine, self._approvals = engine, as_names(approvals)
        self._without = check_ruled_out("without", without)
        self.guard = Guard(engine)
        self._ticker = Ticker(engine, idle_seconds) if idle_seconds and not engine.config.shadow else None

    async def load(self, run: Run) -> Progress | None:
        """The turn in the graph's state. After a resume, its decisions come from the database."""
        record: TurnRecord | None = run.read("conation")
        if not record:
            return None
        turn = Progress(record.copy(), list(run.read("conation_decisions") or ()))
        if [decision.id for decision in turn.decisions] != record["decisions"]:
            lookup = run.pick(self.engine.lookup, self.engine.alookup)
            try:
                turn.decisions = [await lookup(id, tenant=record["tenant"]) for id in record["decisions"]]
            except ConationError as error:
                self._fail(turn, error)
        return turn

    async def begin(
        self, messages: Sequence[BaseMessage], run: Run, shown: Sequence[BaseMessage] = ()
    ) -> Progress:
        """Decide on the user's last message, or pick up the turn that it has already started.

        If `shown` holds a rewritten copy of the message, such as a redacted one, the engine gets that.
        """
        message, after = latest_turn(messages)
        earlier: TurnRecord | None = run.read("conation")
        digest = derived_id(ascii(message and (message.content, message.additional_kwargs.get("option"))))
        same = earlier is not None and _started(earlier, message)
        unchanged = earlier is not None and same and (message is None or digest == earlier["digest"])
        caller = self._caller(messages, run, earlier, unchanged)
        known = await self.load(run) if earlier and (same or earlier["phase"] == "replying") else None
        if known and not same:  # the graph came round to a new message without ending
            await self.finish(known, messages[: len(messages) - len(after) - 1], run)
        elif known and unchanged:
            failed = known.record["phase"] == "done" and not known.record["decisions"]
            if not failed:
                known.record["tools"] = known.record["tools"] | tools_used(after, self._approvals)
                return known
        before = {} if not earlier else earlier["before" if same else "state"]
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
        turn = Progress(record, superseded=after if same and not self.engine.config.shadow else ())
        if message is None or not (text_of(message).strip() or "option" in message.additional_kwargs):
            turn.fallback = self.engine.config.replies.empty
        else:
            message = next((copy for copy in reversed(shown) if copy.id == message.id), message)
            await self._take(turn, self._decide(message, messages, record, run), run)
        return turn

    async def perform(self, turn: Progress, run: Run, result: Result | None = None) -> None:
        """Carry out the turn's inward decision."""
        perform = run.pick(self.engine.perform, self.engine.aperform)
        await self._take(turn, perform(turn.decisions[-1], result=result), run)

    def stock_message(self, turn: Progress) -> AIMessage:
        """The reply that needs no model."""
        config, decision = self.engine.config, turn.decision
        if decision is None:
            return AIMessage(turn.fallback or config.replies.error)
        return AIMessage(stock_reply(config, decision), response_metadata={"conation": describe(decision)})

    async def review(self, turn: Progress, message: AIMessage, run: Run) -> AIMessage:
        """The message, or its refusal. The owner's words for a handoff or a failure, such as a crisis line, stand."""
        is_protected = turn.decision is None or turn.decision.policy.action == "handoff"
        if is_protected and text_of(message) == self.stock_message(turn).content:
            return message
        return await self.guard.reply(message, run, turn.record["tenant"])

    async def finish(self, turn: Progress, messages: Sequence[BaseMessage], run: Run) -> None:
        """Report what came of the turn. The reply never depends on it."""
        turn.record["phase"] = "done"
        if (decision := turn.decision) is None:
            return
        _, after = latest_turn(messages)
        reply = last_reply(after)
        tools = turn.record["tools"] | tools_used(after, self._approvals)
        try:
            with run.backstage():
                await run.pick(self.engine.report, self.engine.areport)(
                    decision,
                    reply=text_of(reply) if reply else "",
                    tools=[ToolUse(**tool) for tool in tools.values()],
                    refusals=sum(marks(message).get("refused", False) for message in after),
                    context_tokens=count_tokens_approximately(build_prompt(self.engine, decision, messages)),
                )
        except Exception as error:
            _log("The turn could not be reported", error)
        if self._ticker:
            self._ticker.note_turn()

    def _caller(
        self, messages: Sequence[BaseMessage], run: Run, earlier: TurnRecord | None, resumed: bool
    ) -> Caller:
        first = next((message.id for message in messages if is_from_user(message)), None)
        if not earlier:
            return run.caller(first)
        owner = Caller(earlier["tenant"], earlier["user"], earlier["session"])
        if run.thread is None:
            return owner
        # A new message must name its user again. One that a resume brought need not.
        caller = run.caller(first, owner if resumed or earlier["phase"] == "asked" else None)
        if (caller.tenant, caller.user) != (owner.tenant, owner.user) and caller.session == owner.session:
            raise OwnershipError(
                f"thread_id: {caller.session!r} belongs to another user or tenant. "
                "Pass the same ones on every turn, or open a new thread."
            )
        return caller

    async def _decide(
        self, message: BaseMessage, messages: Sequence[BaseMessage], record: TurnRecord, run: Run
    ) -> Decision:
        engine, extra = self.engine, run.setting("conation") or {}
        if not (isinstance(extra, Mapping) and all(name in TURN_OPTIONS for name in extra)):
            got = list(extra) if isinstance(extra, Mapping) else type(extra).__name__
            raise InputError(f"conation: got {got}. Give a mapping with any of: {', '.join(TURN_OPTIONS)}.")
        who: dict[str, Any] = {name: record[name] for name in ("tenant", "user", "session")}
        without = [*self._without, *as_names(extra.get("without") or ())]
        # With no thread and no ids, the transcript is the only trace of the questions already asked.
        if run.thread is None and questions_in_a_row(messages) >= engine.config.limits.questions:
            without += [] if await run.pick(engine.history, engine.ahistory)(**who, last=1) else ["ask"]
        task = run.runtime.execution_info and run.runtime.execution_info.task_id
        state = record["before"] if run.checkpointed else None
        options = {**who, "key": derived_id(message.id or task), "state": state, "without": without}
        if "option" in message.additional_kwargs:
            try:
                choose = run.pick(engine.choose, engine.achoose)
                return await choose(message.additional_kwargs["option"], **options)
            except InputError:  # the button of an older question counts as its words
                pass
        decide = run.pick(engine.decide, engine.adecide)
        text = text_of(message).encode(errors="replace").decode()  # a client may have cut an emoji in half
        return await decide(text, **options, affect=extra.get("affect"), context=extra.get("context"))

    async def _take(self, turn: Progress, deciding: Awaitable[Decision], run: Run) -> None:
        try:
            with run.backstage():
                decision = await deciding
        except (OwnershipError, GraphBubbleUp):
            raise
        except Exception as error:
            self._fail(turn, error)
            return
        turn.decisions.append(decision)
        turn.record["decisions"] = [*turn.record["decisions"], decision.id]
        turn.record["state"] = decision.state.model_dump(mode="json")
        turn.record["phase"] = "deciding"
        run.runtime.stream_writer({"conation": decision})

    def _fail(self, turn: Progress, error: Exception) -> None:
        """Leave the conversation as it was before the message, which may then be sent again."""
        _log("No decision could be made", error)
        turn.decisions, turn.fallback = [], self.engine.config.replies.error
        if turn.record["phase"] != "done":
            turn.record["decisions"], turn.record["state"] = [], turn.record["before"]


def describe(decision: Decision) -> dict[str, Any]:
    """What a reply carries under `response_metadata["conation"]`."""
    policy = decision.policy
    choices = decision.state.question.choices if decision.state.question else []
    return {"decision": decision.id, "action": policy.action, "goal": policy.goal, "options": list(choices)}


def _started(record: TurnRecord, message: BaseMessage | None) -> bool:
    """Whether this message started the turn. One without an id, or summarised away, can only continue it."""
    if message is None or message.id is None:
        return record["phase"] not in ("done", "asked") and (message is None or record["message"] is None)
    return message.id == record["message"]


def _log(what: str, error: Exception) -> None:
    logger.error("%s: %s", what, error, exc_info=None if isinstance(error, ConationError) else error)
