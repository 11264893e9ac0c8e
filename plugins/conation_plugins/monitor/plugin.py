"""The monitor's calls."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from conation.calls.arguments import check_names, check_text, parse
from conation.calls.runner import Runner, twins
from conation.embedding import Vectors
from conation.errors import InputError, NotFoundError, suggest
from conation.plugin import Guidance, Memory, Plugin, Turn, hookimpl
from conation_plugins.monitor import intake, reports
from conation_plugins.monitor.advice import (
    Advice,
    Experiment,
    Reflection,
    Sample,
    Status,
    StreamSummary,
    Timeline,
)
from conation_plugins.monitor.dispatch import HandlerCalls
from conation_plugins.monitor.hypotheses import SurpriseFunction
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import ASK_PERSON, Hypothesis, MonitorSettings
from conation_plugins.monitor.state import Module, MonitorModel
from conation_plugins.monitor.storage import Streams
from conation_plugins.monitor.stream import Stream

logger = logging.getLogger("conation.monitor")

T = TypeVar("T")
Handler = Callable[[Advice], object]
MAX_READINGS = 10_000


class MonitorPlugin(Plugin):
    """Watches streams of observations and recommends actions. Whatever a call has returned is committed."""

    name = "monitor"
    settings_model = MonitorSettings
    settings: MonitorSettings

    def __init__(self) -> None:
        self._hypotheses: dict[str, Hypothesis] = {}
        self._functions: dict[str, SurpriseFunction] = {}
        self._modules: dict[str, Module] = {}

    def start(self) -> None:
        cache_bytes = self.host.config.limits.cache_megabytes << 18
        self._streams = Streams(self.host.store, self.host.telemetry.meter, cache_bytes)
        self._calls = HandlerCalls(self.host, self._streams, lambda: self.model)

    @property
    def runner(self) -> Runner:
        return self.host.runner

    @cached_property
    def model(self) -> MonitorModel:
        """The hypotheses and actions, built once every plugin has had its chance to add some."""
        added, embed = list(self._hypotheses.values()), self.host.embedder.documents
        return MonitorModel(
            self.settings, self.host.config, embed, added, self._functions, self._modules, self.host.language
        )

    def add_hypothesis(
        self, hypothesis: Hypothesis | Mapping[str, Any], surprise: SurpriseFunction | None = None
    ) -> None:
        """Declare a hypothesis in code. `surprise` scores it in place of `expects` and `examples`."""
        declared = parse(Hypothesis, hypothesis, "hypothesis")
        if any(
            known.name == declared.name for known in (*self.settings.hypotheses, *self._hypotheses.values())
        ):
            raise InputError(f"hypothesis.name: {declared.name!r} is taken. Give it a name of its own.")
        if surprise is not None:
            self._functions[declared.name] = _function("surprise", surprise)
        self._hypotheses[declared.name] = declared
        vars(self).pop("model", None)

    def add_module(self, name: str, module: Module) -> None:
        """Have a quick function with no side effects vote on the action for every observation."""
        check_names(name=name)
        if name in ("inference", "memory"):
            raise InputError(f"name: {name!r} is one of the monitor's own modules. Give another.")
        self._modules[name] = _function("module", module)
        vars(self).pop("model", None)

    def add_handler(self, handler: Handler, action: str | None = None) -> None:
        """Call a function, sync or async, with advice that is news, once it is committed, and until it succeeds."""
        names = [*self.model.actions.names, ASK_PERSON] if action is not None else []
        if action is not None and action not in names:
            raise InputError(f"action: {action!r} is not an action of the monitor. {suggest(action, names)}")
        self._calls.add(_function("handler", handler), action)

    async def _observe(
        self,
        values: Mapping[str, float | None] | None = None,
        *,
        text: str | None = None,
        at: datetime | str | float | None = None,
        id: str | None = None,
        stream: str = "default",
        tenant: str = "default",
    ) -> Advice:
        """Take in one observation: numbers by signal, text, or both."""
        given = {"values": {} if values is None else values, "text": text, "at": at, "id": id}
        reading = parse(Sample, given, "observation")
        return (await self._observe_many([reading], stream=stream, tenant=tenant))[0]

    async def _observe_many(
        self,
        readings: Iterable[Sample | Mapping[str, Any]],
        *,
        stream: str = "default",
        tenant: str = "default",
        explain: bool = True,
    ) -> list[Advice]:
        """Take in observations together: all or none. Without `explain`, only news has a rationale."""
        if isinstance(readings, Mapping | str) or not isinstance(readings, Iterable):
            raise InputError(
                f"readings: got {readings!r:.60}. Give a list such as [{{'values': {{'flow': 3}}}}]."
            )
        given = list(islice(readings, MAX_READINGS + 1))
        if len(given) > MAX_READINGS:
            raise InputError(f"readings: got more than {MAX_READINGS:,}. Send them in several calls.")
        checked = [parse(Sample, reading, "readings", str(place)) for place, reading in enumerate(given)]
        texts = list(
            dict.fromkeys(reading.text for reading in checked if reading.text and reading.text.strip())
        )
        for text in texts:
            check_text("text", text, self.host.config.limits.message_characters)
        vectors, now = dict(zip(texts, self.embed(texts), strict=True)) if texts else {}, self.host.clock()
        return await self._change(
            tenant, stream, lambda own: intake.observe(own, checked, vectors, now, explain), new=True
        )

    async def _observe_batch(
        self, batch: Batch, *, stream: str = "default", tenant: str = "default"
    ) -> list[Advice]:
        """Take in rows that are already in arrays, as a file's are. Only news has a rationale."""

        def observe(own: Stream) -> list[Advice]:
            own.arrive(self.host.clock())
            return own.observe(batch, explain=False)

        return await self._change(tenant, stream, observe, new=True)

    async def _outcome(
        self,
        episode: int,
        *,
        success: bool,
        action: str | None = None,
        stream: str = "default",
        tenant: str = "default",
    ) -> Reflection:
        """Say whether advice was right and, if known, which action was. This replaces an earlier outcome."""
        if success not in (True, False):
            raise InputError(f"success: got {success!r}. Give true or false.")
        return await self._change(tenant, stream, lambda own: own.outcome(episode, bool(success), action))

    async def _reflect(self, *, stream: str = "default", tenant: str = "default") -> Reflection:
        """Revote the latest episodes, audit the hypotheses, recalibrate the weights and replay the past."""
        return await self._change(tenant, stream, lambda own: own.reflect("request"))

    async def _rollback(
        self, episode: int, *, stream: str = "default", tenant: str = "default"
    ) -> Reflection:
        """Go back to the beliefs held before an episode."""
        return await self._change(tenant, stream, lambda own: own.rollback(episode))

    async def _relearn(self, *, stream: str = "default", tenant: str = "default") -> None:
        """Take the next `baseline_rows` as the new normal, as after a repair or a new sensor."""
        await self._change(tenant, stream, lambda own: own.relearn())

    async def _status(self, *, stream: str = "default", tenant: str = "default") -> Status:
        """Where a stream stands."""
        return self._read(tenant, stream, lambda own: reports.status(own, self.host.clock()))

    async def _timeline(
        self, *, whole: bool = False, stream: str = "default", tenant: str = "default"
    ) -> Timeline:
        """A stream's latest readings and alarms. With `whole`, its episodes stand in for the earlier rows."""
        return self._read(tenant, stream, lambda own: reports.timeline(own, self.host.clock(), whole=whole))

    async def _summaries(self, *, tenant: str = "default") -> list[StreamSummary]:
        """Each of a tenant's streams in a line."""
        check_names(tenant=tenant)
        return [reports.summary(own, self.host.clock()) for own in self._streams.outlines(self.model, tenant)]

    async def _experiments(self, *, tenant: str = "default") -> list[Experiment]:
        """The readings that could be taken next in a tenant's streams, the one that would teach most first."""
        check_names(tenant=tenant)
        found = [
            each for own in self._streams.outlines(self.model, tenant) for each in reports.experiments(own)
        ]
        return sorted(found, key=lambda experiment: -experiment.information)

    async def _check(self) -> None:
        """Retry failed handlers and report silent streams now. The engine does so by itself in the background."""
        await self._calls.check()

    async def _drop(self, *, stream: str = "default", tenant: str = "default") -> None:
        """Delete a stream and all that it remembers."""
        check_names(stream=stream, tenant=tenant)
        self._streams.drop(tenant, stream)

    async def _describe(self, advice: Advice) -> str:
        """The advice in words: by the engine's `llm=`, or from a template if it has none or it fails."""
        if self.host.complete is not None:
            try:
                if words := self.host.complete(self.model.words.prompt(advice)).strip():
                    return words
            except Exception:
                logger.exception("The chat model failed to word the advice.")
        return self.model.words.advice(advice)

    observe, aobserve = twins(_observe)
    observe_many, aobserve_many = twins(_observe_many)
    observe_batch, aobserve_batch = twins(_observe_batch)
    outcome, aoutcome = twins(_outcome)
    reflect, areflect = twins(_reflect)
    rollback, arollback = twins(_rollback)
    relearn, arelearn = twins(_relearn)
    status, astatus = twins(_status)
    timeline, atimeline = twins(_timeline)
    streams, astreams = twins(_summaries)
    experiments, aexperiments = twins(_experiments)
    check, acheck = twins(_check)
    drop, adrop = twins(_drop)
    describe, adescribe = twins(_describe)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """The texts' vectors. The embedder is identified now, so that storing them need not wait for it."""
        self.host.embedder.probes  # noqa: B018
        return self.host.embedder.documents(texts)

    @hookimpl
    def perceive(self, turn: Turn) -> list[Memory]:
        passages = []
        for stream in () if turn.observation.idle else self.settings.chat_streams:
            latest = self._read(
                turn.observation.tenant, stream, lambda own: own.standing_advice(self.host.clock()), new=True
            )
            if latest is not None:
                words = self.model.words.advice(latest)
                passages.append(Memory(id=stream, text=f"{stream}: {words}", partition=self.name))
        return passages

    @hookimpl
    def guide(self, turn: Turn) -> Guidance | None:
        passages = turn.percepts.get(self.name)
        return Guidance(passages=passages) if passages else None

    @hookimpl
    def register_routes(self) -> list[Any]:
        from conation_plugins.monitor.routes import router

        return [router]

    @hookimpl
    def register_pages(self) -> Path:
        return Path(__file__).with_name("pages")

    @hookimpl
    def register_panels(self) -> list[tuple[str, str, dict[str, str]]]:
        from conation_plugins.monitor.panels import PANELS

        return PANELS

    def _read(self, tenant: str, stream: str, operation: Callable[[Stream], T], *, new: bool = False) -> T:
        return self._streams.run(
            self.model, tenant, stream, _checked(tenant, stream, operation, new), save=False
        )

    async def _change(
        self, tenant: str, stream: str, operation: Callable[[Stream], T], *, new: bool = False
    ) -> T:
        return await self._calls.run(tenant, stream, _checked(tenant, stream, operation, new))


def _checked(tenant: str, stream: str, operation: Callable[[Stream], T], new: bool) -> Callable[[Stream], T]:
    """The operation, refused for a stream that does not exist unless it may be `new`."""

    def on_known(own: Stream) -> T:
        if not (new or own.state.rows):
            raise NotFoundError(
                f"stream: tenant {tenant!r} has no stream {stream!r}. Observe something first."
            )
        return operation(own)

    check_names(stream=stream, tenant=tenant)
    return on_known


def _function(field: str, value: T) -> T:
    if not callable(value):
        raise InputError(f"{field}: got {value!r}. Give a function.")
    return value
