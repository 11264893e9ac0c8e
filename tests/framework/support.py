"""Small plugins with known beliefs, so that the engine is tested apart from the classifier."""

import numpy as np

from conation.plugin import (
    Act,
    Beliefs,
    Branch,
    Guidance,
    Memory,
    Plugin,
    Policy,
    Questions,
    QuestionTree,
    Record,
    Result,
    hookimpl,
)

BARE = dict.fromkeys(["goals", "homeostasis", "memory", "persona", "procedures"], False)
WHO = {"session": "s", "user": "u"}
CONFIRMATIONS = QuestionTree([np.array([yes, 1 - yes]) for yes in 0.025 + 0.95 * np.eye(6)[:2]])


class Stated(Plugin):
    """Reads the message as "p(a) [p_missing]", with the rest on goal b."""

    name = "stated"

    @hookimpl
    def believe(self, turn, state):
        observation = turn.observation
        state["steps"] = state.get("steps", 0) + 1
        if observation.kind == "message":
            state["a"], state["missing"] = [*map(float, observation.text.split()), 0.0][:2]
        elif observation.kind == "choice":
            state["a"] = {"a": 0.99, "b": 0.01, None: 0.5}[observation.choice]
        elif observation.kind == "result" and observation.result.success:
            state["missing"] = 0.0
        goals = {"a": state["a"], "b": 1 - state["a"]}
        return Beliefs(goals, knowledge=0, hazards={"missing": state["missing"]})

    @hookimpl
    def propose(self, turn):
        def word(index):
            return Policy(type="CLARIFYING_INTERACTION", action="ask", options=["ab"[index]])

        yield Questions(CONFIRMATIONS, [turn.preferences.costs.question] * 2, word)
        if turn.beliefs.hazards.get("missing"):
            branches = [Branch(0.9, {"missing": 0}), Branch(0.1)]
            yield Act("EPISTEMIC_EXPLORATION", "retrieve", 0.2, branches, "it is written down", counts=[9, 1])

    @hookimpl
    def perform(self, turn):
        turn.put(turn.collection("searches"), Record(str(turn.rng.random())))
        return Result(guidance=Guidance(passages=[Memory(id="1", text="found")]))

    @hookimpl
    def learn(self, turn):
        if feedback := turn.observation.feedback:
            lesson = Record(turn.observation.id, {"success": feedback.success})
            turn.put(turn.collection("lessons", shared=True), lesson)
