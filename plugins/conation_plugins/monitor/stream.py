"""One stream, from observations to advice. It does no I/O, and its results do not depend on batching."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from conation.errors import InputError, NotFoundError, suggest
from conation.voting.outliers import Outliers
from conation_plugins.monitor.advice import Advice, Alarm, Cause, Reflection, Trigger
from conation_plugins.monitor.adviser import StreamAdviser
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.episodes import Episodes, StreamEpisode
from conation_plugins.monitor.history import StreamHistory
from conation_plugins.monitor.sensing import Batch, Senses
from conation_plugins.monitor.settings import ALERT, ASK_PERSON, UNEXPLAINED, WAIT
from conation_plugins.monitor.state import VERSION, MonitorModel, Settlement, StreamState

SEGMENT_CELLS = 100_000
"""Rows are taken so many at a time that no working array is much larger than this."""


@dataclass
class Stream(StreamAdviser):
    """A stream's whole state, and the operations on it."""

    baseline: list[Batch] = field(default_factory=list)
    scatter: Outliers | None = None
    history: StreamHistory = field(default_factory=StreamHistory)

    @classmethod
    def begin(cls, name: str, model: MonitorModel) -> Stream:
        state = StreamState(model.hypotheses.names, np.maximum(model.hypotheses.priors, 1e-100))
        return cls(name, model, state, Episodes(model.settings.episodes))

    def adopt(self, model: MonitorModel) -> None:
        """Carry beliefs over to the hypotheses as they are now declared. A new one starts at its prior."""
        self.model, state = model, self.state
        state.version = VERSION
        if state.senses.detector:
            state.senses.detector.threshold = model.settings.threshold
        if state.hypotheses == model.hypotheses.names:
            return
        old = {name: place for place, name in enumerate(state.hypotheses)}
        places = np.array([old.get(name, -1) for name in model.hypotheses.names])

        def carried(beliefs: Floats) -> Floats:
            weights: Floats = np.where(
                places < 0, np.maximum(model.hypotheses.priors, 1e-100), beliefs[places]
            )
            return weights / float(weights.sum())

        state.hypotheses, state.beliefs = model.hypotheses.names, carried(state.beliefs)
        for episode in self.episodes.items.values():
            episode.before = carried(episode.before)
            self.episodes.touch(episode)

    def observe(self, batch: Batch, *, explain: bool = True) -> list[Advice]:
        """Advice for each row. Without `explain`, only news carries a rationale and its details."""
        senses, settings = self.state.senses, self.model.settings
        senses.meet(batch.signals)
        actions = len(self.model.actions.names)
        width = max(max(len(self.state.hypotheses), actions) * actions, 3 * len(senses.signals))
        advice: list[Advice] = []
        while len(advice) < len(batch.times):
            start, size = len(advice), max(SEGMENT_CELLS // width, 1)
            learning = senses.detector is None and bool(batch.signals)
            if learning:
                size = min(size, max(settings.baseline_rows - senses.collected, 1))
            part = batch[start : start + size]
            sensed = senses.sense(part, self.scatter, settings, self.model.words)
            advice += self.advise(part, sensed, learning, explain)
            if learning:
                self._collect(part)
        self.events["observations", ""] += len(advice)
        if advice:
            self.history.add(batch, senses.signals, advice)
            self.state.advice = advice[-1].copy()
        return advice

    def outcome(self, row: int, success: bool, action: str | None) -> Reflection:
        """Learn how an episode's advice turned out. A later outcome for it replaces an earlier one."""
        state, episode, names = self.state, self._episode(row), self.model.actions.names
        if action is not None and action not in names:
            raise InputError(
                f"action: {action!r} is not an action of the monitor. {suggest(str(action), names)}"
            )
        if action is not None and episode.action != ASK_PERSON and success != (action == episode.action):
            raise InputError(
                f"action: {action!r} contradicts success={success}, as the advice was {episode.action!r}. "
                "Give the action that was right, or leave it out."
            )
        remedy = action or (episode.action if success and episode.action != ASK_PERSON else None)
        if (episode.success, episode.remedy) == (success, remedy):
            return self.reflect("request")

        inferred = episode.choices["inference"]
        self._count(episode, -1)
        episode.success, episode.remedy = success, remedy
        self._count(episode, +1)
        state.reliability.judge(str(row), episode.choices, remedy or episode.action, remedy is not None)
        self.episodes.touch(episode)
        state.untrained += 1
        if state.untrained >= 10 and self.episodes.train():
            state.untrained = 0
        self.episodes.revote([episode])
        self._settle_incident(episode)

        leader, earlier = (
            state.hypotheses[int(beliefs.argmax())] for beliefs in (state.beliefs, episode.before)
        )
        if _was_right(episode, inferred) is False and leader == episode.hypothesis != earlier:
            return self.rollback(row, "outcome")
        return self.reflect("outcome")

    def rollback(self, row: int, trigger: Trigger = "request") -> Reflection:
        """Go back to the beliefs held before an episode."""
        self.state.beliefs = self._episode(row).before
        return self.reflect(trigger, rolled_back=row)

    def relearn(self) -> None:
        """Take the next rows as the new normal. Episodes stay, but no longer match by signals."""
        self.state.senses, self.state.latest = Senses(self.state.senses.signals), None
        self.baseline, self.scatter, self.state.drifts_told = [], None, []
        for episode in self.episodes.items.values():
            episode.situation, episode.scores = None, np.empty(0)
            self.episodes.touch(episode)

    def is_silent(self, now: float) -> bool:
        deadline = self.state.silence_deadline(self.model.settings)
        return deadline is not None and deadline <= now

    def silence(self, now: float, key: str = "silence") -> Alarm | None:
        """The outage that is under way, if there is one."""
        if not self.is_silent(now):
            return None
        since, words = self.state.arrivals.last or 0, self.model.words
        return Alarm(
            self.state.rows, since, action=ALERT, silence=words.say(key, duration=words.duration(now - since))
        )

    def arrive(self, now: float) -> None:
        """Note that observations have come. An outage that they end stays on the record."""
        if outage := self.silence(now, "outage"):
            self.history.add_ended(replace(outage, ended=now, ended_row=outage.row))
        self.state.arrivals.note(now)

    def standing_advice(self, now: float) -> Advice | None:
        """The latest advice, in words, and as an alarm if nothing has arrived for too long."""
        advice, state, words = self.state.advice, self.state, self.model.words
        if advice and not advice.rationale:
            advice = replace(
                advice, rationale=words.rationale(advice, [], inferred=advice.action == state.inferred)
            )
        if advice is None or not (outage := self.silence(now)):
            return advice
        lost = [Cause(name, "silent", 0.0, words.say("silent", signal=name)) for name in state.senses.signals]
        causes = [cause for cause in advice.causes if cause.kind != "silent"] + lost
        advice = replace(
            advice, alarm=True, causes=causes, severity=max(advice.severity, 1), notice="silence"
        )
        if advice.action == WAIT:
            return replace(advice, action=ALERT, hypothesis=UNEXPLAINED, rationale=outage.silence)
        return replace(advice, rationale=f"{outage.silence} {advice.rationale}")

    def report_silence(self, now: float) -> None:
        """Tell the handlers, once, if nothing has arrived for too long."""
        state = self.state
        if self.is_silent(now) and not state.arrivals.reported and (advice := self.standing_advice(now)):
            state.arrivals.reported = True
            self.events["silences", ""] += 1
            self.notify(advice, "silence", ALERT, advice.rationale)
            if state.action == WAIT:  # so that the next row is news
                state.action = ALERT

    def _collect(self, part: Batch) -> None:
        senses = self.state.senses
        self.baseline.append(Batch(list(part.signals), part.values.copy(), part.times.copy()))
        senses.collected += len(part.times)
        senses.interval = float(part.times[-1] - self.baseline[0].times[0]) / max(senses.collected - 1, 1)
        if senses.collected >= self.model.settings.baseline_rows:
            self.scatter, self.baseline = senses.fit(self.baseline, self.model.settings), []

    def _settle_incident(self, episode: StreamEpisode) -> None:
        """An answer about the standing alarm or conflict holds while that lasts, so nobody is asked twice."""
        state, latest = self.state, self.state.advice
        if latest is None or episode.row not in (
            state.episode,
            state.settlement and state.settlement.episode,
        ):
            return
        signals = [*state.announced, *(cause.key for cause in latest.causes)] if state.alarm else []
        state.settlement = None
        if episode.remedy and episode.text is None and (state.alarm or len({*episode.choices.values()}) > 1):
            choices = episode.choices | {"inference": state.inferred or episode.choices["inference"]}
            state.settlement = Settlement(episode.row, episode.remedy, choices, signals)

    def _episode(self, row: int) -> StreamEpisode:
        if not isinstance(row, Integral) or row not in self.episodes.items:
            raise NotFoundError(
                f"episode: stream {self.name!r} holds no episode {row!r:.40}. Give a recent `advice.episode`."
            )
        return self.episodes.items[row]

    def _count(self, episode: StreamEpisode, sign: int) -> None:
        if (right := _was_right(episode, episode.choices["inference"])) is not None:
            successes, failures = self.state.outcomes.get(episode.hypothesis, (0, 0))
            self.state.outcomes[episode.hypothesis] = successes + sign * right, failures + sign * (not right)


def _was_right(episode: StreamEpisode, choice: str | None) -> bool | None:
    """Whether a choice was right in an episode, if its outcome tells."""
    if choice == ASK_PERSON:
        return None
    if episode.remedy is not None:
        return choice == episode.remedy
    return False if episode.success is False and choice == episode.action else None
