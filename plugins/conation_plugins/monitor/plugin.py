"""The monitor's calls. Its layers are imported on first use, so an agent without it pays nothing for them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from conation.calls.arguments import check_names, check_text, parse
from conation.calls.runner import Runner, resolve, twins
from conation.embedding import Vectors
from conation.errors import InputError, NotFoundError, suggest
from conation.plugin import Guidance, Memory, Plugin, Turn, hookimpl
from conation_plugins.monitor import wording
from conation_plugins.monitor.advice import Advice, Reading, Reflection, Status
from conation_plugins.monitor.settings import ASK_PERSON, Hypothesis, MonitorSettings

if TYPE_CHECKING:
    from conation_plugins.monitor.hypotheses import SurpriseFunction
    from conation_plugins.monitor.sensing import Batch
    from conation_plugins.monitor.state import Model, Module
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
    on_by_default = False

    def __init__(self) -> None:
        self._hypotheses: dict[str, Hypothesis] = {}
        self._functions: dict[str, SurpriseFunction] = {}
        self._modules: dict[str, Module] = {}
        self._handlers: list[tuple[Handler, str | None]] = []

    def start(self) -> None:
        from conation_plugins.monitor.metrics import Metrics
        from conation_plugins.monitor.storage import Streams

        metrics = Metrics(self.host.telemetry.meter)
        self._streams = Streams(self.host.store, metrics, self.host.config.limits.cache_megabytes << 18)

    @property
    def runner(self) -> Runner:
        return self.host.runner

    @cached_property
    def model(self) -> Model:
        """The hypotheses and actions, built once every plugin has had its chance to add some."""
        from conation_plugins.monitor.state import Model

        added, embed = list(self._hypotheses.values()), self.host.embedder.documents
        return Model.build(self.settings, self.host.config, embed, added, self._functions, self._modules)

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
        """Call a function, sync or async, with advice that is news, once it is committed."""
        names = [*self.model.actions.names, ASK_PERSON] if action is not None else []
        if action is not None and action not in names:
            raise InputError(f"action: {action!r} is not an action of the monitor. {suggest(action, names)}")
        self._handlers.append((_function("handler", handler), action))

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
        reading = parse(
            Reading,
            {"values": {} if values is None else values, "text": text, "at": at, "id": id},
            "observation",
        )
        return (await self._observe_many([reading], stream=stream, tenant=tenant))[0]

    async def _observe_many(
        self,
        readings: Iterable[Reading | Mapping[str, Any]],
        *,
        stream: str = "default",
        tenant: str = "default",
        explain: bool = True,
    ) -> list[Advice]:
        """Take in observations together: all or none. Without `explain`, only news has a rationale."""
        from conation_plugins.monitor import intake

        if isinstance(readings, Mapping | str) or not isinstance(readings, Iterable):
            raise InputError(
                f"readings: got {readings!r:.60}. Give a list such as [{{'values': {{'flow': 3}}}}]."
            )
        given = list(islice(readings, MAX_READINGS + 1))
        if len(given) > MAX_READINGS:
            raise InputError(f"readings: got more than {MAX_READINGS:,}. Send them in several calls.")
        checked = [parse(Reading, reading, "readings", str(place)) for place, reading in enumerate(given)]
        texts = list(
            dict.fromkeys(reading.text for reading in checked if reading.text and reading.text.strip())
        )
        for text in texts:
            check_text("text", text, self.host.config.limits.message_characters)
        vectors, now = dict(zip(texts, self.embed(texts), strict=True)) if texts else {}, self.host.clock()
        advice = self._run(
            tenant, stream, lambda own: intake.observe(own, checked, vectors, now, explain), new=True
        )
        return await self._deliver(advice)

    async def _observe_batch(
        self, batch: Batch, *, stream: str = "default", tenant: str = "default"
    ) -> list[Advice]:
        """Take in rows that are already in arrays, as a file's are. Only news has a rationale."""
        return await self._deliver(
            self._run(tenant, stream, lambda own: own.observe(batch, explain=False), new=True)
        )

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
        return self._run(tenant, stream, lambda own: own.outcome(episode, bool(success), action))

    async def _reflect(self, *, stream: str = "default", tenant: str = "default") -> Reflection:
        """Revote the latest episodes, audit the hypotheses, recalibrate the weights and replay the past."""
        return self._run(tenant, stream, lambda own: own.reflect("request"))

    async def _rollback(
        self, episode: int, *, stream: str = "default", tenant: str = "default"
    ) -> Reflection:
        """Go back to the beliefs held before an episode."""
        return self._run(tenant, stream, lambda own: own.rollback(episode))

    async def _relearn(self, *, stream: str = "default", tenant: str = "default") -> None:
        """Take the next `baseline_rows` as the new normal, as after a repair or a new sensor."""
        self._run(tenant, stream, lambda own: own.relearn())

    async def _status(self, *, stream: str = "default", tenant: str = "default") -> Status:
        """Where a stream stands."""
        return self._run(tenant, stream, lambda own: deepcopy(own.status()), save=False)

    async def _drop(self, *, stream: str = "default", tenant: str = "default") -> None:
        """Delete a stream and all that it remembers."""
        check_names(stream=stream, tenant=tenant)
        self._streams.drop(tenant, stream)

    async def _describe(self, advice: Advice) -> str:
        """The advice in words: by the engine's `llm=`, or from a template if it has none or it fails."""
        action = self.model.actions.items.get(advice.action)
        if self.host.complete is not None:
            try:
                if words := self.host.complete(wording.prompt(advice, action)).strip():
                    return words
            except Exception:
                logger.exception("The chat model failed to word the advice.")
        return wording.template(advice, action)

    observe, aobserve = twins(_observe)
    observe_many, aobserve_many = twins(_observe_many)
    observe_batch, aobserve_batch = twins(_observe_batch)
    outcome, aoutcome = twins(_outcome)
    reflect, areflect = twins(_reflect)
    rollback, arollback = twins(_rollback)
    relearn, arelearn = twins(_relearn)
    status, astatus = twins(_status)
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
            latest = self._run(
                turn.observation.tenant, stream, lambda own: own.state.advice, new=True, save=False
            )
            if latest is not None:
                words = wording.template(latest, self.model.actions.items.get(latest.action))
                passages.append(Memory(id=stream, text=f"{stream}: {words}", partition=self.name))
        return passages

    @hookimpl
    def guide(self, turn: Turn) -> Guidance | None:
        passages = turn.percepts.get(self.name)
        return Guidance(passages=passages) if passages else None

    def _run(
        self,
        tenant: str,
        stream: str,
        operation: Callable[[Stream], T],
        *,
        new: bool = False,
        save: bool = True,
    ) -> T:
        def on_known(own: Stream) -> T:
            if not (new or own.state.rows):
                raise NotFoundError(
                    f"stream: tenant {tenant!r} has no stream {stream!r}. Observe something first."
                )
            return operation(own)

        check_names(stream=stream, tenant=tenant)
        return self._streams.run(self.model, tenant, stream, on_known, save=save)

    async def _deliver(self, advice: list[Advice]) -> list[Advice]:
        for news in (item for item in advice if item.changed):
            for handler, action in self._handlers:
                try:
                    if action in (None, news.action):
                        await resolve(handler(news))
                except Exception as error:
                    name = getattr(handler, "__name__", "handler")
                    logger.exception("Handler %r failed.", name)
                    news.failures.append(f"{name}: {type(error).__name__}")
        return advice


def _function(field: str, value: T) -> T:
    if not callable(value):
        raise InputError(f"{field}: got {value!r}. Give a function.")
    return value
