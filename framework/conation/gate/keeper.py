"""The one function that says whether a call may run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from conation.calls.pipeline import Pipeline, derived_id
from conation.decision import Decision, Report, ToolCall
from conation.gate.calls import Gated, HandOff, PastCall, Verdict, digest
from conation.gate.permission import Permission
from conation.gate.questions import ask_about
from conation.gate.record import CallRecord, LoggedCall, Records
from conation.masking import mask_secrets
from conation.plugin import Host, Observation
from conation.plugin.dispatch import Dispatcher
from conation.reading.consent import Answer

RUN = Verdict(outcome="run")
HELD = "This call has not run yet. The user is being asked to confirm it."
DECLINED = "This call was declined, and has not run. Do not make it again."
HANDED_OFF = "This call has not run: the conversation is being passed to a person."
UNFINISHED = (
    "The same call has been started already, and its result is not known here. It has not been made again."
)
DONE_BEFORE = (
    "This call ran earlier, and has not been made again, as the user did not ask for that. It gave: "
)
MAX_RESULT = 100_000


class Case(NamedTuple):
    """A call, with all that was found out about it before the record was locked."""

    call: ToolCall
    refusal: str | None
    answer: tuple[Answer, str] | None
    is_asked_again: bool


class Gate:
    """Checks calls against the rules, the user's consent and the record of the conversation's earlier calls."""

    def __init__(self, host: Host, hooks: Dispatcher, pipeline: Pipeline) -> None:
        self._host, self._hooks, self._tools, self._pipeline = host, hooks, host.tools, pipeline
        reviews = any(one.plugin.reviews_calls for one in hooks.implementations["review"])
        self.may_stop = (
            bool(reviews or host.tools.confirmed or host.tools.required) and not host.config.shadow
        )
        """Whether a call could be held or refused."""
        self.records = Records(host.store)

    async def review(self, output: str | ToolCall, tenant: str, **about: object) -> str | None:
        """The first refusal of any `review` hook."""
        named = {"output": output, "tenant": tenant, "user": None, "session": None, "earlier": ()} | about
        for implementation in self._hooks.implementations["review"]:
            try:
                if refusal := await self._hooks.call(implementation, named):
                    return refusal if isinstance(refusal, str) else str(refusal)
            except Exception as error:
                self._hooks.note(implementation.plugin, "review", error)
                return f"the review of {implementation.plugin.name} failed"
        return None

    async def check(
        self,
        decision: Decision,
        call: ToolCall,
        earlier: Sequence[PastCall] = (),
        last_reply: str | None = None,
        attempt: str | None = None,
    ) -> Verdict:
        """What is to become of a call. One that may run is recorded as begun, so that it is let through once."""
        if self._host.config.shadow:
            return RUN
        with self._host.telemetry.gate(decision, call.name) as span:
            who = {"user": decision.user, "session": decision.session, "earlier": earlier}
            refusal = await self.review(call, decision.tenant, **who)
            verdict = RUN
            if refusal or self._is_recorded(call.name) or self._tools[call.name].requires:
                permission = Permission(self._host, decision, last_reply)
                case, turn = self._case(decision, call, refusal, earlier, permission), permission.opening.id
                with self.records.changing(decision) as record:
                    verdict = self._judge(case, decision, turn, record, earlier)
                    entry = LoggedCall(
                        decision=decision.id,
                        turn=turn,
                        name=call.name,
                        digest=digest(call),
                        outcome=verdict.outcome,
                        reason=verdict.reason and mask_secrets(verdict.reason),
                        consent=case.answer[1] if case.answer and verdict is RUN else None,
                        attempt=attempt,
                    )
                    if verdict is not RUN or self._is_recorded(call.name):
                        record.calls.append(entry)
            span.returning(verdict.outcome)
            return verdict

    async def check_reply(
        self,
        decision: Decision,
        calls: Sequence[ToolCall],
        earlier: Sequence[PastCall],
        last_reply: str | None,
    ) -> Gated:
        """Check the calls of one reply, for a host that makes them itself."""
        self._pipeline.check_is_current(decision)
        verdicts = [await self.check(decision, call, earlier, last_reply) for call in calls]
        held = [call for call, verdict in zip(calls, verdicts, strict=True) if verdict.outcome == "held"]
        hands_off = any(verdict.outcome == "handoff" for verdict in verdicts)
        ending = await self.conclude(decision, held, hands_off=hands_off) if held or hands_off else None
        return Gated(verdicts=verdicts, decision=ending)

    def agreed(self, decision: Decision, calls: Sequence[ToolCall], last_reply: str | None) -> list[ToolCall]:
        """Those of some held calls to which the turn's message says yes. They have yet to be checked."""
        permission = Permission(self._host, decision, last_reply)
        return [call for call in calls if (permission.given(call, (), anew=False) or "?")[0] == "yes"]

    async def conclude(self, decision: Decision, held: Sequence[ToolCall], *, hands_off: bool) -> Decision:
        """The decision that ends a turn whose calls were held or handed off. A repeat gets the same one."""
        host, id = self._host, derived_id("gate", decision.id, hands_off or sorted(set(map(digest, held))))
        if not hands_off:
            return await self._pipeline.follow(ask_about(host, decision, held, id))
        seen = Observation("hold", decision.tenant, decision.user, decision.session, host.clock(), id)
        return await self._pipeline.hand_over(seen, hold=host.config.hold_after_handoff)

    def settle(
        self,
        decision: Decision,
        call: ToolCall,
        ending: Mapping[str, object],
        *,
        is_one_of_many: bool = False,
    ) -> None:
        """Say how a call that was let through has ended, in fields of a `LoggedCall`. With none, it never began.

        A look-up's result is kept only if its turn could be cut short while other calls still run.
        """
        is_recorded, key = self._is_recorded(call.name), digest(call)
        if self._host.config.shadow or not (
            is_recorded or (is_one_of_many and ending) or "outcome" in ending
        ):
            return
        result = ending.get("result")
        if isinstance(result, str) and (is_one_of_many or self._tools.acts(call.name) is not False):
            result = self._pipeline.hearing.mask(
                decision, result[:MAX_RESULT].encode(errors="replace").decode()
            )
        else:
            result = None
        turn = Permission(self._host, decision, None).opening.id
        with self.records.changing(decision) as record:
            begun = LoggedCall(decision=decision.id, turn=turn, name=call.name, digest=key, outcome="run")
            for entry in record.calls:
                if (entry.turn, entry.digest, entry.outcome, entry.success) == (turn, key, "run", None):
                    record.calls.remove(begun := entry)
                    break
            if ending:
                record.calls.append(begun.model_copy(update={**ending, "result": result}))
            if ending.get("success") and call.name in self._tools.required.difference(record.succeeded):
                record.succeeded.append(call.name)

    def reported(self, decision: Decision, report: Report) -> None:
        """Drop the results that the host has shown it has. Those of a turn that broke off stay."""
        used, own = Counter(tool.name for tool in report.tools), (decision.id, decision.parent)
        if self._host.config.shadow or not (used.total() > 1 or any(map(self._is_recorded, used))):
            return
        with self.records.changing(decision) as record:
            ran = [entry for entry in record.calls if entry.decision in own and entry.outcome == "run"]
            unreported = Counter(entry.name for entry in ran if entry.result) - used
            for entry in ran:
                entry.result = entry.result if entry.name in unreported else None
            worked = {tool.name for tool in report.tools if tool.success} - {entry.name for entry in ran}
            record.succeeded = sorted({*record.succeeded, *(worked & self._tools.required)})

    def kept_result(self, decision: Decision, name: str, arguments: dict[str, Any]) -> str | None:
        """Of a call that finished in a turn that broke off."""
        calls = self.records.read(decision.tenant, decision.user, decision.session).calls
        key = digest(ToolCall(name=name, arguments=arguments))
        return next((entry.result for entry in reversed(calls) if entry.digest == key and entry.result), None)

    def _is_recorded(self, tool: str) -> bool:
        """A look-up that no other tool requires costs no write."""
        return self._tools.acts(tool) is not False or tool in self._tools.required

    def _case(
        self,
        decision: Decision,
        call: ToolCall,
        refusal: str | None,
        earlier: Sequence[PastCall],
        permission: Permission,
    ) -> Case:
        if not self._tools.acts(call.name):
            return Case(call, refusal, None, False)
        key, turn = digest(call), permission.opening.id
        calls = self.records.read(decision.tenant, decision.user, decision.session).calls
        has_run = any(one.digest == key and _stands(one) and one.turn != turn for one in calls)
        answer = None
        if has_run or call.name in self._tools.confirmed:
            answer = permission.given(call, earlier, anew=has_run)
        is_agreed = answer is not None and answer[0] == "yes"
        return Case(call, refusal, answer, has_run and (is_agreed or permission.asks_again(call)))

    def _judge(
        self, case: Case, decision: Decision, turn: str, record: CallRecord, earlier: Sequence[PastCall]
    ) -> Verdict:
        name, key, tools = case.call.name, digest(case.call), self._tools
        now = [entry for entry in record.calls if entry.turn == turn]
        if first := self._first(case, turn, record.calls):
            known = (past.result for past in reversed(earlier) if past.success and digest(past) == key)
            result = UNFINISHED if first.success is None else first.result or next(known, "Done.")
            is_old = first.turn != turn and first.success
            return Verdict(outcome="repeated", result=DONE_BEFORE + result if is_old else result)
        if isinstance(case.refusal, HandOff):
            return Verdict(outcome="handoff", result=HANDED_OFF, reason=str(case.refusal))
        if case.refusal:
            return _refused(f"This call is forbidden: {case.refusal}", case.refusal)
        if tools.acts(name) is not False and self._is_handed_off(decision, name, now):
            return _refused(HANDED_OFF, "The conversation has been handed off.")
        worked = {*record.succeeded, *(past.name for past in earlier if past.success)}
        if lacking := [required for required in tools[name].requires if required not in worked]:
            reason = f"{' and '.join(lacking)} must succeed first."
            return _refused(f"This call has not run: {reason}", reason)
        answer, covers = case.answer or (None, None)
        if answer == "no" or any(entry.digest == key and entry.outcome == "declined" for entry in now):
            return Verdict(outcome="declined", result=DECLINED)
        if name in tools.confirmed and (answer is None or any(entry.consent == covers for entry in now)):
            return Verdict(outcome="held", result=HELD)
        return RUN

    def _first(self, case: Case, turn: str, calls: Sequence[LoggedCall]) -> LoggedCall | None:
        """The earlier call that this one would only repeat."""
        key, acts = digest(case.call), self._tools.acts(case.call.name)
        for entry in reversed([] if acts is False else list(filter(_stands, calls))):
            is_old = entry.turn != turn
            if entry.digest == key:
                return None if is_old and (acts is None or case.is_asked_again) else entry
            # What may be a look-up is stale after any action. And after on and off, on is no repeat.
            if acts is None and self._tools.acts(entry.name):
                return None
            if is_old and entry.name == case.call.name and self._tools.is_setting(entry.name):
                return None
            is_opposed = is_old and self._tools.are_opposed(entry.name, case.call.name)
            if is_opposed and entry.digest == digest(case.call.model_copy(update={"name": entry.name})):
                return None
        return None

    def _is_handed_off(self, decision: Decision, tool: str, now: Sequence[LoggedCall]) -> bool:
        if self._tools[tool].hands_off:
            return False
        if any(one.outcome == "handoff" or (_stands(one) and self._tools[one.name].hands_off) for one in now):
            return True
        # The host's own hand-over may call a tool, such as one that opens a ticket.
        is_service = tool in self._tools.goals and decision.policy.about != "emergency"
        return decision.policy.action == "handoff" and (is_service or tool in self._tools.confirmed)


def _stands(entry: LoggedCall) -> bool:
    """Whether a call has run, or may have."""
    return entry.outcome == "run" and entry.success is not False


def _refused(result: str, reason: str) -> Verdict:
    return Verdict(outcome="refused", result=result, reason=reason)
