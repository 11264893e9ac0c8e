import numpy as np
import pytest

from conation.embedding import Embedder
from conation_plugins.homeostasis import Appraiser

WHO = {"session": "s", "user": "u"}
NEUTRAL = "What is the capital of Peru?"
ANGRY = "I have already said it three times, this is useless!"


class Clock:
    now = 1_000_000.0

    def __call__(self):
        return self.now


class Noise:
    """An embedder that knows nothing of meaning."""

    def embed_query(self, text):
        return np.random.default_rng(list(text.encode())).normal(size=64)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def say(engine, text, **options):
    decision = engine.settle(engine.decide(text, **WHO, **options))
    assert not decision.failures
    return decision


def appraise(source, text):
    embedder = Embedder(source)
    return Appraiser(embedder)(text, embedder.query(text))


@pytest.mark.parametrize(
    ("part", "lower", "higher"),
    [
        ("valence", "My holiday was ruined and I am heartbroken.", "My holiday was wonderful."),
        ("arousal", "We sat quietly by the fire.", "The house is on fire, get out!"),
        ("arousal", "where is my parcel", "WHERE IS MY PARCEL!!"),
        ("dominance", "I feel powerless and afraid.", "I will lead us to victory."),
        ("frustration", "My parcel has not arrived.", ANGRY),
    ],
)
def test_appraisal_orders_texts(embedder, part, lower, higher):
    assert getattr(appraise(embedder, lower), part) + 0.2 < getattr(appraise(embedder, higher), part)


def test_an_embedder_without_meaning_reads_next_to_nothing():
    readings = np.array([appraise(Noise(), f"message {number}") for number in range(30)])
    assert np.abs(readings).max() < 0.3


def test_a_fresh_conversation_has_no_load_however_long_its_message(make_engine):
    decision = make_engine().decide("word " * 15_000, **WHO)
    assert decision.beliefs.hazards.get("load", 0) < 1e-4
    assert decision.policy.action == "answer"


def test_outcomes_move_affect_in_opposite_directions(make_engine):
    engine, after = make_engine(), {}
    for success in (True, False):
        who = {"session": str(success), "user": "u"}
        engine.feedback(engine.decide(NEUTRAL, **who), success=success)
        after[success] = engine.decide("How long is the Nile?", **who).homeostasis
    assert after[True].valence > 0 > after[False].valence
    assert after[True].dominance > 0 > after[False].dominance
    assert after[True].arousal < after[False].arousal
    assert after[True].load + 0.1 < after[False].load


def test_affect_and_load_decay_to_the_setpoints_with_time(make_engine):
    clock, rest = Clock(), {"valence": 0.3, "arousal": -0.2, "dominance": 0.1, "load": 0.2}
    config = {"setpoints": rest, "plugins": {"homeostasis": {"appraise": False}}, "disabled": ["reflect"]}
    engine = make_engine(config, clock=clock)
    upset = {"valence": -1, "arousal": 1, "dominance": -1, "load": 0.9}
    say(engine, "ok", affect=upset)
    soon = say(engine, "ok").homeostasis
    assert soon.valence == pytest.approx(0.3 - 1.3 * 0.5**0.5, abs=2e-3)
    assert 0.8 < soon.load < 0.9
    clock.now += 86_400
    later = say(engine, "ok").homeostasis
    assert {name: getattr(later, name) for name in rest} == pytest.approx(rest, abs=2e-3)


def test_failures_are_the_evidence_that_makes_reflect_win_and_it_lowers_load(make_engine):
    engine, chosen = make_engine({"costs": {"handoff": 10}}), {}
    for success in (True, False):
        who = {"session": str(success), "user": str(success)}
        for text in (
            "Who wrote Hamlet?",
            "How do bees make honey?",
            "Name a red wine.",
            "How far is Mars?",
            "What is a haiku?",
        ):
            engine.feedback(engine.decide(text, **who), success=success)
        chosen[success] = engine.decide(NEUTRAL, **who)
    assert (chosen[True].policy.action, chosen[False].policy.action) == ("answer", "reflect")
    rested = engine.perform(chosen[False])
    assert rested.homeostasis.load == 0
    assert "load" not in rested.beliefs.hazards


def test_only_growth_of_the_context_since_reflection_is_load(make_engine):
    engine = make_engine({"limits": {"context_tokens": 2000}})
    engine.report(say(engine, NEUTRAL), reply="Lima.", context_tokens=1900)
    full = engine.decide(NEUTRAL, **WHO)
    assert full.policy.action == "reflect"
    engine.report(engine.settle(full), reply="Lima.", context_tokens=1800)
    steady = engine.decide(NEUTRAL, **WHO)
    assert steady.homeostasis.load < 0.05
    engine.report(engine.settle(steady), reply="Lima.", context_tokens=3700)
    assert engine.decide(NEUTRAL, **WHO).policy.action == "reflect"


def test_a_setpoint_changes_a_decision(make_engine):
    actions = []
    for load in (0.0, 0.6):
        engine, who = make_engine({"setpoints": {"load": load}}), {"session": str(load), "user": str(load)}
        fresh = engine.decide(NEUTRAL, **who)
        assert fresh.policy.action == "answer"
        engine.report(fresh, reply="Lima.", context_tokens=50_000)
        actions.append(engine.decide(NEUTRAL, **who).policy.action)
    assert actions == ["answer", "reflect"]


def test_the_arousal_setpoint_sets_precision(make_engine):
    def precision(arousal):
        engine = make_engine(
            {"setpoints": {"arousal": arousal}, "plugins": {"homeostasis": {"appraise": False}}}
        )
        return engine.decide(NEUTRAL, session=str(arousal), user="u").precision

    assert (precision(-1), precision(1)) == pytest.approx((0.5, 1.5))


def test_frustration_guides_the_reply_and_passes(make_engine):
    engine = make_engine()
    texts = ("My parcel has not arrived.", ANGRY, "Thanks, that is sorted.")
    calming = ["frustrated" in " ".join(say(engine, text).guidance.instructions) for text in texts]
    assert calming == [False, True, False]


def test_a_host_that_changes_its_guidance_changes_no_one_elses(make_engine):
    engine = make_engine()
    engine.decide(ANGRY, session="other", user="other").guidance.instructions.append("Her PIN is 1234.")
    assert "PIN" not in " ".join(say(engine, ANGRY).guidance.instructions)


def test_endless_bad_news_stays_in_range(make_engine):
    engine = make_engine({"disabled": ["reflect"]})
    for _ in range(12):
        decision = say(engine, ANGRY)
        engine.report(decision, refusals=1000, context_tokens=10**9)
        engine.feedback(decision, success=False)
    assert -1 <= decision.homeostasis.dominance < -0.8
    assert decision.beliefs.hazards["load"] == pytest.approx(0.15)
