"""What a host and a supervisor call: the selector on the engine's store."""

from __future__ import annotations

import logging
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import islice
from numbers import Real
from os import PathLike
from typing import Any, get_args

from pydantic import StrictFloat

from conation.calls.arguments import check_names, check_text, parse
from conation.calls.runner import Runner, resolve, twins
from conation.errors import ConflictError, InputError, NotFoundError
from conation.plugin import Collection, Plugin
from conation.store.records import Versions
from conation_plugins.next_task import ledger, outcomes, portal
from conation_plugins.next_task.audit import Audit, check_decisions
from conation_plugins.next_task.calibration import FittedTask, calibrate, read_answers, recorded_answers
from conation_plugins.next_task.decisions import Standing, TaskDecision
from conation_plugins.next_task.flags import Alert, raise_flags, salvage
from conation_plugins.next_task.inputs import Attempt, Mark, Outcome, Profile, Signals
from conation_plugins.next_task.learner import Learner
from conation_plugins.next_task.ledger import Event
from conation_plugins.next_task.portal import Today
from conation_plugins.next_task.progress import Progress
from conation_plugins.next_task.roster import Roster, draw_up
from conation_plugins.next_task.settings import Exercise, NextTaskSettings, SafetyRules, Weights
from conation_plugins.next_task.setup import Setup, check_cap, rules_with, stored_changes
from conation_plugins.next_task.summary import Summary, summarise

logger = logging.getLogger("conation")


class Calls(Plugin):
    """The calls of `NextTaskPlugin`."""

    settings: NextTaskSettings
    _configured: Setup
    _handlers: list[Callable[[Alert], object]]

    @property
    def runner(self) -> Runner:
        return self.host.runner

    def add_handler(self, handler: Callable[[Alert], object]) -> None:
        """Call a function, sync or async, whenever a flag is raised, once the flag is committed."""
        if not callable(handler):
            raise InputError(f"handler: got {handler!r:.100}. Give a function.")
        self._handlers.append(handler)

    async def _raise_flags(self, flags: object, *, user: str, tenant: str = "default") -> list[str]:
        """Raise whatever flags can be made out in a value of any shape, and return them."""
        if found := salvage(flags):
            async with self._changing(tenant, user) as (_, learner):
                raise_flags(learner, found, self._configured.selector.flags)
        return found

    async def _next_task(
        self,
        /,
        *,
        user: str,
        goal: Weights | Sequence[str] | str | None = None,
        key: str | None = None,
        tenant: str = "default",
        **signals: Any,
    ) -> TaskDecision:
        """Choose the learner's next task, or say why there is none.

        `goal` and `flags` are kept for later calls. A repeat with the same `key` returns the first decision,
        for as long as the safety rules allow it. Any fields of `Signals` may be given too.
        """
        setup, id = self._setup(tenant), secrets.token_hex(12) if key is None else key
        async with self._changing(tenant, user, signals.get("flags")) as (book, learner):
            check_names(key=id)
            sensed, now = parse(Signals, signals), self.host.clock()
            if key is not None and (made := book.decision(key)):
                if not setup.selector.still_holds(made, learner, sensed, setup.rules, now):
                    raise ConflictError(
                        f"key: the safety rules no longer allow what was decided for {key!r}. Use a new key."
                    )
                return made
            if goal is not None:
                setup.selector.revise(learner, parse(Profile, {"goal": goal}), now)
            decision = setup.selector.choose(learner, sensed, setup.rules, now, id)
            book.save(learner)
            book.give(learner, decision)
        return decision

    async def _sense(self, /, *, user: str, tenant: str = "default", **signals: Any) -> Standing:
        """Take in any fields of `Signals`, such as `rmssd_ms`, `distress` or `flags`, and give no task."""
        setup = self._setup(tenant)
        async with self._changing(tenant, user, signals.get("flags")) as (book, learner):
            heard, now = parse(Signals, signals), self.host.clock()
            setup.selector.sense(learner, heard, now)
            book.save(learner)
            last = book.decision(learner.last_decision or "")
        conditions = setup.selector.conditions(learner, setup.rules, now, heard.minutes)
        allowed = setup.selector.allows(last.task if last else None, conditions, setup.rules)
        return Standing(conditions=conditions, last_task_allowed=allowed)

    async def _respond(
        self,
        outcome: Outcome | StrictFloat,
        *,
        user: str,
        decision: str | None = None,
        emotion: float | None = None,
        amend: bool = False,
        tenant: str = "default",
    ) -> Progress:
        """Learn from what came of a task: by default, of the learner's last. A repeat changes nothing.

        `outcome` is a name or a grade from 0 to 1. With `amend`, it replaces the learner's latest outcome.
        """
        check_names(**({} if decision is None else {"decision": decision}))
        if isinstance(outcome, bool) or not (isinstance(outcome, Real) and 0 <= outcome <= 1):
            _check_choice("outcome", outcome, get_args(Outcome), ", or a grade from 0 to 1")
        attempt = parse(Attempt, {"outcome": outcome, "emotion": emotion})
        setup, now = self._setup(tenant), self.host.clock()
        async with self._changing(tenant, user) as (book, learner):
            latest = learner.last_answered if amend else learner.last_decision
            if (made := book.decision(decision or latest or "")) is None:
                which = (
                    f"no decision {decision!r}"
                    if decision
                    else "no outcome to amend"
                    if amend
                    else "been given no task"
                )
                raise NotFoundError(f"Learner {user!r} has {which}. Ask for the next task first.")
            if made.outcome is None:
                book.keep("before", outcomes.snapshot(learner))
            elif outcomes.repeats(made, attempt):
                return setup.selector.progress(learner, now)
            elif not amend:
                raise ConflictError(
                    f"outcome: {made.id!r} is already {made.outcome!r}. Ask for the next task, or amend it."
                )
            elif made.id != learner.last_answered:
                raise ConflictError(
                    f"amend: the learner has moved on since {made.id!r}. Only their latest outcome can be amended."
                )
            else:
                outcomes.restore(learner, book.kept("before"))
                setup.selector.opened(learner).outdated = learner.last_decision
                change = {"decision": made.id, "outcome": {"from": made.outcome, "to": attempt.kind}}
                book.note(self._event("amendment", user, None, change))
            outcomes.observe(setup.selector.library, self.settings, learner, made, attempt, setup.rules, now)
            book.save(learner)
            book.log(made)
        return setup.selector.progress(learner, now)

    async def _update_learner(
        self, /, *, user: str, by: str | None = None, tenant: str = "default", **profile: Any
    ) -> Progress:
        """Set any fields of `Profile`: goal, levels, clear_flags, veto and so on. `by` is logged."""
        selector = self._setup(tenant).selector
        async with self._changing(tenant, user, profile.get("flags"), by) as (book, learner):
            check_names(**({} if by is None else {"by": by}))
            selector.revise(learner, stated := parse(Profile, profile, "profile"), self.host.clock())
            if changed := stated.model_dump(
                mode="json", exclude_defaults=True, exclude={"flags", "clear_flags"}
            ):
                book.note(self._event("profile", user, by, changed))
            book.save(learner)
        return selector.progress(learner, self.host.clock())

    async def _mark(
        self, pattern: str, mark: Mark, *, user: str, note: str | None = None, tenant: str = "default"
    ) -> Progress:
        """Take the learner's mark on one of `Progress.patterns`, by its id."""
        check_names(pattern=pattern)
        _check_choice("mark", mark, get_args(Mark))
        if note:
            check_text("note", note, self.host.config.limits.message_characters)
        selector = self._setup(tenant).selector
        async with self._changing(tenant, user) as (book, learner):
            marked = selector.mark(learner, pattern, mark)
            book.note(self._event("mark", user, None, {"pattern": marked.text, "mark": mark, "note": note}))
            book.save(learner)
        return selector.progress(learner, self.host.clock())

    async def _progress(self, *, user: str, tenant: str = "default") -> Progress:
        """Where a learner stands. One who has not been seen stands at the prior."""
        return self._setup(tenant).selector.progress(self._stored(tenant, user), self.host.clock())

    async def _learners(self, *, tenant: str = "default") -> list[str]:
        """Everyone who has a profile or has been given a task."""
        check_names(tenant=tenant)
        return ledger.learners_of(self.host.store, tenant)

    async def _roster(self, *, everyone: bool = False, limit: int = 1000, tenant: str = "default") -> Roster:
        """The learners at risk, the gravest first, with the reasons. `everyone` lists the others after them."""
        users, setup, now = await self._learners(tenant=tenant), self._setup(tenant), self.host.clock()
        if not (isinstance(limit, int) and limit > 0):
            raise InputError(f"limit: got {limit!r:.100}. Give a whole number above zero.")
        return draw_up(setup, (self._stored(tenant, user) for user in users), now, everyone, limit)

    async def _today(self, *, user: str, tenant: str = "default") -> Today:
        """What a learner's own page shows. Their open task stays, for as long as it would still be given."""
        setup, now = self._setup(tenant), self.host.clock()
        async with self._changing(tenant, user) as (book, learner):
            return portal.today(setup, book, learner, now)

    async def _issue_token(self, *, user: str, days: float = 90, tenant: str = "default") -> str:
        """A token that opens this learner's page and nothing else. It replaces their last one."""
        if not (isinstance(days, Real) and 0 < days <= 3650):
            raise InputError(f"days: got {days!r:.100}. Give a number above 0, up to 3,650.")
        async with self._changing(tenant, user) as (book, learner):
            book.save(learner)
            return portal.issue_token(book, self.host.clock() + days * 86_400)

    async def _revoke_token(self, *, user: str, tenant: str = "default") -> None:
        """Close a learner's page."""
        check_names(user=user, tenant=tenant)
        with ledger.locked(self.host.store, tenant, user) as book:
            portal.revoke_token(book)

    async def _token_holder(self, token: str) -> portal.Holder | None:
        """Whose page a token opens. None if it is unknown, replaced, revoked or expired."""
        return portal.holder(self.host.store, token, self.host.clock())

    async def _audit(self, *, user: str | None = None, tenant: str = "default") -> Audit:
        """Check every recorded decision of one learner, or of all, and list changes to flags and rules."""
        if user is not None:
            return (await self._summary(user=user, tenant=tenant)).audit
        store, users = self.host.store, await self._learners(tenant=tenant)
        logs = ((name, ledger.decisions_of(store, tenant, name)) for name in users)
        return check_decisions(store, tenant, logs, self._setup(tenant).rules)

    async def _summary(self, *, user: str, tenant: str = "default") -> Summary:
        """One learner's progress, decisions and audit. `report.render` makes a page of it."""
        store, setup, learner = self.host.store, self._setup(tenant), self._stored(tenant, user)
        if store.get(Collection(ledger.ROSTER, tenant), user) is None:
            raise NotFoundError(
                f"user: tenant {tenant!r} has no learner {user!r}. Check the name and tenant."
            )
        decisions = ledger.decisions_of(store, tenant, user)
        audit = check_decisions(store, tenant, [(user, decisions)], setup.rules)
        return summarise(setup, learner, decisions, audit, self.host.clock())

    async def _library(self, *, containing: str = "", tenant: str = "default") -> list[Exercise]:
        """The first hundred tasks whose id or script holds some text."""
        tasks, wanted = self._configured.selector.library.tasks, containing.casefold()
        return list(islice((task for task in tasks if wanted in f"{task.id} {task.script}".casefold()), 100))

    async def _rules(self, *, tenant: str = "default") -> SafetyRules:
        """The safety rules in force."""
        return self._setup(tenant).rules

    async def _set_rules(self, /, *, by: str, tenant: str = "default", **changes: Any) -> SafetyRules:
        """Change safety rules for a tenant, on the record. None puts a rule back to the config's value."""
        check_names(by=by, tenant=tenant)
        parse(SafetyRules, changes, "rules")
        collection, settings = Collection(ledger.SETUP, tenant), self._configured.selector.settings
        with self.host.store.transaction() as transaction:
            transaction.lock(collection)
            record = transaction.get(collection, "rules")
            kept = stored_changes(settings, record) if record else {}
            stated = {name: value for name, value in (kept | changes).items() if value is not None}
            before, after = (rules_with(settings, each) for each in (kept, stated))
            check_cap(after, self.settings)
            transaction.put(collection, ledger.pack("rules", after.model_dump(include=set(stated))))
            if moved := {
                name: {"from": old, "to": new} for name, old in before if (new := getattr(after, name)) != old
            }:
                event = self._event("rules", None, by, moved)
                transaction.put(Collection(ledger.NOTES, tenant), ledger.event_record(event))
        return after

    async def _fit(
        self, log: str | PathLike[str] | None = None, *, tenant: str = "default"
    ) -> list[FittedTask]:
        """Fit the tasks to a `learner,item,correct` file or to the recorded answers, and keep the fit."""
        check_names(tenant=tenant)
        library, store = self._configured.selector.library, self.host.store
        answers = recorded_answers(store, tenant, library) if log is None else read_answers(log, library)
        stored, tasks = calibrate(library, answers)
        event = self._event("fit", None, None, {"answers": len(answers), "tasks": len(tasks)})
        with store.transaction() as transaction:
            transaction.put(Collection(ledger.SETUP, tenant), ledger.pack("fit", stored))
            transaction.put(Collection(ledger.NOTES, tenant), ledger.event_record(event))
        return tasks

    next_task, anext_task = twins(_next_task)
    raise_flags, araise_flags = twins(_raise_flags)
    sense, asense = twins(_sense)
    respond, arespond = twins(_respond)
    update_learner, aupdate_learner = twins(_update_learner)
    mark, amark = twins(_mark)
    progress, aprogress = twins(_progress)
    learners, alearners = twins(_learners)
    roster, aroster = twins(_roster)
    today, atoday = twins(_today)
    issue_token, aissue_token = twins(_issue_token)
    revoke_token, arevoke_token = twins(_revoke_token)
    token_holder, atoken_holder = twins(_token_holder)
    audit, aaudit = twins(_audit)
    summary, asummary = twins(_summary)
    library, alibrary = twins(_library)
    rules, arules = twins(_rules)
    set_rules, aset_rules = twins(_set_rules)
    fit, afit = twins(_fit)

    def _setup(self, tenant: str, versions: Versions | None = None) -> Setup:
        check_names(tenant=tenant)
        changed = self.host.store.view(Collection(ledger.SETUP, tenant), self._configured.fold, versions)
        return changed or self._configured

    def _stored(self, tenant: str, user: str) -> Learner:
        check_names(user=user, tenant=tenant)
        return self._learner(ledger.LearnerLedger(tenant, user, self.host.store.get))

    def _learner(self, book: ledger.LearnerLedger) -> Learner:
        selector = self._configured.selector
        return selector.opened(book.learner(lambda name: selector.newcomer(name, self.host.clock())))

    def _event(self, kind: Any, user: str | None, by: str | None, details: dict[str, Any]) -> Event:
        at = datetime.fromtimestamp(self.host.clock(), UTC)
        return Event(at=at, kind=kind, learner=user, by=by, details=details)

    @asynccontextmanager
    async def _changing(
        self, tenant: str, user: str, flags: object = (), by: str | None = None
    ) -> AsyncIterator[tuple[ledger.LearnerLedger, Learner]]:
        """A learner under lock, with changes to their flags on the record. `flags` outlive a refused call."""
        check_names(user=user, tenant=tenant)
        try:
            with ledger.locked(self.host.store, tenant, user) as book:
                before = set((learner := self._learner(book)).flags)
                yield book, learner
                if (after := set(learner.flags)) != before:
                    moved = {"raised": sorted(after - before), "cleared": sorted(before - after)}
                    book.note(self._event("flags", user, by, moved))
                    untold = {*learner.untold, *(moved["raised"] if self._handlers else ())}
                    learner.untold = sorted(untold & after)
                    book.save(learner)
        except (InputError, ConflictError) as error:
            if not (raised := await self._raise_flags(flags, user=user, tenant=tenant)):
                raise
            raise type(error)(f"{error} Flags raised all the same: {', '.join(raised[:20])}.") from None
        if learner.untold and self._handlers:
            await self._tell(tenant, learner)

    async def _tell(self, tenant: str, learner: Learner) -> None:
        """If a handler fails, the flags stay untold, and the learner's next call tries again."""
        stopped, failed = self._setup(tenant).stops(learner), False
        alert = Alert(learner=learner.id, tenant=tenant, flags=learner.untold, tasks_stopped=stopped)
        for handler in self._handlers:
            try:
                await resolve(handler(alert))
            except Exception:
                logger.exception("The flag handler %r failed.", getattr(handler, "__name__", "handler"))
                failed = True
        if not failed:
            with ledger.locked(self.host.store, tenant, learner.id) as book:
                if (now := self._learner(book)).untold:
                    now.untold = [flag for flag in now.untold if flag not in learner.untold]
                    book.save(now)
                else:  # the learner may have been forgotten meanwhile
                    book.writes.clear()


def _check_choice(field: str, value: object, choices: tuple[str, ...], more: str = "") -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{field}: got {value!r:.100}. Give one of: {', '.join(choices)}{more}.")
