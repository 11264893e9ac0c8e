"""What the user's latest message allows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from conation.calls.pipeline import derived_id
from conation.decision import Decision, LoggedDecision, ToolCall
from conation.gate.calls import PastCall, digest
from conation.gate.questions import held_by
from conation.gate.record import Records
from conation.gate.showing import Showing, call_codes, codes, has_other_amount, is_passed_over
from conation.gate.tools import name_words
from conation.plugin import Host
from conation.reading.consent import MAX_CHARACTERS, Answer, spaced, stems
from conation.reading.questions import Phrasing
from conation.reading.words import sentences

SHORTEST_ID = 4
"""Such as a card's last digits."""


class Permission:
    """One turn's message, read against the reply before it. Nothing is fetched until a call needs it."""

    def __init__(self, host: Host, decision: Decision, last_reply: str | None) -> None:
        self._host, self._decision, self._last_reply = host, decision, last_reply

    @cached_property
    def opening(self) -> Decision:
        """The decision on the turn's message."""
        decision = self._decision
        while decision.trigger == "result" and (logged := self._logged(decision.parent)):
            decision = logged.decision
        return decision

    def given(self, call: ToolCall, earlier: Sequence[PastCall], *, anew: bool) -> tuple[Answer, str] | None:
        """The user's yes or no to this call, with a digest of what it covers. `anew` is for one that has run."""
        if self._is_late:
            return None
        host, opening, reply = self._host, self.opening, self._reply
        text, verbs = opening.message or "", self._showing.verbs(call.name)
        if self.held:
            covers = digest(call) if digest(call) in self.held else None
        elif opening.state.dialogue.chat == "stop" and not opening.state.defer:
            return "no", call.name  # such as a no to the early question
        elif self._picked(call.name):
            said = (opening.request or "", text)
            is_other = any(is_passed_over(call, one) or has_other_amount(call, one) for one in said)
            return None if is_other else ("yes", call.name)
        elif anew and not (host.consent.wording.again.search(spaced(reply)) or self._was_requested(call)):
            return None
        else:
            shown = self._showing.shown(call, reply, host.consent.answering(text), earlier)
            covers = None if shown is None else derived_id(call.name, shown)
        if covers is None:
            return None
        if opening.trigger == "choice":
            return ("yes" if opening.choice == "yes" else "no", covers) if self.held else None
        answer, text = host.consent.read(text, reply, verbs), host.consent.answering(text)
        if answer == "yes":
            # A yes may name some of the calls and leave out the rest, or bring a number of its own.
            is_for_all = host.consent.wording.every.search(spaced(text))
            known = " ".join([reply, str(call.arguments), *(past.result for past in earlier)]).casefold()
            brought = codes(text) - codes(reply) - call_codes(call)
            if any(len(code) < SHORTEST_ID or code not in known for code in brought):
                return None
            is_left_out = self._showing.is_left_out(call, reply, text, is_ours=bool(self.held))
            if (is_left_out or is_passed_over(call, text)) and not is_for_all:
                return None
        return (answer, covers) if answer else None

    def asks_again(self, call: ToolCall) -> bool:
        """Whether the message asks for what a call does, and does not merely speak of it."""
        opening, consent, verbs = self.opening, self._host.consent, self._showing.verbs(call.name)
        goal = self._host.goals.get(opening.policy.goal or "")
        is_opened = goal and call.name in goal.tools and opening.reading and opening.reading.opens > 0.5
        wording, phrasing = consent.wording, self._host.language.load("questions.yaml", Phrasing)
        own = wording.filler | stems([*name_words(call.name), *spaced(str(call.arguments)).split()])
        for sentence in sentences((opening.message or "")[:MAX_CHARACTERS]):
            for clause in [] if phrasing.seeks_information(sentence) else consent.clauses(sentence):
                if wording.refusal.search(clause) or wording.rules_out.search(clause):
                    continue
                if is_opened or verbs & stems(wording.thanks_for.sub("", clause).split()):
                    return True
                # "Another question" asks for no call. Where the user will be asked anyway, a doubt does no harm.
                is_bare = stems(wording.again.sub("", clause).split()) <= own
                if wording.again.search(clause) and (is_bare or call.name in self._host.tools.confirmed):
                    return True
        return False

    @cached_property
    def held(self) -> dict[str, str]:
        """The tool of each call that Conation's last question showed, by its digest."""
        return held_by(self._before.decision.state.question) if self._before else {}

    def _was_requested(self, call: ToolCall) -> bool:
        """Whether the message before this one asked anew for a call, which then waited for this yes."""
        if (logged := self._before) is None:
            return False
        who, before = logged.decision, Permission(self._host, logged.decision, None)
        calls = Records(self._host.store).read(who.tenant, who.user, who.session).calls
        has_led_to_it = any(one.turn == before.opening.id and one.digest == digest(call) for one in calls)
        return not has_led_to_it and before.asks_again(call)

    def _picked(self, tool: str) -> bool:
        """Whether the message confirmed the tool's goal at the early question."""
        state, reading = self.opening.state, self.opening.reading
        picked = (
            state.dialogue.task.picked if state.dialogue.task and reading and reading.picks > 0.5 else None
        )
        goal = self._host.goals.get(picked or "")
        return bool(goal and goal.confirm and tool in goal.tools and not state.defer)

    @cached_property
    def _showing(self) -> Showing:
        return Showing(self._host.tools, self._host.consent.wording)

    @cached_property
    def _before(self) -> LoggedDecision | None:
        return self._logged(self.opening.parent)

    @property
    def _reply(self) -> str:
        before = self._before
        if before and self.held:
            return before.decision.policy.text or ""
        return self._last_reply or (before.report.reply if before and before.report else "")

    @property
    def _is_late(self) -> bool:
        if self._before is None:  # the first turn, or one whose question has been pruned
            return self.opening.parent is not None
        silence = (self.opening.at - self._before.decision.at).total_seconds()
        return silence > 60 * self._host.config.limits.idle_minutes

    def _logged(self, id: str | None) -> LoggedDecision | None:
        who = self._decision
        found = list(self._host.store.conversations.history(who.tenant, id=id, last=1)) if id else []
        return found[0] if found and found[0].decision.user == who.user else None
