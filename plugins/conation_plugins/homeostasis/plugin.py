"""The plugin that keeps affect and load, and states how likely load is to spoil an answer."""

from __future__ import annotations

from collections.abc import Mapping

from conation.plugin import Beliefs, Guidance, Homeostasis, Plugin, Policy, State, Turn, hookimpl
from conation.reading.words import count_tokens
from conation_plugins.homeostasis.appraisal import AffectWording, Appraisal, Appraiser, clip
from conation_plugins.homeostasis.mood import Mood
from conation_plugins.homeostasis.settings import HomeostasisSettings

AFFECT = ("valence", "arousal", "dominance")
SIGNALS = ("success", "failure", "refusals", "tool_failures")
NEGLIGIBLE = 1e-3
UNLIKELY = 0.15
"""Ordinary messages read a little above zero, which must not add up over a long conversation."""


class HomeostasisPlugin(Plugin):
    """Failure, refusal and a user's anger lower dominance. Only urgency raises arousal by much."""

    name = "homeostasis"
    settings_model = HomeostasisSettings
    settings: HomeostasisSettings

    def start(self) -> None:
        self._wording = self.host.language.load("affect.yaml", AffectWording)
        if self.settings.appraise:
            self.appraiser = Appraiser(self.host.embedder, self.host.language)

    @hookimpl(trylast=True)
    def regulate(self, turn: Turn, state: State) -> Homeostasis:
        seen, rest, settings = turn.observation, turn.preferences.setpoints, self.settings
        state.pop("goal", None)  # which version 1 of the state held
        mood, priors = Mood(**state), settings.priors
        seconds = max(0.0, seen.now - (turn.conversation.at or seen.now))
        kept = 0.5 ** (seconds / settings.half_life_seconds)
        if seen.kind == "message":
            mood.fade(kept * 0.5 ** (1 / settings.half_life_turns), kept * priors.load_kept)
        else:
            mood.fade(kept, kept)
        if seen.signals:
            if not (seen.idle and seen.result):  # a tick's results see its signals again
                self._take_signals(mood, seen.signals)
            if "performed.reflect" in seen.signals:
                mood.relieve()
        if seen.kind in ("message", "choice"):
            self._take_turn(mood, turn)
        elif seen.result and not seen.result.success and turn.conversation.action == "retrieve":
            mood.feel(priors.nothing_found)

        for name, value in seen.affect.items():
            if name in AFFECT:
                setattr(mood, name, value - getattr(rest, name))
            elif name == "load":
                mood.relieve()
                mood.strain = max(0.0, value - rest.load) / max(1 - rest.load, 1e-9)
        mood.store(state)
        context = priors.full_context_load * mood.tokens / self.host.config.limits.context_tokens
        return Homeostasis(
            clip(rest.valence + state.get("valence", 0.0)),
            clip(rest.arousal + state.get("arousal", 0.0)),
            clip(rest.dominance + state.get("dominance", 0.0)),
            clip(rest.load + int(1000 * (1 - rest.load) * (mood.strain + context)) / 1000),
        )

    @hookimpl
    def believe(self, turn: Turn) -> Beliefs | None:
        # Cubed, so that a little load is harmless. Load at rest is not counted, since rest cannot remove it.
        excess = turn.homeostasis.load**3 - turn.preferences.setpoints.load**3
        return (
            turn.beliefs.with_hazard("load", self.settings.max_error * excess)
            if excess > NEGLIGIBLE
            else None
        )

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        if policy.inward or turn.observation.idle:
            return None
        if state.get("frustration", 0) > 0.5:
            return Guidance(instructions=[self._wording.calming])
        if turn.homeostasis.valence < self.settings.gentle_below:
            return Guidance(instructions=[self._wording.gentle])
        return Guidance(instructions=[self._wording.brisk]) if state.get("arousal", 0) > 0.5 else None

    @hookimpl
    def learn(self, turn: Turn) -> None:
        report = turn.observation.report
        if turn.observation.kind != "report" or report is None:
            return
        if report.context_tokens is not None:
            turn.signal("context_tokens", report.context_tokens)
        if report.reply:
            turn.signal("reply_tokens", count_tokens(report.reply))

    def _take_signals(self, mood: Mood, signals: Mapping[str, float]) -> None:
        for event in SIGNALS:
            if event in signals:
                mood.feel(getattr(self.settings.priors, event), signals[event])
        mood.tokens += signals.get("reply_tokens", 0)
        if "context_tokens" in signals:
            mood.measure_context(signals["context_tokens"])

    def _take_turn(self, mood: Mood, turn: Turn) -> None:
        """What a message or a pick does to the dialogue, and then its tone."""
        seen, before, priors = turn.observation, turn.conversation, self.settings.priors
        reading, task = turn.reading, turn.dialogue.task
        if before.action == "ask":
            mood.feel(priors.question)
        elif before.goal and task and task.id == seen.id and task.belief.best[0] != before.goal:
            mood.feel(priors.new_goal)
        rejection = reading.refuses + reading.fails if reading else 0.0
        if rejection > UNLIKELY and "failure" not in seen.signals:  # feedback has told of the same failure
            mood.feel(priors.rejection, rejection)
        if seen.text is None:
            return
        mood.tokens += mood.unanswered
        mood.unanswered = count_tokens(seen.text)
        if self.settings.appraise and seen.embedding is not None:
            self._take_tone(mood, self.appraiser(seen.text, seen.embedding))

    def _take_tone(self, mood: Mood, tone: Appraisal) -> None:
        share, priors = self.settings.sensitivity, self.settings.priors
        mood.frustration = tone.frustration_given(mood.frustration)
        # Anger is loud, but it is no reason to act faster. A user who takes command leaves the agent less in control.
        composure = 1 - mood.frustration
        mood.pull(share * tone.valence, share * tone.arousal * composure / 2, -share * tone.dominance / 2)
        if mood.frustration > UNLIKELY:
            heat = 0.5 + min(max(tone.arousal, 0.0), 0.9)  # fury counts for more than a sigh
            mood.feel(priors.frustration, mood.frustration * heat)
        if tone.urgency > UNLIKELY:
            mood.feel(priors.urgency, tone.urgency * composure)
