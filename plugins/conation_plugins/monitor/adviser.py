"""The way of a row through inference, arbitration, memory and reflection."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from math import log2

import numpy as np

from conation.errors import InputError, suggest
from conation.voting.arbiter import Vote, rule
from conation_plugins.monitor import hypotheses
from conation_plugins.monitor.advice import Advice, Notice, Reflection, Trigger
from conation_plugins.monitor.arrays import Floats, Singles
from conation_plugins.monitor.episodes import MILD, Episodes, StreamEpisode, situation
from conation_plugins.monitor.reflection import predictive_surprise, reflect
from conation_plugins.monitor.sensing import Batch, Sensed
from conation_plugins.monitor.settings import ALERT, ASK_PERSON, BELIEFS, WAIT
from conation_plugins.monitor.state import MonitorModel, StreamState

logger = logging.getLogger("conation.monitor")

QUIET_EPISODE_EVERY = 200
OUTLIER_EPISODE_EVERY = 50
"""The fewest rows between an episode and one that is kept only as a sample, or only as an outlier."""
FAMILIAR_TEXTS = 10
"""Episodes needed before a text can be called unlike them."""
SHOWN = 5
DOUBTFUL = 0.2
"""The confidence of inference when it has run out of actions: any module with an idea outvotes it."""


@dataclass
class _Segment:
    """What the vectorised layers made of some rows."""

    batch: Batch
    sensed: Sensed
    beliefs: Floats
    """Before the first row, then after each."""
    efe: Floats
    failures: dict[int, list[str]]

    def situation(self, row: int) -> Floats | None:
        return situation(self.sensed.deviations[row]) if self.sensed.signals and self.batch.signals else None

    def text(self, row: int) -> tuple[str, Singles] | tuple[None, None]:
        return self.batch.texts.get(row, (None, None))


@dataclass
class StreamAdviser:
    """Turns sensed rows into advice."""

    name: str
    model: MonitorModel
    state: StreamState
    episodes: Episodes
    events: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What has happened since the metrics last took them: (what, of which kind)."""
    news: list[Advice] = field(default_factory=list)
    """What the handlers have yet to be sent."""

    def notify(self, about: Advice, notice: Notice, action: str, words: str) -> Advice:
        """Have the handlers of an action told something, while the standing advice stays as it is."""
        declared = self.model.actions.items.get(action)
        parameters = dict(declared.parameters) if declared else {}
        self.news.append(
            about.copy(action=action, changed=True, notice=notice, rationale=words, parameters=parameters)
        )
        return self.news[-1]

    def reflect(
        self,
        trigger: Trigger,
        rolled_back: int | None = None,
        norm: Floats | None = None,
        advice: Advice | None = None,
    ) -> Reflection:
        """Within a batch, pass the row's `norm` and `advice`: the detector has already read on."""
        last = self.state.reflection
        if last and last.row == self.state.rows and trigger == "request" and rolled_back is None:
            return last
        if norm is None:
            detector = self.state.senses.detector
            norm = detector.norm if detector else np.zeros((2, 0))
        reflection = reflect(self.model, self.state, self.episodes, trigger, norm, rolled_back)
        self.events["reflections", trigger] += 1
        self.events["drifts", ""] += bool(reflection.drifting)
        # Beliefs always shift at a surprise or an outcome, which are known already.
        expected = [*self.model.settings.may_drift, *[BELIEFS] * (trigger not in ("schedule", "request"))]
        fresh = [name for name in reflection.drifting if name not in (*expected, *self.state.drifts_told)]
        if fresh and (advice := advice or self.state.advice):
            self.state.drifts_told += fresh
            words = self.model.words.drift(fresh)
            logger.warning("Stream %r: %s", self.name, words)
            self.notify(replace(advice, reflection=reflection), "drift", ALERT, words)
        return reflection

    def advise(self, batch: Batch, sensed: Sensed, learning: bool, explain: bool) -> list[Advice]:
        """Score all the rows at once, then settle each in turn."""
        state, settings, actions = self.state, self.model.settings, self.model.actions
        failures: dict[int, list[str]] = {}
        surprises = self.model.hypotheses.surprises(batch, sensed, failures)
        bonus = settings.success_weight * self._success_rates() * surprises.any(axis=1, keepdims=True)
        beliefs = hypotheses.update(
            state.beliefs, surprises, bonus, settings.surprise_weight, settings.smoothing
        )
        efe, chances = actions.score(beliefs[1:])
        segment = _Segment(batch, sensed, beliefs, efe, failures)
        columns = (
            batch.times,
            efe.argmin(axis=1),
            chances.max(axis=1),
            beliefs[1:].argmax(axis=1),
            beliefs[1:].max(axis=1),
            sensed.alarms.any(axis=1),
            np.abs(sensed.deviations).max(axis=1, initial=0),
            predictive_surprise(beliefs[:-1], surprises),
            (sensed.distances > 1) | sensed.doubted,
        )
        results = []
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for row, (at, best, confidence, leader, probability, alarm, score, surprise, outlier) in enumerate(
            rows
        ):
            state.rows += 1
            late = state.latest is not None and at < state.latest
            if not late:
                state.latest = at
            alarm = alarm or row in sensed.findings
            causes = state.senses.causes(sensed, row, self.model.words) if alarm else []
            advice = Advice(
                self.name, state.rows, at, actions.names[best], False, state.hypotheses[leader], probability,
                alarm, score, causes, surprise, outlier, learning, late,
            )  # fmt: skip
            self._settle(advice, confidence, segment, row, explain)
            results.append(advice)
        state.beliefs = beliefs[-1].copy()
        return results

    def _settle(self, advice: Advice, confidence: float, segment: _Segment, row: int, explain: bool) -> None:
        """Arbitrate, remember and reflect: the steps that depend on those of the row before."""
        state, has_text = self.state, row in segment.batch.texts
        if not state.alarm and (advice.alarm or advice.hypothesis != state.leader):
            state.incident = state.rows
        state.leader, state.inferred = advice.hypothesis, advice.action
        worse = (advice.alarm or state.alarm) and self._grade(advice)
        remarks = [self.model.words.say("worse")] if worse else []
        inference, votes = self._choose(advice, min(confidence, 1.0), segment, row, remarks)
        trigger = self._trigger(advice, remarks)
        if advice.alarm or advice.action != state.action or state.announced:
            self._mark_news(advice, worse)
        onset, state.alarm = advice.alarm and not state.alarm, advice.alarm
        if onset:
            self.events["alarms", ""] += 1
        since = state.rows - state.remembered
        keep = (
            advice.changed
            or onset
            or has_text
            or trigger not in (None, "schedule")
            or not state.remembered
            or since >= (OUTLIER_EPISODE_EVERY if advice.outlier else QUIET_EPISODE_EVERY)
        )
        if segment.failures:
            advice.failures = segment.failures.get(row, [])
        if keep or explain:
            advice.votes = votes or {"inference": Vote(inference, min(confidence, 1.0))}
        if explain or advice.changed or has_text:
            self._explain(advice, segment, row, remarks)
        if keep:
            self._remember(advice, segment, row)
        advice.episode = state.rows if has_text else state.episode
        if advice.changed:
            self.news.append(advice)
        if trigger:
            state.beliefs = segment.beliefs[row + 1]
            advice.reflection = self.reflect(trigger, norm=segment.sensed.norms[row], advice=advice)

    def _choose(
        self, advice: Advice, confidence: float, segment: _Segment, row: int, remarks: list[str]
    ) -> tuple[str, dict[str, Vote] | None]:
        """Set the action. A hard limit outranks an outcome, and that the votes. Returns inference's and all votes."""
        state, words, inferred = self.state, self.model.words, advice.action
        unusual = advice.alarm or row in segment.batch.texts
        votes = self._poll(segment, row, unusual) if unusual or self.model.modules else None
        if state.settlement:
            choices = {module: vote.choice for module, vote in (votes or {}).items()} | {
                "inference": inferred
            }
            if not state.settlement.covers(choices, {cause.key for cause in advice.causes}):
                state.settlement = None
        if inferred not in (WAIT, ALERT) and (failing := self.episodes.failing(state.incident)):
            beliefs = segment.beliefs[row + 1]
            advice.action, segment.efe[row] = self.model.actions.reconsider(
                segment.efe[row], beliefs, failing
            )
            if advice.action != inferred:
                remarks.append(words.say("failed_before", action=inferred))
                confidence = DOUBTFUL if advice.action == ASK_PERSON else confidence
            if (
                votes
                and "memory" in votes
                and failing.get((advice.hypothesis, votes["memory"].choice or ""), 0) > 0.5
            ):
                del votes["memory"]
        inference = advice.action
        if votes:
            votes = {"inference": Vote(inference, confidence), **votes}
        if state.settlement:
            advice.action, advice.settled, state.conflicts = state.settlement.action, True, 0
            remarks.append(words.say("settled", action=advice.action))
        elif votes:
            self._arbitrate(advice, votes, remarks)
        else:
            state.conflicts = 0
        if findings := segment.sensed.findings.get(row):
            limits = self.model.settings.limits
            broken = (limits.get(cause.signal) for cause in findings if cause.limit is not None)
            if forced := next((limit.action for limit in broken if limit and limit.action), None):
                advice.action, advice.settled = forced, False
                remarks.append(words.say("forced", action=forced))
            elif advice.action == WAIT and not advice.settled:
                advice.action = ALERT
        return inference, votes

    def _grade(self, advice: Advice) -> bool:
        """Set the severity, and say whether a signal is twice as far out as when it was last reported."""
        state, doublings = self.state, 0
        if not advice.alarm:
            state.departures, state.severity = {}, 0
            return False
        sizes = {
            c.signal: max(size, MILD)
            for c in advice.causes
            if (size := state.senses.departure(c)) is not None
        }
        for signal, size in sizes.items():
            doublings = max(doublings, int(log2(size / state.departures.setdefault(signal, size))))
        if doublings:
            state.departures |= {
                signal: max(size, state.departures[signal]) for signal, size in sizes.items()
            }
            state.settlement = None
        advice.severity = state.severity = max(state.severity, 1) + doublings
        return doublings > 0

    def _poll(self, segment: _Segment, row: int, unusual: bool) -> dict[str, Vote]:
        """The votes of the memory and of the user's modules. Memory speaks only of alarms and texts."""
        votes: dict[str, Vote] = {}
        names = self.model.actions.names
        if unusual and self.episodes.remedied.episodes:
            vote = self.episodes.vote(
                segment.situation(row), segment.text(row)[1], segment.sensed.scores[row]
            )
            if vote and vote.choice in names:
                votes["memory"] = vote
        for name, module in self.model.modules.items():
            try:
                if (vote := module(segment.batch.readings(row), segment.text(row)[0])) is None:
                    continue
                if vote.choice not in names:
                    raise InputError(f"{vote.choice!r} is not an action. {suggest(str(vote.choice), names)}")
                votes[name] = vote
            except Exception as error:
                logger.exception("Module %r failed.", name)
                segment.failures.setdefault(row, []).append(f"{name}: {type(error).__name__}")
        return votes

    def _arbitrate(self, advice: Advice, votes: dict[str, Vote], remarks: list[str]) -> None:
        state, rules = self.state, self.model.settings.arbitration
        ruling = rule(votes, state.reliability.weights, rules)
        choices = {module: vote.choice for module, vote in votes.items()}
        state.reliability.record(choices, rules)
        state.conflicts = state.conflicts + 1 if ruling.contested else 0
        advice.deadlock, advice.escalated = ruling.deadlock, state.conflicts >= rules.patience
        if advice.escalated:
            advice.action = ASK_PERSON
        else:
            advice.action = self.model.settings.on_deadlock if ruling.deadlock else ruling.choice or WAIT
        if ruling.conflict:
            remarks.append(self.model.words.disagreement(advice, choices))

    def _trigger(self, advice: Advice, remarks: list[str]) -> Trigger | None:
        """Why a reflection is due, if one is. A spike or deadlock that goes on counts once."""
        state, settings = self.state, self.model.settings
        trigger: Trigger | None = None
        if state.reflected_at is None:
            state.reflected_at = advice.at
        if state.rows - state.reflected_row >= settings.reflect_every or (
            settings.reflect_after and advice.at - state.reflected_at >= settings.reflect_after
        ):
            trigger = "schedule"
        # A reading that fits its hypothesis still costs about a nat.
        spiking = advice.surprise > settings.spike + len(self.model.hypotheses.ranged_signals)
        if spiking and not state.spiking:
            trigger = "surprise"
            self.events["surprise_spikes", ""] += 1
        if advice.deadlock and not state.deadlock:
            trigger = "deadlock"
            self.events["deadlocks", "monitor"] += 1
            logger.warning("Deadlock in stream %r at row %d. %s", self.name, state.rows, " ".join(remarks))
        if state.conflicts == settings.arbitration.patience:
            trigger = "conflict"
            self.events["escalations", "monitor"] += 1
        state.spiking, state.deadlock = spiking, advice.deadlock
        return trigger

    def _mark_news(self, advice: Advice, worse: bool) -> None:
        state = self.state
        if advice.action != state.action:
            advice.changed, state.action, state.announced = True, advice.action, []
        if not advice.alarm:
            state.announced = []
        elif advice.action != WAIT:
            fresh = [cause.key for cause in advice.causes if cause.key not in state.announced]
            advice.changed = advice.changed or worse or bool(fresh)
            state.announced += fresh

    def _explain(self, advice: Advice, segment: _Segment, row: int, remarks: list[str]) -> None:
        actions, beliefs, efe = self.model.actions, segment.beliefs[row + 1], segment.efe[row]
        least = hypotheses.dormancy(len(beliefs))
        likeliest = np.argsort(-beliefs, kind="stable")[:SHOWN].tolist()
        advice.beliefs = {
            self.state.hypotheses[h]: float(beliefs[h]) for h in likeliest if beliefs[h] >= least
        }
        advice.efe = {
            actions.names[a]: float(efe[a]) for a in np.argsort(efe, kind="stable")[:SHOWN].tolist()
        }
        if advice.action in actions.items:
            advice.parameters = dict(actions.items[advice.action].parameters)
        embedding = segment.text(row)[1]
        advice.similar = self.episodes.nearest(segment.situation(row), embedding)
        if embedding is not None and not segment.batch.signals and len(self.episodes.items) >= FAMILIAR_TEXTS:
            advice.outlier = all(past.similarity < hypotheses.UNRELATED for past in advice.similar)
        if segment.sensed.doubted[row] and row not in segment.sensed.findings:
            remarks = [*remarks, self.model.words.say("glitch")]
        inferred = advice.action == self.state.inferred
        advice.rationale = self.model.words.rationale(advice, remarks, inferred=inferred)

    def _remember(self, advice: Advice, segment: _Segment, row: int) -> None:
        state, (text, embedding), one = self.state, segment.text(row), segment.batch[row : row + 1]
        misfit = predictive_surprise(segment.beliefs[row + 1], self.model.hypotheses.misfits(one)[0])
        distance = float(segment.sensed.distances[row])
        features = [
            advice.surprise,
            advice.score,
            distance,
            advice.probability,
            len(advice.causes),
            bool(text),
        ]
        episode = StreamEpisode(
            state.rows,
            advice.at,
            values=one.columns(state.senses.signals)[0],
            text=text,
            embedding=embedding,
            situation=segment.situation(row),
            scores=segment.sensed.scores[row].copy(),
            features=[min(float(feature), 1e30) for feature in features],
            before=segment.beliefs[row].copy(),
            misfit=float(misfit),
            hypothesis=advice.hypothesis,
            action=advice.action,
            choices={module: vote.choice for module, vote in advice.votes.items()},
            alarm=advice.alarm,
            flagged=advice.outlier,
        )
        self.episodes.add(episode, standing=state.episode)
        self.events["episodes", episode.verdict] += 1
        if advice.changed or not state.episode:
            state.episode = state.rows
        state.remembered = state.rows

    def _success_rates(self) -> Floats:
        """Each hypothesis's share of good outcomes, starting from one of each."""
        rates = np.full(len(self.state.hypotheses), 0.5)
        for name, (successes, failures) in self.state.outcomes.items():
            if name in self.model.hypotheses.places:
                rates[self.model.hypotheses.places[name]] = (successes + 1) / (successes + failures + 2)
        return rates
