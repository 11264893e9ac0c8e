"""The plugin: the selector on the engine's store and hooks."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from os import PathLike
from typing import Any, NamedTuple, get_args

from conation.arguments import check_names, check_text, parse
from conation.errors import ConfigError, ConflictError, InputError, NotFoundError, suggest
from conation.plugin import Collection, Guidance, Plugin, Policy, PolicyType, Selection, Turn, hookimpl
from conation.runner import Runner, twins
from conation.store.records import Versions
from conation_plugins import next_task as lazy

SUMMARY_DECISIONS = 500
_IN_CRISIS = "The learner is flagged for suicidal ideation, so the crisis protocol applies."


class _Percept(NamedTuple):
    setup: lazy.setup.Setup
    book: lazy.ledger.Ledger
    learner: lazy.records.Learner


class _SettingsModel:
    """Stands in for the model, which an agent that leaves the plugin off never needs."""

    def __get__(self, *_: object) -> type[lazy.settings.NextTaskSettings]:
        return lazy.settings.NextTaskSettings


class NextTaskPlugin(Plugin):
    """Get it with `engine.plugin(NextTaskPlugin)`. A learner is a `user`. Each call has an async twin."""

    name = "next_task"
    settings_model = _SettingsModel()
    on_by_default = False
    required = True  # a turn must not go on without knowing whether its user is in crisis
    settings: lazy.settings.NextTaskSettings

    def start(self) -> None:
        try:
            self._configured = lazy.setup.Setup.from_settings(self.settings)
        except InputError as error:
            raise ConfigError(f"plugins.next_task: {error}") from None
        if (goal := self.settings.goal) is not None and goal not in self.host.goals:
            raise ConfigError(
                f"plugins.next_task.goal: there is no goal {goal!r}. {suggest(goal, self.host.goals)}"
            )

    @property
    def runner(self) -> Runner:
        return self.host.runner

    async def _next_task(
        self,
        *,
        user: str,
        goal: Mapping[str, float] | Sequence[str] | str | None = None,
        rmssd_ms: float | None = None,
        rr: Sequence[float] | None = None,
        load: float | None = None,
        distress: float | None = None,
        flags: Sequence[str] = (),
        minutes: float | None = None,
        key: str | None = None,
        tenant: str = "default",
    ) -> lazy.records.TaskDecision:
        """Choose the learner's next task, or say why there is none.

        `goal` and `flags` are kept for later calls. A repeat with the same `key` returns the first decision.
        """
        id = secrets.token_hex(12) if key is None else key
        check_names(user=user, tenant=tenant, key=id)
        signals = parse(
            lazy.records.Signals,
            {
                "rmssd_ms": rmssd_ms,
                "rr": rr,
                "load": load,
                "distress": distress,
                "flags": flags,
                "minutes": minutes,
            },
        )
        setup, profile = (
            self._setup(tenant),
            None if goal is None else parse(lazy.records.Profile, {"goal": goal}),
        )
        with lazy.ledger.locked(self.host.store, tenant, user) as book:
            learner, now = self._learner(book), self.host.clock()
            if key is not None and (made := book.decision(key)):
                if not {*signals.flags, *learner.flags} <= set(made.conditions.flags):
                    raise ConflictError(f"key: {key!r} was decided before a flag was raised. Use a new key.")
                return made
            before = learner.flags
            if profile:
                setup.selector.revise(learner, profile)
            decision = setup.selector.choose(learner, signals, setup.rules, now, id)
            self._note_flags(book, before, learner, None)
            book.save(learner)
            book.give(learner, decision)
        return decision

    async def _respond(
        self,
        outcome: lazy.records.Outcome,
        *,
        user: str,
        decision: str | None = None,
        tenant: str = "default",
    ) -> lazy.records.Progress:
        """Learn from what came of a task: by default, of the learner's last. A repeat changes nothing."""
        check_names(user=user, tenant=tenant, **({} if decision is None else {"decision": decision}))
        _check_choice("outcome", outcome, get_args(lazy.records.Outcome))
        setup = self._setup(tenant)
        with lazy.ledger.locked(self.host.store, tenant, user) as book:
            learner = self._learner(book)
            if (made := book.decision(decision or learner.last_decision or "")) is None:
                which = f"no decision {decision!r}" if decision else "been given no task"
                raise NotFoundError(f"Learner {user!r} has {which}. Ask for the next task first.")
            if made.outcome is None:
                setup.selector.observe(learner, made, outcome, setup.rules, self.host.clock())
                book.save(learner)
                book.log(made)
            elif made.outcome != outcome:
                raise ConflictError(
                    f"outcome: {made.id!r} is already {made.outcome!r}. Ask for the next task."
                )
        return setup.selector.progress(learner)

    async def _update_learner(
        self, /, *, user: str, by: str | None = None, tenant: str = "default", **profile: Any
    ) -> lazy.records.Progress:
        """Set any fields of `Profile`: goal, levels, age, flags, clear_flags and so on. `by` is logged."""
        check_names(user=user, tenant=tenant, **({} if by is None else {"by": by}))
        stated, selector = parse(lazy.records.Profile, profile, "profile"), self._setup(tenant).selector
        with lazy.ledger.locked(self.host.store, tenant, user) as book:
            before = (learner := self._learner(book)).flags
            selector.revise(learner, stated)
            self._note_flags(book, before, learner, by)
            if changed := stated.model_dump(
                mode="json", exclude_defaults=True, exclude={"flags", "clear_flags"}
            ):
                book.note(self._event("profile", user, by, changed))
            book.save(learner)
        return selector.progress(learner)

    async def _mark(
        self,
        pattern: str,
        mark: lazy.records.Mark,
        *,
        user: str,
        note: str | None = None,
        tenant: str = "default",
    ) -> lazy.records.Progress:
        """Take the learner's mark on one of `Progress.patterns`, by its id."""
        check_names(user=user, tenant=tenant, pattern=pattern)
        _check_choice("mark", mark, get_args(lazy.records.Mark))
        if note:
            check_text("note", note, self.host.config.limits.message_characters)
        selector = self._setup(tenant).selector
        with lazy.ledger.locked(self.host.store, tenant, user) as book:
            learner = self._learner(book)
            marked = selector.mark(learner, pattern, mark)
            book.note(self._event("mark", user, None, {"pattern": marked.text, "mark": mark, "note": note}))
            book.save(learner)
        return selector.progress(learner)

    async def _progress(self, *, user: str, tenant: str = "default") -> lazy.records.Progress:
        """Where a learner stands. One who has not been seen stands at the prior."""
        check_names(user=user, tenant=tenant)
        learner = self._learner(lazy.ledger.Ledger(tenant, user, self.host.store.get))
        return self._setup(tenant).selector.progress(learner)

    async def _learners(self, *, tenant: str = "default") -> list[str]:
        """Everyone who has a profile or has been given a task."""
        check_names(tenant=tenant)
        return lazy.ledger.roster(self.host.store, tenant)

    async def _audit(self, *, user: str | None = None, tenant: str = "default") -> lazy.records.Audit:
        """Check every recorded decision of one learner, or of all, and list changes to flags and rules."""
        check_names(tenant=tenant, **({} if user is None else {"user": user}))
        store = self.host.store
        if user is not None and store.get(Collection(lazy.ledger.ROSTER, tenant), user) is None:
            raise NotFoundError(
                f"user: tenant {tenant!r} has no learner {user!r}. Check the name and tenant."
            )
        users = lazy.ledger.roster(store, tenant) if user is None else [user]
        return lazy.audit.audit(store, tenant, users, self._setup(tenant).rules)

    async def _summary(self, *, user: str, tenant: str = "default") -> lazy.records.Summary:
        """One learner's progress, decisions and audit. `report.render` makes a page of it."""
        progress, audit = (
            await self._progress(user=user, tenant=tenant),
            await self._audit(user=user, tenant=tenant),
        )
        decisions = lazy.audit.decisions_of(self.host.store, tenant, user)
        return lazy.records.Summary(
            progress=progress,
            levels=list(self.settings.levels),
            outcomes=Counter(made.outcome or "open" for made in decisions if made.task),
            decisions=decisions[-SUMMARY_DECISIONS:],
            audit=audit,
        )

    async def _rules(self, *, tenant: str = "default") -> lazy.settings.SafetyRules:
        """The safety rules in force."""
        check_names(tenant=tenant)
        return self._setup(tenant).rules

    async def _set_rules(
        self, /, *, by: str, tenant: str = "default", **changes: Any
    ) -> lazy.settings.SafetyRules:
        """Change safety rules for a tenant, on the record. None puts a rule back to the config's value."""
        check_names(by=by, tenant=tenant)
        parse(lazy.settings.SafetyRules, changes, "rules")
        collection = Collection(lazy.ledger.SETUP, tenant)
        with self.host.store.transaction() as transaction:
            transaction.lock(collection)
            kept = lazy.ledger.unpack(record) if (record := transaction.get(collection, "rules")) else {}
            stated = {name: value for name, value in (kept | changes).items() if value is not None}
            before, after = (
                lazy.setup.rules_with(self.settings, kept),
                lazy.setup.rules_with(self.settings, stated),
            )
            lazy.setup.check_cap(after, self.settings)
            transaction.put(collection, lazy.ledger.pack("rules", after.model_dump(include=set(stated))))
            if moved := {
                name: {"from": old, "to": new} for name, old in before if (new := getattr(after, name)) != old
            }:
                event = self._event("rules", None, by, moved)
                transaction.put(Collection(lazy.ledger.NOTES, tenant), lazy.ledger.event_record(event))
        return after

    async def _fit(
        self, log: str | PathLike[str] | None = None, *, tenant: str = "default"
    ) -> list[lazy.records.FittedTask]:
        """Fit the tasks to a `learner,item,correct` file or to the recorded answers, and keep the fit."""
        check_names(tenant=tenant)
        library, store = self._configured.selector.library, self.host.store
        answers = (
            lazy.calibration.recorded_answers(store, tenant, library)
            if log is None
            else lazy.calibration.read_answers(log, library)
        )
        stored, tasks = lazy.calibration.calibrate(library, answers)
        event = self._event("fit", None, None, {"answers": len(answers), "tasks": len(tasks)})
        with store.transaction() as transaction:
            transaction.put(Collection(lazy.ledger.SETUP, tenant), lazy.ledger.pack("fit", stored))
            transaction.put(Collection(lazy.ledger.NOTES, tenant), lazy.ledger.event_record(event))
        return tasks

    next_task, anext_task = twins(_next_task)
    respond, arespond = twins(_respond)
    update_learner, aupdate_learner = twins(_update_learner)
    mark, amark = twins(_mark)
    progress, aprogress = twins(_progress)
    learners, alearners = twins(_learners)
    audit, aaudit = twins(_audit)
    summary, asummary = twins(_summary)
    rules, arules = twins(_rules)
    set_rules, aset_rules = twins(_set_rules)
    fit, afit = twins(_fit)

    @hookimpl
    def perceive(self, turn: Turn) -> _Percept | None:
        seen = turn.observation
        known = turn.collection(lazy.ledger.LEARNER) in turn.versions
        if seen.idle or not (known or self.settings.goal):
            return None
        book = lazy.ledger.Ledger(seen.tenant, seen.user, self.host.store.get if known else lambda *_: None)
        return _Percept(self._setup(seen.tenant, turn.versions), book, self._learner(book))

    @hookimpl
    def guard(self, turn: Turn, policy: Policy) -> str | None:
        return _IN_CRISIS if self._in_crisis(turn) else None

    @hookimpl(tryfirst=True)
    def select(self, turn: Turn) -> Selection | None:
        if not self._in_crisis(turn):
            return None
        protocol = turn.percepts[self.name].setup.rules.crisis_protocol
        handoff = Policy(type=PolicyType.PRAGMATIC_EXPLOITATION, action="handoff", text=protocol)
        return Selection(policy=handoff, reason=_IN_CRISIS)

    @hookimpl
    def guide(self, turn: Turn, policy: Policy) -> Guidance | None:
        """Answer the configured goal with a task. Its decision has the id of the turn's."""
        wanted = policy.action == "answer" and policy.goal is not None and policy.goal == self.settings.goal
        if not (wanted or self._in_crisis(turn)):
            return None
        setup, book, learner = turn.percepts[self.name]
        decision = setup.selector.choose(
            learner, lazy.records.Signals(), setup.rules, turn.observation.now, turn.observation.id
        )
        if not self.host.config.shadow:
            book.give(learner, decision)
            for collection, records in book.writes.items():
                turn.put(collection, *records)
        lead = "Set the user this task, and no other" if decision.task else "Set no task. Tell the user this"
        return Guidance(instructions=[f"{lead}: {decision.message}"], reply=decision.message)

    def _in_crisis(self, turn: Turn) -> bool:
        percept = turn.percepts.get(self.name)
        return percept is not None and lazy.settings.SUICIDAL_IDEATION in percept.learner.flags

    def _setup(self, tenant: str, versions: Versions | None = None) -> lazy.setup.Setup:
        changed = self.host.store.view(Collection(lazy.ledger.SETUP, tenant), self._configured.fold, versions)
        return changed or self._configured

    def _learner(self, book: lazy.ledger.Ledger) -> lazy.records.Learner:
        selector = self._configured.selector
        return selector.on_this_scale(book.learner(selector.newcomer))

    def _event(
        self, kind: Any, user: str | None, by: str | None, details: dict[str, Any]
    ) -> lazy.records.Event:
        at = datetime.fromtimestamp(self.host.clock(), UTC)
        return lazy.records.Event(at=at, kind=kind, learner=user, by=by, details=details)

    def _note_flags(
        self, book: lazy.ledger.Ledger, before: list[str], learner: lazy.records.Learner, by: str | None
    ) -> None:
        old, new = set(before), set(learner.flags)
        if old != new:
            book.note(
                self._event(
                    "flags", learner.id, by, {"raised": sorted(new - old), "cleared": sorted(old - new)}
                )
            )


def _check_choice(field: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{field}: got {value!r:.100}. Give one of: {', '.join(choices)}.")
