"""With a multilingual embedder, an agent written in English serves messages in other scripts."""

import pytest

from conation import Config, Engine
from conation_cli.commands.chat import EXAMPLE
from tests.installs.multilingual import MultilingualEmbeddings

FACTS = {
    "I live in Leeds": "我住在哪里？",
    "Мою собаку зовут Рекс": "私の犬の名前は？",
    "私はピーナッツアレルギーです": "На что у меня аллергия?",
    "أعمل ممرضة في المستشفى": "What is my job?",
    "मुझे क्रिकेट खेलना पसंद है": "ما هي رياضتي المفضلة؟",
}
"""Each with a question about it in another script."""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """The example agent, whose memories were stored under the default, English embedder."""
    database = f"sqlite:///{tmp_path_factory.mktemp('agent') / 'conation.db'}"
    config = Config.from_file(EXAMPLE / "agent.yaml", database=database)
    with Engine(config) as english:
        for fact in FACTS:
            english.remember(fact, user="known")
    with Engine(config, embedder=MultilingualEmbeddings()) as engine:
        yield engine


def reply_to(engine, text, user="stranger"):
    decision = engine.settle(engine.decide(text, session=text, user=user))
    assert decision.failures == []
    return decision


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("荷物がまだ届きません", "track_order"),
        ("我的包裹还没有到", "track_order"),
        ("Моя посылка до сих пор не пришла", "track_order"),
        ("طردي لم يصل بعد", "track_order"),
        ("मेरा पार्सल अभी तक नहीं आया", "track_order"),
        ("พัสดุของฉันยังไม่มาถึง", "track_order"),
        ("자전거를 반품하고 환불받고 싶어요", "return_item"),
        ("Θέλω να ακυρώσω την παραγγελία μου", "cancel_order"),
    ],
)
def test_the_goal_is_answered_or_offered_first(engine, text, goal):
    decision = reply_to(engine, text)
    if decision.policy.action == "ask":
        decision = engine.settle(engine.decide("1", session=text, user="stranger"))
    assert (decision.policy.action, decision.policy.goal) == ("answer", goal)


def test_a_request_out_of_scope_ends_in_a_hand_off(engine):
    decision = reply_to(engine, "ローマ行きの安い航空券を探して")
    while decision.policy.action == "ask":
        decision = engine.settle(engine.choose(None, session=decision.session, user="stranger"))
    assert decision.policy.action == "handoff"


@pytest.mark.parametrize("text", ["我应该多久给链条上一次油？", "كم مرة يجب أن أزيت السلسلة؟"])
def test_english_knowledge_is_retrieved(engine, text):
    assert reply_to(engine, text).guidance.passages[0].text.startswith("Oil the chain")


@pytest.mark.parametrize(("fact", "question"), FACTS.items())
def test_old_memories_are_recalled_across_scripts(engine, fact, question):
    assert engine.recall(question, user="known", k=1)[0].text == fact
