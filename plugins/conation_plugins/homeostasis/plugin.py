"""The plugin that keeps affect and load, and states how likely load is to spoil an answer."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from pydantic import Field

from conation.plugin import Beliefs, Guidance, Homeostasis, Plugin, Policy, Settings, State, Turn, hookimpl
from conation_plugins.homeostasis.appraisal import Appraisal, Appraiser, clip

AFFECT = ("valence", "arousal", "dominance")
FADING = (*AFFECT, "frustration")
AT_REST = dict.fromkeys((*FADING, "strain", "tokens", "unanswered", "context"), 0.0)

EVENTS = {
    "success": (0.2, -0.1, 0.2, -0.02),
    "failure": (-0.3, 0.2, -0.3, 0.15),
    "refusals": (-0.1, 0.2, -0.1, 0.05),
    "tool_failures": (-0.1, 0.1, -0.2, 0.05),
    "question": (0.0, 0.0, -0.05, 0.02),
    "new_goal": (0.0, 0.0, 0.0, 0.04),
    "nothing_found": (-0.05, 0.0, -0.1, 0.02),
}
"""How far one event moves valence, arousal, dominance and strain, the load that fades."""
SIGNALS = ("success", "failure", "refusals", "tool_failures")

MAX_REPEATS = 3
"""Of one event between two steps, beyond which affect moves no further."""
FRUSTRATION_DOMINANCE = 0.3
FRUSTRATION_STRAIN = 0.12
STRAIN_KEPT = 0.96
"""From one message to the next."""
FULL_CONTEXT_LOAD = 0.7
"""The load of a whole token budget, so that reflection pays shortly before the budget is spent."""
CHARACTERS_PER_TOKEN = 4
NEGLIGIBLE = 1e-3

CALMING = (
    "The user seems frustrated. Acknowledge it in a few words, do not repeat an earlier answer, "
    "and give one concrete next step."
)
GENTLE = "The conversation has been upsetting. Be gentle and plain, and do not joke."


class HomeostasisSettings(Settings):
    """`plugins.homeostasis` in the config."""

    appraise: bool = True
    """Whether messages move affect. Outcomes, and values that the host sets, always do."""
    sensitivity: float = Field(default=0.5, ge=0, le=1)
    """How much of a message's affect the agent takes on."""
    half_life_turns: float = Field(default=2.0, gt=0)
    """Messages after which affect is halfway back to its setpoints."""
    half_life_seconds: float = Field(default=900.0, gt=0)
    """The same in time, for affect and for the load that does not come from the context's length."""
    max_error: float = Field(default=0.15, ge=0, le=1)
    """The chance that full load spoils an answer."""
    gentle_below: float = Field(default=-0.35, ge=-1, le=1)
    """The valence under which the reply is told to be gentle."""


class HomeostasisPlugin(Plugin):
    """Its state holds each part's distance from its setpoint, so that a changed setpoint acts at once."""

    name = "homeostasis"
    settings_model = HomeostasisSettings
    settings: HomeostasisSettings

    @cached_property
    def appraiser(self) -> Appraiser:
        return Appraiser(self.host.embedder)

    @hookimpl
    def perceive(self, turn: Turn) -> Appraisal | None:
        seen = turn.observation
        if seen.text and seen.embedding is not None and self.settings.appraise:
            return self.appraiser(seen.text, seen.embedding)
        return None

    @hookimpl(trylast=True)
    def regulate(self, turn: Turn, state: State) -> Homeostasis:
        seen, rest = turn.observation, turn.preferences.setpoints
        self._decay(turn, state)
        if seen.signals and not (seen.idle and seen.result):  # a tick's results see its signals again
            _take_signals(state, seen.signals)
        if "performed.reflect" in seen.signals:
            _relieve(state)
        if seen.kind == "message":
            self._take_message(turn, state)
        elif seen.result and not seen.result.success and turn.conversation.action == "retrieve":
            _move(state, "nothing_found")

        for name in seen.affect.keys() & AFFECT if seen.affect else ():
            state[name] = seen.affect[name] - getattr(rest, name)
        if "load" in seen.affect:
            _relieve(state)
            state["strain"] = max(0.0, seen.affect["load"] - rest.load) / max(1 - rest.load, 1e-9)
        context = FULL_CONTEXT_LOAD * state["tokens"] / self.host.config.limits.context_tokens
        return Homeostasis(
            clip(rest.valence + state["valence"]),
            clip(rest.arousal + state["arousal"]),
            clip(rest.dominance + state["dominance"]),
            clip(rest.load + (1 - rest.load) * (state["strain"] + context)),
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
        if policy.inward or turn.observation.idle or "strain" not in state:
            return None
        if policy.action == "ask":
            _move(state, "question")
        elif policy.goal and policy.goal != state.get("goal"):
            _move(state, "new_goal", "goal" in state)
            state["goal"] = policy.goal
        if state["frustration"] > 0.5:
            return Guidance(instructions=[CALMING])
        return (
            Guidance(instructions=[GENTLE]) if turn.homeostasis.valence < self.settings.gentle_below else None
        )

    @hookimpl
    def learn(self, turn: Turn) -> None:
        report = turn.observation.report
        if turn.observation.kind != "report" or report is None:
            return
        if report.context_tokens is not None:
            turn.signal("context_tokens", report.context_tokens)
        if report.reply:
            turn.signal("reply_tokens", len(report.reply) // CHARACTERS_PER_TOKEN)

    def _decay(self, turn: Turn, state: State) -> None:
        if not state:
            state.update(AT_REST)
            return
        seconds = max(0.0, turn.observation.now - (turn.conversation.at or turn.observation.now))
        kept = strain_kept = 0.5 ** (seconds / self.settings.half_life_seconds)
        if turn.observation.kind == "message":
            kept *= 0.5 ** (1 / self.settings.half_life_turns)
            strain_kept *= STRAIN_KEPT
        for name in FADING:
            state[name] *= kept
        state["strain"] *= strain_kept

    def _take_message(self, turn: Turn, state: State) -> None:
        # A message weighs on the context from the next turn on: until it is answered it cannot be shortened.
        state["tokens"] += state["unanswered"]
        state["unanswered"] = len(turn.observation.text or "") // CHARACTERS_PER_TOKEN
        appraisal: Appraisal | None = turn.percepts.get(self.name)
        if appraisal is None:
            return
        share = self.settings.sensitivity
        state["frustration"] = frustration = appraisal.frustration_given(state["frustration"])
        # A user who takes command leaves the agent less in control, and a helpless one more.
        dominance = -share * appraisal.dominance / 2 - FRUSTRATION_DOMINANCE * frustration
        _pull(
            state,
            share * appraisal.valence,
            share * appraisal.arousal,
            dominance,
            FRUSTRATION_STRAIN * frustration,
        )


def _move(state: State, event: str, times: float = 1.0) -> None:
    valence, arousal, dominance, strain = EVENTS[event]
    felt = min(times, MAX_REPEATS)
    _pull(state, valence * felt, arousal * felt, dominance * felt, strain * times)


def _pull(state: State, valence: float, arousal: float, dominance: float, strain: float) -> None:
    """Move affect a share of the way to 1 or −1, so that a run of good news cannot hide bad news after it."""
    state["valence"] += valence - abs(valence) * state["valence"]
    state["arousal"] += arousal - abs(arousal) * state["arousal"]
    state["dominance"] += dominance - abs(dominance) * state["dominance"]
    strain += state["strain"]
    state["strain"] = 0.0 if strain < 0 else 1.0 if strain > 1 else strain


def _take_signals(state: State, signals: Mapping[str, float]) -> None:
    for event in SIGNALS:
        if event in signals:
            _move(state, event, signals[event])
    state["tokens"] += signals.get("reply_tokens", 0)
    if "context_tokens" in signals:
        # Growth since the last reflection, whose own size is known only from the first report after it.
        if state["context"] is None:
            state["context"] = signals["context_tokens"]
        state["tokens"] = max(
            state["tokens"], signals["context_tokens"] - state["context"] - state["unanswered"]
        )


def _relieve(state: State) -> None:
    state.update(strain=0.0, tokens=0.0, context=None)
