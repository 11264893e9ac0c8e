"""The plugin that states how likely the next reply is to drift, and offers `reframe`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar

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
    State,
    Turn,
    hookimpl,
)
from conation_plugins.persona import drift
from conation_plugins.persona.anchor import Autobiography, anchor
from conation_plugins.persona.settings import PersonaSettings

TOPIC = "persona.autobiography"
CHAPTERS = 50
"""A user's latest conversations that make up the autobiography."""
GOALS_KEPT = 8
NEGLIGIBLE = 0.01
"""Evidence that has faded below this is dropped, which keeps the state small."""
USED_TOOLS = "persona.used_tools"


class PersonaPlugin(Plugin):
    """Does nothing unless the soul has a name, a purpose, values or themes."""

    name = "persona"
    settings_model = PersonaSettings
    settings: PersonaSettings
    actions: ClassVar[Mapping[str, float]] = {"reframe": 0.3}

    def start(self) -> None:
        config = self.host.config
        self._soul, self._active = config.soul, drift.has_character(config.soul)
        if self._active:
            self.reader = drift.DriftReader(config.soul, self.host.embedder, self.host.language)
        answers = (goal.answer for goal in self.host.goals.values())
        self._stock = {*answers, *vars(config.replies).values(), *vars(config.goals.small_talk).values()}

    def autobiography(self, *, user: str, tenant: str = "default") -> Autobiography:
        """What reflection has recorded of the agent's dealings with a user."""
        check_names(user=user, tenant=tenant)
        return Autobiography.of(self._chapters(Collection(TOPIC, tenant, user)).values())

    @hookimpl
    def perceive(self, turn: Turn) -> drift.ReplyReading | None:
        """The last reply is read now, and not when it is reported, as the dialogue needs its vector too."""
        earlier, before = turn.observation.earlier, turn.conversation
        if not (self._active and earlier and earlier.reply and self.settings.read_replies):
            return None
        if (
            before.action == "ask"
            or earlier.reply in self._stock
            or (vector := earlier.reply_embedding) is None
        ):
            return None
        reading = self.reader.reply(
            earlier.reply, vector, before.plugins.get(self.name, {}).get("pressure", 0.0)
        )
        # Serving one of the owner's goals, or quoting what was retrieved, is on theme whatever the words.
        if before.goal or "retrieve" in before.performed or USED_TOOLS in turn.observation.signals:
            return reading._replace(off_theme=0.0)
        return reading

    @hookimpl
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        seen, settings = turn.observation, self.settings
        if not self._active:
            return None
        if seen.result and seen.result.success and turn.conversation.action == "reflect" and turn.learning:
            turn.put(turn.collection(TOPIC), Record(seen.session, self._chapter(turn)))
        if seen.idle:
            return None
        evidence = defaultdict(float, state.pop("evidence", ()))
        if seen.kind == "message":
            self._take_message(turn, state, evidence)
        if reply := turn.percepts.get(self.name):
            _take_reply(reply, state, evidence)
        if signals := seen.signals:
            evidence["refusals"] += signals.get("refusals", 0)
            if "success" in signals:
                state["successes"] = state.get("successes", 0) + int(signals["success"])
        left = 1.0
        if "performed.reframe" in signals:
            left -= settings.recovery
            state.update(anchored=turn.conversation.turn, reframes=state.get("reframes", 0) + 1)
        if not (kept := {kind: round(n * left, 3) for kind, n in evidence.items() if n > NEGLIGIBLE}):
            return None
        state["evidence"] = kept
        chance = drift.drift_of(kept, settings.priors, settings.sensitivity)
        return turn.beliefs.with_hazard("drift", min(chance, settings.max_error))

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Act] | None:
        chance = turn.beliefs.hazards.get("drift")
        if not chance or not self._active or turn.observation.idle:
            return None
        after = Branch(hazards={"drift": chance * (1 - self.settings.recovery)})
        why = (
            drift.strongest(state["evidence"], self.settings.priors)
            if "evidence" in state
            else "replies may be drifting from the soul"
        )
        return [
            Act(PolicyType.NARRATIVE_REFRAMING, "reframe", turn.preferences.costs.of("reframe"), [after], why)
        ]

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> None:
        task = turn.dialogue.task
        if policy.goal and self._active and task and task.answers == 1:
            goals = state.setdefault("goals", {})
            goals[policy.goal] = goals.pop(policy.goal, 0) + 1
            if len(goals) > GOALS_KEPT:
                del goals[next(iter(goals))]

    @hookimpl
    def perform(self, turn: Turn) -> Result:
        chapters = self._chapters(turn.collection(TOPIC)) | {turn.observation.session: self._chapter(turn)}
        reminder = anchor(self._soul, Autobiography.of(chapters.values()), self.reader.wording.reminder)
        return Result(guidance=Guidance(instructions=[reminder]))

    @hookimpl
    def learn(self, turn: Turn) -> None:
        report, decision = turn.observation.report, turn.observation.previous
        if report and report.tools and self._soul.themes and decision and not decision.policy.goal:
            turn.signal(USED_TOOLS)

    def _take_message(self, turn: Turn, state: State, evidence: dict[str, float]) -> None:
        seen, priors = turn.observation, self.settings.priors
        # A reply that was anchored is a fresh start, so that one push does not bring two reminders.
        left = 1 - self.settings.recovery if state.get("anchored") == turn.conversation.turn else 1.0
        for kind in evidence:
            evidence[kind] *= priors.evidence_kept * left
        earlier = state.pop("pressure", 0.0)
        if seen.text and seen.embedding is not None:
            pressure = drift.above_noise(self.reader.pressure(seen.text, seen.embedding, earlier))
            if pressure:
                state["pressure"] = round(pressure, 3)
                evidence["pressure"] += pressure
        if (distance := turn.conversation.turn - state.get("anchored", 0) - priors.grace_turns) > 0:
            evidence["distance"] = distance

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


def _take_reply(reply: drift.ReplyReading, state: State, evidence: dict[str, float]) -> None:
    evidence["lapse"] += drift.above_noise(reply.lapse)
    evidence["off_theme"] += reply.off_theme
    if reply.theme is not None:
        themes = state.setdefault("themes", {})
        themes[str(reply.theme)] = themes.get(str(reply.theme), 0) + 1
