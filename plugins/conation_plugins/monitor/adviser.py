"""The way of a row through inference, arbitration, memory and reflection."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from conation.errors import InputError, suggest
from conation.voting.arbiter import Vote, rule
from conation_plugins.monitor import hypotheses
from conation_plugins.monitor.advice import Advice, Reflection, Trigger
from conation_plugins.monitor.arrays import Floats, Singles
from conation_plugins.monitor.episodes import Episode, Episodes, situation
from conation_plugins.monitor.reflection import predictive_surprise, reflect
from conation_plugins.monitor.sensing import Batch, Sensed
from conation_plugins.monitor.settings import ASK_PERSON, WAIT
from conation_plugins.monitor.state import Model, StreamState
from conation_plugins.monitor.wording import rationale

logger = logging.getLogger("conation.monitor")

QUIET_EPISODE_EVERY = 200
OUTLIER_EPISODE_EVERY = 50
"""The fewest rows between an episode and one that is kept only as a sample, or only as an outlier."""
FAMILIAR_TEXTS = 10
"""Episodes needed before a text can be called unlike them."""
SHOWN = 5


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
class Adviser:
    """Turns sensed rows into advice."""

    name: str
    model: Model
    state: StreamState
    episodes: Episodes
    events: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What has happened since the metrics last took them: (what, of which kind)."""

    def reflect(
        self, trigger: Trigger, rolled_back: int | None = None, norm: Floats | None = None
    ) -> Reflection:
        """Within a batch, pass the row's `norm`: the detector has already read on."""
        last = self.state.reflection
        if last and last.row == self.state.rows and trigger == "request" and rolled_back is None:
            return last
        if norm is None:
            detector = self.state.senses.detector
            norm = detector.norm if detector else np.zeros((2, 0))
        reflection = reflect(self.model, self.state, self.episodes, trigger, norm, rolled_back)
        self.events["reflections", trigger] += 1
        self.events["drifts", ""] += bool(reflection.drifting)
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
            sensed.distances > 1,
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
            causes = state.senses.causes(sensed.deviations[row], sensed.alarms[row]) if alarm else []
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
        state, inferred = self.state, advice.action
        has_text = row in segment.batch.texts
        unusual = advice.alarm or has_text
        votes = self._poll(segment, row, unusual) if unusual or self.model.modules else None
        if votes:
            votes = {"inference": Vote(inferred, min(confidence, 1.0)), **votes}
        if state.settlement:
            choices = {module: vote.choice for module, vote in (votes or {}).items()}
            if not state.settlement.covers(
                choices | {"inference": inferred}, {c.signal for c in advice.causes}
            ):
                state.settlement = None
        if state.settlement:
            advice.action, advice.settled, state.conflicts = state.settlement.action, True, 0
        elif votes:
            self._arbitrate(advice, votes)
        else:
            state.conflicts = 0
        trigger = self._trigger(advice)
        if advice.alarm or advice.action != state.action:
            self._mark_news(advice)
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
            advice.votes = votes or {"inference": Vote(inferred, min(confidence, 1.0))}
        if explain or advice.changed or has_text:
            self._explain(advice, segment, row)
        else:
            advice.rationale = ""
        if keep:
            self._remember(advice, segment, row)
        advice.episode = state.rows if has_text else state.episode
        if trigger:
            state.beliefs = segment.beliefs[row + 1]
            advice.reflection = self.reflect(trigger, norm=segment.sensed.norms[row])

    def _poll(self, segment: _Segment, row: int, unusual: bool) -> dict[str, Vote]:
        """The votes of the memory and of the user's modules. Memory speaks only of alarms and texts."""
        votes: dict[str, Vote] = {}
        names = self.model.actions.names
        if unusual and self.episodes.remedied.episodes:
            vote = self.episodes.vote(segment.situation(row), segment.text(row)[1])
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

    def _arbitrate(self, advice: Advice, votes: dict[str, Vote]) -> None:
        state, rules = self.state, self.model.settings.arbitration
        ruling = rule(votes, state.reliability.weights, rules)
        state.reliability.record({module: vote.choice for module, vote in votes.items()}, rules)
        state.conflicts = state.conflicts + 1 if ruling.contested else 0
        advice.deadlock, advice.escalated = ruling.deadlock, state.conflicts >= rules.patience
        if advice.escalated:
            advice.action = ASK_PERSON
        else:
            advice.action = self.model.settings.on_deadlock if ruling.deadlock else ruling.choice or WAIT
        if ruling.conflict:
            advice.rationale = ruling.explain(votes)

    def _trigger(self, advice: Advice) -> Trigger | None:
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
            logger.warning("Deadlock in stream %r at row %d: %s.", self.name, state.rows, advice.rationale)
        if state.conflicts == settings.arbitration.patience:
            trigger = "conflict"
            self.events["escalations", "monitor"] += 1
        state.spiking, state.deadlock = spiking, advice.deadlock
        return trigger

    def _mark_news(self, advice: Advice) -> None:
        state = self.state
        if advice.action != state.action:
            advice.changed, state.action, state.announced = True, advice.action, []
        for cause in advice.causes:
            if cause.signal not in state.announced and advice.action != WAIT:
                advice.changed = True
                state.announced.append(cause.signal)

    def _explain(self, advice: Advice, segment: _Segment, row: int) -> None:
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
        advice.rationale = rationale(advice)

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
        episode = Episode(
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
