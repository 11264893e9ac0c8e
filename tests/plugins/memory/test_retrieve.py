import logging
from itertools import cycle

import pytest
from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.store.memory import InMemoryStore

from conation.errors import ConfigError, InputError
from conation.plugin import Plugin, hookimpl
from conation_plugins.memory import MemoryPlugin

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

REFUNDS = "Refunds reach your account in five working days."
ASK_REFUNDS = "how long do refunds take?"
GOALS = [
    {"name": "lost_card", "examples": ["I lost my card", "my card was stolen"], "answer": "Freeze it."},
    {"name": "change_pin", "examples": ["change my PIN", "I forgot my PIN"], "answer": "Use the app."},
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "help").mkdir()
    (tmp_path / "help" / "hours.md").write_text("# Opening hours\nBranches open from 9 to 5 on weekdays.")
    return tmp_path / "help"


def first(engine, text, session="s", user="u1"):
    return engine.decide(text, session=session, user=user)


def texts(decision):
    return [passage.text for passage in decision.guidance.passages]


def wiki(query, tenant, user):
    return [f"A passage on {query.splitlines()[-1]}"]


def test_one_document_flips_a_handoff_to_a_search_and_an_answer(make_engine, folder):
    engine = make_engine({"knowledge": [folder], "goals": GOALS})
    assert first(engine, ASK_REFUNDS, "before").policy.action == "handoff"
    (folder / "refunds.html").write_text(f"<h1>Refunds</h1><p>{REFUNDS}</p>")
    decision = first(engine, ASK_REFUNDS, "after")
    assert (decision.policy.type, decision.policy.action) == ("EPISTEMIC_EXPLORATION", "retrieve")
    assert decision.candidates[0].efe < decision.candidates[1].efe
    answer = engine.perform(decision)
    assert (answer.policy.action, answer.policy.goal, answer.guidance.reply) == ("answer", None, REFUNDS)
    assert [passage.source for passage in answer.guidance.passages] == ["help/refunds.html: Refunds"]


def test_one_fact_flips_an_answer_to_a_search(make_engine):
    engine = make_engine()
    engine.remember("My dog is called Rex", user="u1")
    assert first(engine, "where do I live?", "before").policy.action == "answer"
    engine.remember("I live in Leeds", user="u1")
    decision = first(engine, "where do I live?", "after")
    assert decision.policy.action == "retrieve"
    assert texts(engine.perform(decision)) == ["I live in Leeds"]


def test_a_search_that_costs_more_than_it_saves_loses(make_engine, folder):
    for cost, action in ((0.2, "retrieve"), (5, "handoff")):
        engine = make_engine({"knowledge": [folder], "costs": {"retrieve": cost}})
        assert first(engine, "when do branches open?", f"s{cost}").policy.action == action


def test_a_goal_with_its_own_answer_and_small_talk_need_no_search(make_engine, folder):
    (folder / "cards.md").write_text("# Lost cards\nIf you lost your card, freeze it. Thanks!")
    engine = make_engine({"knowledge": [folder], "goals": GOALS})
    assert first(engine, "I lost my card").policy.goal == "lost_card"
    assert first(engine, "thanks").policy.action == "answer"


@pytest.mark.parametrize(("chance", "goal"), [(0.7, None), (0.99, "lost_card")])
def test_a_close_passage_outweighs_a_goal_unless_that_is_nearly_certain(make_engine, folder, chance, goal):
    class Classifier(Plugin):
        @hookimpl
        def classify(self):
            return {"lost_card": chance}

    engine = make_engine({"knowledge": [folder], "goals": GOALS}, plugins=[Classifier])
    answer = engine.settle(first(engine, "when do branches open?"))
    assert (answer.policy.action, answer.policy.goal) == ("answer", goal)


def test_what_was_said_is_searched_only_from_another_session(make_engine):
    engine = make_engine()
    first(engine, "My dog is called Rex", "monday")
    assert first(engine, "what is my dog's name?", "monday").policy.action == "answer"
    assert texts(engine.settle(first(engine, "what is my dog's name?", "friday"))) == ["My dog is called Rex"]


def test_what_is_said_on_the_way_to_a_question_is_remembered(make_engine):
    engine, said = make_engine(), "My dog is called Rex, can you suggest a walk?"
    first(engine, said, "monday")
    assert texts(engine.settle(first(engine, "what is my dog called?", "friday"))) == [said]


def test_a_user_can_ask_for_all_that_is_known_of_them(make_engine):
    engine, facts = make_engine({"goals": GOALS}), {"I am allergic to peanuts", "My booking is XK42PQ"}
    for fact in facts:
        engine.remember(fact, user="u1")
    answer = engine.settle(first(engine, "What do you know about me?"))
    assert (answer.policy.action, set(texts(answer))) == ("answer", facts)


def test_knowledge_follows_edits_and_deletions(make_engine, folder):
    engine = make_engine({"knowledge": [folder]})
    (folder / "hours.md").write_text("# Opening hours\nBranches open from 8 to 6.")
    assert texts(engine.settle(first(engine, "when do branches open?"))) == ["Branches open from 8 to 6."]
    (folder / "hours.md").unlink()
    assert engine.plugin(MemoryPlugin).search("branches", user="u1", partitions=["documents"]) == []


def test_knowledge_follows_links_once_and_names_what_it_cannot_read(make_engine, folder, tmp_path, caplog):
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies" / "refunds.txt").write_text(REFUNDS)
    (folder / "policies").symlink_to(tmp_path / "policies")
    (folder / "loop").symlink_to(folder)
    (folder / "broken.md").symlink_to(tmp_path / "gone.md")
    (folder / "terms.PDF").write_bytes(b"%PDF")
    with caplog.at_level(logging.WARNING):
        memory = make_engine({"knowledge": [folder, folder / "policies"]}).plugin(MemoryPlugin)
    assert [found.source for found in memory.search("refunds", user="u1")] == [
        "help/policies/refunds.txt",
        "help/hours.md: Opening hours",
    ]
    assert "terms.PDF" in caplog.text


@pytest.mark.parametrize("settling", [0, 10**12])
def test_a_new_file_in_a_subfolder_is_seen_by_the_next_message(make_engine, folder, monkeypatch, settling):
    monkeypatch.setattr("conation_plugins.memory.documents.SETTLED_NS", settling)
    (folder / "more").mkdir()
    engine = make_engine({"knowledge": [folder]})
    (folder / "more" / "refunds.md").write_text(REFUNDS)
    assert texts(engine.settle(first(engine, ASK_REFUNDS))) == [REFUNDS]


def test_a_large_new_file_is_read_off_the_reply_path(make_engine, folder, monkeypatch):
    monkeypatch.setattr("conation_plugins.memory.documents.FEW_BYTES", 80)
    engine = make_engine({"knowledge": [folder]})
    (folder / "refunds.md").write_text(REFUNDS)
    assert first(engine, ASK_REFUNDS, "at once").policy.action == "answer"
    engine.plugin(MemoryPlugin).flush()
    assert texts(engine.settle(first(engine, ASK_REFUNDS))) == [REFUNDS]


def test_an_unreadable_file_is_named_and_its_passages_stay(make_engine, folder, monkeypatch):
    memory = make_engine({"knowledge": [folder]}).plugin(MemoryPlugin)
    monkeypatch.setattr("conation_plugins.memory.documents.MAX_FILE_BYTES", 100)
    (folder / "hours.md").write_text("x" * 101)
    assert "hours.md has 101 bytes" in memory.flush()[0].error
    assert "9 to 5" in memory.search("branches", user="u1")[0].text
    with pytest.raises(ConfigError, match=r"hours\.md"):
        make_engine({"knowledge": [folder]})


def test_unchanged_passages_are_not_embedded_again(make_engine, folder, embedder, monkeypatch, tmp_path):
    monkeypatch.setenv("CONATION_CACHE", str(tmp_path / "cache"))
    seen = []
    (folder / "hours.md").write_text("Kiosks never close.")

    class Counting:
        embed_query = staticmethod(embedder.embed_query)

        def embed_documents(self, texts):
            seen.extend(text for text in texts if "Kiosks" in text)
            return embedder.embed_documents(texts)

    for _ in range(2):
        make_engine({"knowledge": [folder]}, embedder=Counting())
    assert len(seen) == 1
    assert [path.name for path in folder.iterdir()] == ["hours.md"]


def test_a_langchain_retriever_is_a_partition(make_engine, embedder):
    store = InMemoryVectorStore(embedder)
    store.add_documents([Document(REFUNDS, metadata={"source": "policy.pdf"})])
    engine = make_engine({"goals": GOALS})
    engine.plugin(MemoryPlugin).add_partition("policies", store.as_retriever())
    answer = engine.settle(first(engine, ASK_REFUNDS))
    assert answer.policy.action == "answer"
    assert [(p.partition, p.source, p.text) for p in answer.guidance.passages] == [
        ("policies", "policy.pdf", REFUNDS)
    ]
    assert engine.settle(first(engine, "who painted the Mona Lisa?")).policy.action == "handoff"


def test_a_langgraph_store_is_searched_in_the_users_own_namespace(make_engine, embedder):
    store = InMemoryStore(
        index={"embed": lambda texts: [v.tolist() for v in embedder.embed_documents(texts)], "dims": 384}
    )
    store.put(("memories", "default", "ann@example%2Ecom"), "home", {"text": "I live in Leeds"})
    engine = make_engine()
    engine.plugin(MemoryPlugin).add_partition("profile", store)
    for user, found in (("ann@example.com", ["I live in Leeds"]), ("ann", [])):
        answer = engine.settle(first(engine, "where do I live?", user, user))
        assert (answer.policy.action, texts(answer)) == ("answer", found)


def test_a_retriever_that_fails_is_named_and_the_other_results_stay(make_engine, folder):
    engine = make_engine({"knowledge": [folder]})
    engine.plugin(MemoryPlugin).add_partition("wiki", lambda *_: 1 / 0)
    decision = engine.perform(first(engine, "when do branches open?"))
    assert (decision.policy.action, texts(decision)) == ("answer", ["Branches open from 9 to 5 on weekdays."])
    assert [(failure.plugin, failure.hook) for failure in decision.failures] == [("memory.wiki", "perform")]


async def test_an_async_function_is_a_partition_and_a_deep_search_takes_two_steps(make_engine):
    async def orders(query, tenant, user):
        return ["Its courier is Swift"] if "Order 7" in query else [f"Order 7 belongs to {user}"]

    engine = make_engine()
    memory = engine.plugin(MemoryPlugin)
    memory.add_partition("orders", orders)
    assert texts(await engine.asettle(first(engine, "who brings my parcel?"))) == ["Order 7 belongs to u1"]
    found = await memory.asearch("who brings my parcel?", user="u1", partitions=["orders"], deep=True)
    assert [passage.text for passage in found] == ["Order 7 belongs to u1", "Its courier is Swift"]


def test_procedures_are_a_partition(make_engine):
    engine = make_engine({"goals": GOALS})
    for number in range(6):
        answer = engine.settle(first(engine, "I lost my card", f"s{number}"))
        engine.report(answer, tools=["find_card", "freeze_card"])
        engine.feedback(answer, success=True)
    engine.tick()
    assert engine.plugin(MemoryPlugin).search("freezing cards", user="u2", partitions="procedures") == []
    (found,) = engine.plugin(MemoryPlugin).search("freezing cards", user="u1", partitions=["procedures"])
    assert (found.partition, "freeze_card" in found.text) == ("procedures", True)


def test_bad_partitions_are_refused(make_engine):
    memory = make_engine().plugin(MemoryPlugin)
    with pytest.raises(ConfigError, match="Give a retriever"):
        memory.add_partition("wiki", 42)
    with pytest.raises(ConfigError, match="taken"):
        memory.add_partition("facts", wiki)
    with pytest.raises(InputError, match="Did you mean 'facts'"):
        memory.search("x", user="u1", partitions=["fact"])


def way(decision):
    arguments = decision.policy.arguments
    return (arguments["partitions"], arguments["deep"]) if decision.policy.action == "retrieve" else None


def train(engine, question, good, rounds=40, users=("u1",)):
    for number, user in zip(range(rounds), cycle(users)):
        decision = first(engine, question, f"{user} {question} {number}", user)
        engine.feedback(engine.settle(decision), success=way(decision) == good)


@pytest.mark.parametrize("good", [None, (["wiki"], True), (["manuals"], False)])
def test_feedback_teaches_whether_where_and_how_deep_to_search(make_engine, good):
    engine = make_engine(
        {"plugins": {"memory": {"partitions": {"wiki": "tests.plugins.memory.test_retrieve:wiki"}}}}
    )
    if good and good[0] == ["manuals"]:
        engine.plugin(MemoryPlugin).add_partition("manuals", wiki)
    assert way(first(engine, ASK_REFUNDS, "before")) != good
    users = [f"user {number}" for number in range(10)]
    train(engine, ASK_REFUNDS, good, rounds=30, users=users)
    assert way(first(engine, ASK_REFUNDS, "after", "u2")) == good
    for user in users:
        engine.forget(user=user)
    assert way(first(engine, ASK_REFUNDS, "forgotten", "u2")) != good


def test_one_users_feedback_and_empty_searches_stop_the_searching_for_nobody_else(make_engine):
    engine = make_engine()
    engine.plugin(MemoryPlugin).add_partition("wiki", lambda query, tenant, user: [REFUNDS] * (user != "u1"))
    train(engine, ASK_REFUNDS, None, rounds=30)
    assert way(first(engine, ASK_REFUNDS, "own")) is None
    assert way(first(engine, ASK_REFUNDS, "other", "u2")) == (["wiki"], False)


@pytest.mark.parametrize("good", [None, (["wiki"], False), (["wiki"], True)])
def test_logged_outcomes_teach_which_way_works(make_engine, good):
    engine = make_engine()
    memory = engine.plugin(MemoryPlugin)
    memory.add_partition("wiki", wiki)
    worked = {"direct": good is None, "wiki": good == (["wiki"], False), "wiki:deep": good is not None}
    for n in range(30):
        memory.teach(f"Who won the cup in {1950 + n}?", worked)
    assert way(first(engine, "Who won the cup in 1999?")) == good


@pytest.mark.parametrize(("cost", "searches"), [(0.2, True), (1.0, False)])
def test_a_search_that_helps_a_little_is_made_only_if_it_is_cheap(make_engine, cost, searches):
    engine = make_engine({"costs": {"wrong": 10, "retrieve": cost}})
    memory = engine.plugin(MemoryPlugin)
    memory.add_partition("wiki", wiki)
    for n in range(100):
        helped = n % 20 < 11
        outcomes = {"direct": n % 20 < 10, "wiki": helped, "wiki:deep": helped}
        memory.teach(f"Who won the cup in {1900 + n}?", outcomes)
    decision = first(engine, "Who won the cup in 2005?")
    assert decision.policy.action == ("retrieve" if searches else "answer")
    assert not decision.guidance.unanswered


def test_later_feedback_replaces_earlier_and_failures_never_force_a_handoff(make_engine, folder):
    engine, ask = make_engine({"knowledge": [folder]}), "when do branches open?"
    answers = [engine.settle(first(engine, ask)) for _ in range(3)]
    for answer in answers:
        engine.feedback(answer, success=False)
    assert way(first(engine, ask, "failed")) == (["documents"], True)
    for answer in answers:
        engine.feedback(answer, success=True)
    assert way(first(engine, ask, "mended")) == (["documents"], False)
    train(engine, ask, good="never", rounds=15)
    assert engine.settle(first(engine, ask, "last")).policy.action == "answer"
