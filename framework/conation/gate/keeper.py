"""The one function that says whether a call may run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from conation.decision import Decision, Report, ToolCall
from conation.gate.calls import HandOff, PastCall, Verdict, digest
from conation.gate.permission import Permission
from conation.gate.record import CallRecord, LoggedCall, Records
from conation.masking import mask_secrets
from conation.plugin import Host
from conation.plugin.dispatch import Dispatcher
from conation.reading.consent import Answer

RUN = Verdict(outcome="run")
HELD = "This call has not run yet. The user is being asked to confirm it."
DECLINED = "This call was declined, and has not run. Do not make it again."
HANDED_OFF = "This call has not run: the conversation is being passed to a person."
UNFINISHED = "This call was started earlier, and its outcome is unknown. It has not been made again."
DONE_BEFORE = "This call ran earlier, and has not been made again, as the user did not ask for that. It gave: "
MAX_RESULT = 100_000


class Case(NamedTuple):
    """A call, with all that was found out about it before the record was locked."""

    call: ToolCall
    refusal: str | None
    answer: tuple[Answer, str] | None
    is_asked_again: bool


class Gate:
    """Checks calls against the rules, the user's consent and the record of the conversation's earlier calls."""

    def __init__(self, host: Host, hooks: Dispatcher) -> None:
        self._host, self._hooks, self._tools = host, hooks, host.tools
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
            span.returning({"outcome": verdict.outcome})
            return verdict

    def settle(self, decision: Decision, call: ToolCall, **ending: object) -> None:
        """Say how a call that was let through has ended, in the fields of a `LoggedCall`. None takes it back."""
        if self._host.config.shadow or not self._is_recorded(call.name):
            return
        if isinstance(result := ending.get("result"), str):
            is_kept = self._tools.acts(call.name) is not False
            ending["result"] = mask_secrets(result[:MAX_RESULT].encode(errors="replace").decode()) if is_kept else None
        with self.records.changing(decision) as record:
            begun = (digest(call), "run", None)
            for place, entry in reversed(list(enumerate(record.calls))):
                if (entry.digest, entry.outcome, entry.success) == begun:
                    record.calls[place : place + 1] = [entry.model_copy(update=ending)] if ending else []
                    break
            if ending.get("success") and call.name in self._tools.required.difference(record.succeeded):
                record.succeeded.append(call.name)

    def reported(self, decision: Decision, report: Report) -> None:
        """Drop the results that the host has shown it has. Those of a turn that broke off stay."""
        used = Counter(tool.name for tool in report.tools if self._is_recorded(tool.name))
        if used and not self._host.config.shadow:
            with self.records.changing(decision) as record:
                own = [entry for entry in record.calls if entry.decision == decision.id and entry.result]
                unreported = Counter(entry.name for entry in own) - used
                for entry in own:
                    entry.result = entry.result if entry.name in unreported else None
                worked = {tool.name for tool in report.tools if tool.success} & self._tools.required
                record.succeeded = sorted(worked.union(record.succeeded))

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
        return Case(call, refusal, answer, has_run and (is_agreed or permission.asks_again(call.name)))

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
