"""The plugin that states how likely the next reply is to drift, and offers `reframe`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import Field

from conation.calls.arguments import check_names
from conation.plugin import (
    Act,
    Beliefs,
    Branch,
    Collection,
    Guidance,
    Plugin,
    Policy,
    PolicyType,
    Record,
    Result,
    Settings,
    State,
    Turn,
    hookimpl,
)
from conation_plugins.persona import drift
from conation_plugins.persona.anchor import Autobiography, anchor

TOPIC = "persona.autobiography"
CHAPTERS = 50
"""A user's latest conversations that make up the autobiography."""
GOALS_KEPT = 8
NEGLIGIBLE = 0.01
"""Evidence that has faded below this is dropped, which keeps the state small."""
THEME = "persona.theme."
SIGNALS = {"persona.lapse": "lapse", "persona.off_theme": "off_theme", "refusals": "refusals"}


class PersonaSettings(Settings):
    """`plugins.persona` in the config."""

    sensitivity: float = Field(default=1.0, ge=0, le=100)
    """Multiplies all evidence of drift."""
    max_error: float = Field(default=0.25, ge=0, le=1)
    """The highest chance that drift spoils an answer."""
    recovery: float = Field(default=0.9, ge=0, le=1)
    """The share of drift that reframing removes."""
    read_replies: bool = True
    """Whether reported replies are embedded and read for lapses."""


class PersonaPlugin(Plugin):
    """Does nothing unless the soul has a name, a purpose, values or themes."""

    name = "persona"
    settings_model = PersonaSettings
    settings: PersonaSettings

    def start(self) -> None:
        self._soul = self.host.config.soul
        self._active = bool(drift.statements_of(self._soul))

    @cached_property
    def reader(self) -> drift.DriftReader:
        return drift.DriftReader(self.host.embedder, self._soul)

    def autobiography(self, *, user: str, tenant: str = "default") -> Autobiography:
        """What reflection has recorded of the agent's dealings with a user."""
        check_names(user=user, tenant=tenant)
        return Autobiography.of(self._chapters(Collection(TOPIC, tenant, user)).values())

    @hookimpl
    def perceive(self, turn: Turn) -> float | None:
        seen = turn.observation
        if not self._active:
            return None
        if seen.text and seen.embedding is not None:
            earlier = turn.conversation.plugins.get(self.name, {}).get("pressure", 0.0)
            return self.reader.pressure(seen.text, seen.embedding, earlier)
        if seen.result and seen.result.success and turn.conversation.action == "reflect" and turn.learning:
            turn.put(turn.collection(TOPIC), Record(seen.session, self._chapter(turn)))
        return None

    @hookimpl
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        seen = turn.observation
        if not self._active or seen.idle:
            return None
        evidence: dict[str, float] = state.pop("evidence", {})
        if seen.kind == "message":
            evidence = {kind: n * drift.EVIDENCE_KEPT for kind, n in evidence.items() if n > NEGLIGIBLE}
            if pressure := drift.above_noise(turn.percepts.get(self.name) or 0.0):
                evidence["pressure"] = evidence.get("pressure", 0.0) + pressure
            state["pressure"] = pressure
            if (distance := turn.conversation.turn - state.get("anchored", 0) - drift.GRACE_TURNS) > 0:
                evidence["distance"] = distance
        if seen.signals:
            _take_signals(state, evidence, seen.signals)
        if "performed.reframe" in seen.signals:
            evidence = {kind: n * (1 - self.settings.recovery) for kind, n in evidence.items()}
            state.update(anchored=turn.conversation.turn, reframes=state.get("reframes", 0) + 1)
        if not evidence:
            return None
        state["evidence"] = evidence
        chance = drift.drift_of(evidence, self.settings.sensitivity)
        return turn.beliefs.with_hazard("drift", min(chance, self.settings.max_error))

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Act] | None:
        chance = turn.beliefs.hazards.get("drift")
        if not chance or not self._active or turn.observation.idle:
            return None
        after = Branch(hazards={"drift": chance * (1 - self.settings.recovery)})
        why = (
            drift.strongest(state["evidence"])
            if "evidence" in state
            else "replies may be drifting from the soul"
        )
        return [
            Act(PolicyType.NARRATIVE_REFRAMING, "reframe", turn.preferences.costs.of("reframe"), [after], why)
        ]

    @hookimpl
    def guide(self, policy: Policy, state: State) -> None:
        if policy.goal and self._active:
            goals = state.setdefault("goals", {})
            goals[policy.goal] = goals.pop(policy.goal, 0) + 1
            if len(goals) > GOALS_KEPT:
                del goals[next(iter(goals))]

    @hookimpl
    def perform(self, turn: Turn) -> Result:
        chapters = self._chapters(turn.collection(TOPIC)) | {turn.observation.session: self._chapter(turn)}
        return Result(
            guidance=Guidance(instructions=[anchor(self._soul, Autobiography.of(chapters.values()))])
        )

    @hookimpl
    def learn(self, turn: Turn) -> None:
        report, decision = turn.observation.report, turn.observation.previous
        if not (report and decision and self._active and self.settings.read_replies):
            return
        stock = (decision.policy.text, decision.guidance.reply, *vars(self.host.config.replies).values())
        if not report.reply.strip() or report.reply in stock:
            return
        pressure = turn.conversation.plugins.get(self.name, {}).get("pressure", 0.0)
        reading = self.reader.reply(report.reply, self.host.embedder.query(report.reply), pressure)
        if lapse := drift.above_noise(reading.lapse):
            turn.signal("persona.lapse", lapse)
        # Serving one of the owner's goals, or quoting what was retrieved, is on theme whatever the words.
        if reading.off_theme and not (decision.policy.goal or decision.guidance.passages or report.tools):
            turn.signal("persona.off_theme", reading.off_theme)
        if reading.theme is not None:
            turn.signal(f"{THEME}{reading.theme}")

    def _chapters(self, collection: Collection) -> dict[str, Mapping[str, Any]]:
        return {record.key: record.data for record in self.host.store.records(collection, last=CHAPTERS)}

    def _chapter(self, turn: Turn) -> dict[str, Any]:
        """This conversation so far."""
        state = turn.conversation.plugins.get(self.name, {})
        counts = state.get("themes", {})
        return {
            "conversations": 1,
            "turns": turn.conversation.turn,
            "successes": state.get("successes", 0),
            "reframes": state.get("reframes", 0),
            # The state may come from the host, and these names go into a prompt.
            "goals": {
                goal: count for goal, count in state.get("goals", {}).items() if goal in self.host.goals
            },
            "themes": {
                theme: counts[str(i)] for i, theme in enumerate(self._soul.themes) if str(i) in counts
            },
        }


def _take_signals(state: State, evidence: dict[str, float], signals: Mapping[str, float]) -> None:
    for signal, amount in signals.items():
        if kind := SIGNALS.get(signal):
            evidence[kind] = evidence.get(kind, 0.0) + amount
        elif signal == "success":
            state["successes"] = state.get("successes", 0) + int(amount)
        elif signal.startswith(THEME):
            themes, index = state.setdefault("themes", {}), signal.removeprefix(THEME)
            themes[index] = themes.get(index, 0) + int(amount)
