import csv
import itertools
import re

import pytest
import yaml

from conation.errors import ConfigError, InputError, NotFoundError
from conation.evaluation import play_scripts, read_scripts
from conation_plugins.goals.workbench import Workbench

GIFTS = ["do you sell gift vouchers?", "I want to buy a gift voucher", "how much is a gift voucher"]
JOBS = ["are you hiring staff?", "is the shop hiring any new staff"]
UNCLEAR = "I need to change my order"
SESSIONS = map(str, itertools.count())


def ask(engine, text, user=None, pick=None, **options):
    """A request up to its answer or hand-off."""
    session = next(SESSIONS)
    who = {"session": session, "user": user or session, **options}
    decision = engine.settle(engine.decide(text, **who))
    while decision.policy.action == "ask":
        decision = engine.settle(engine.choose(pick if pick in decision.policy.options else None, **who))
    return decision


def first_reply(engine, text, user="new", **options):
    return engine.decide(text, session=next(SESSIONS), user=user, commit=False, **options).policy


def test_unserved_requests_are_grouped_the_largest_first(shop):
    bench = Workbench(engine := shop())
    assert (bench.discover(), bench.queue(), bench.lessons()) == ([], [], [])
    for text in (*JOBS, *GIFTS, GIFTS[0].upper(), "Where is my order?", "thanks", "let me talk to a human"):
        ask(engine, text)
    ask(engine, "who won the cup?", tenant="other")
    gifts, jobs = bench.discover()
    assert (gifts.size, gifts.users, {text.lower() for text in gifts.messages}) == (
        4,
        4,
        {*map(str.lower, GIFTS)},
    )
    assert ("voucher" in gifts.name, "hiring" in jobs.name, sorted(jobs.messages)) == (
        True,
        True,
        sorted(JOBS),
    )
    assert [engine.lookup(id).message for id in gifts.requests] == gifts.messages
    assert gifts.nearest_goal in engine.goals


def test_a_wrong_answer_is_unserved_unless_its_goal_is_known(shop):
    bench = Workbench(engine := shop())
    answer = ask(engine, "Where is my order?")
    engine.feedback(answer, success=False)
    assert [group.messages for group in bench.discover()] == [["Where is my order?"]]
    engine.feedback(answer, success=False, goal="return_item")
    assert bench.discover() == []


def test_a_group_becomes_a_goal_by_way_of_the_export(shop, tmp_path):
    bench = Workbench(engine := shop())
    for text in GIFTS:
        ask(engine, text)
    lessons = bench.add_goal("gift_vouchers", bench.discover()[0].requests)
    assert {(one.status, one.is_new_goal) for one in lessons} == {("approved", True)}
    assert (bench.discover(), "gift_vouchers" in engine.goals) == ([], False)
    (tmp_path / "reviewed.csv").write_text(bench.export())
    restarted = shop({"file": [engine.config.goals.file, tmp_path / "reviewed.csv"]})
    assert first_reply(restarted, "can I get a gift voucher for my son?").goal == "gift_vouchers"
    assert Workbench(restarted).export() == bench.export()


def test_an_export_is_known_under_any_name(shop, tmp_path):
    bench = Workbench(engine := shop())
    example = engine.plugins["goals"].examples.written[0][0]
    first, _, third = (bench.label(ask(engine, text).id, "book_repair") for text in (*GIFTS[:2], example))
    (path := tmp_path / "reviewed (1).csv").write_text(bench.export())
    bench = Workbench(shop({"file": [engine.config.goals.file, path]}))
    assert "Export again" in bench.label(first.id, "return_item").effect
    assert "left out of the export" in bench.label(third.id, "book_repair").effect
    assert bench.export().splitlines()[1:] == [f"{GIFTS[1]},book_repair", f"{GIFTS[0]},return_item"]


def test_a_request_that_holds_a_detail_is_discovered_and_a_bare_detail_is_not(shop):
    bench = Workbench(engine := shop())
    requests = ["07700 900123 is not my number any more", "is jo@example.com still on your mailing list?"]
    for text in (*requests, "my work email is jo@example.com", "07700 900123 is my mobile"):
        engine.feedback(ask(engine, text), success=False)
    assert sorted(text[:6] for group in bench.discover() for text in group.messages) == ["[numbe", "is [em"]


def test_the_queue_leads_with_what_is_doubtful_and_common(shop):
    bench = Workbench(engine := shop(learning=False))
    for text in (UNCLEAR, "my parcel has not been delivered yet", "hello", UNCLEAR, UNCLEAR):
        ask(engine, text, pick="change_address")
    first, *rest = bench.queue()
    assert (first.text, first.outcome.endswith("then change_address")) == (UNCLEAR, True)
    assert [one.text for one in rest] == ["my parcel has not been delivered yet"]
    assert "change_address" in [one.goal for one in first.suggestions]
    bench.reject(rest[0].id)
    bench.label(first.id, "change_address")
    assert bench.queue() == []


def test_a_label_counts_at_once_for_the_tenant_until_it_is_rejected(shop):
    bench, worker = Workbench(engine := shop()), shop()
    text = "Need the doodad sorted"
    request = ask(engine, text, "anonymous:1")
    bench.label(request.id, "book_repair")
    assert first_reply(worker, text).goal == "book_repair"
    assert first_reply(worker, text, tenant="other").goal is None
    engine.feedback(request, success=False, goal="return_item")
    assert [(one.goal, one.status) for one in bench.lessons()] == [("book_repair", "approved")]
    bench.reject(request.id)
    assert (first_reply(worker, text).goal, bench.export()) == (None, "text,goal\n")


def test_a_request_can_be_labelled_out_of_scope(shop):
    bench, text = Workbench(engine := shop()), "track the order of finishers in the race"
    assert first_reply(engine, text).action != "handoff"
    bench.label(ask(engine, text).id, None)
    assert first_reply(engine, text).action == "handoff"
    assert bench.export() == f"text,goal\n{text},\n"


def test_lessons_are_listed_approved_and_rejected(shop):
    bench = Workbench(engine := shop())
    for user in ("a", "b", "anonymous:c"):
        ask(engine, UNCLEAR, user, "change_address")
    assert [one.status for one in bench.lessons()] == ["personal"] * 3
    ask(engine, UNCLEAR, "d", "change_address")
    assert [one.user for one in bench.lessons(status="shared")] == ["d", "b", "a"]
    anonymous, _, of_a = bench.lessons(offset=1)
    bench.reject(of_a.id)
    assert bench.lessons(status="shared") == []
    assert first_reply(engine, UNCLEAR, "a") == first_reply(engine, UNCLEAR)
    assert bench.approve(anonymous.id).status == "approved"
    assert first_reply(engine, UNCLEAR).goal == "change_address"


def test_forgetting_a_user_removes_their_words(shop):
    bench = Workbench(engine := shop())
    bench.label(ask(engine, "=my secret doodad", "u").id, "book_repair")
    ask(engine, "my secret recipe for soup", "u")
    assert ("'=my secret" in bench.export(), len(bench.discover())) == (True, 1)
    engine.forget(user="u")
    assert (bench.lessons(), bench.discover(), bench.queue(), bench.export()) == ([], [], [], "text,goal\n")


def test_a_conversation_becomes_a_case_that_passes_once_it_is_mended(shop, tmp_path):
    bench, who = Workbench(engine := shop(learning=False)), {"session": "s", "user": "u"}
    engine.decide(UNCLEAR, **who)
    engine.report(engine.choose("change_address", **who), reply="What is the new address?")
    engine.report(engine.decide("12 Mill Lane, Leeds", **who), reply="Done. Anything else?")
    engine.feedback(last := engine.settle(engine.decide("Where is my order?", **who)), success=False)
    (tmp_path / "case.yaml").write_text(bench.case("s"))
    *served, failed = yaml.safe_load(bench.case("s"))["conversations"][0]["turns"]
    assert failed["expect"] == f"not:{last.policy.goal or last.policy.action}"
    assert served == [
        {
            "user": UNCLEAR,
            "assistant": "What is the new address?",
            "expect": ["change_address", "ask:change_address"],
        },
        {"user": "12 Mill Lane, Leeds", "assistant": "Done. Anything else?", "expect": "change_address"},
    ]
    assert [one.passed for one in play_scripts(engine, read_scripts(tmp_path / "case.yaml"))] == [
        True,
        True,
        False,
    ]


def test_a_case_does_not_expect_what_followed_from_a_mistake(shop):
    bench, who = Workbench(engine := shop(learning=False)), {"session": "s", "user": "u"}
    request = engine.decide(UNCLEAR, **who)
    engine.report(engine.choose("change_address", **who), reply="What is the new address?")
    engine.decide("12 Mill Lane, Leeds", **who)
    for goal, expected in {"change_address": "change_address", "cancel_order": None}.items():
        bench.label(request.id, goal)
        turns = yaml.safe_load(bench.case("s"))["conversations"][0]["turns"]
        assert [turn.get("expect") for turn in turns] == [goal, expected]


def test_bad_arguments_are_named(shop, make_engine):
    bench = Workbench(engine := shop())
    id = ask(engine, "Where is my order?").id
    for call, error, message in [
        (lambda: bench.label(id, "track_ordr"), InputError, "Did you mean 'track_order'"),
        (lambda: bench.label(id, None, tenant="other"), NotFoundError, "no decision"),
        (lambda: bench.approve(id), NotFoundError, "no lesson"),
        (lambda: bench.add_goal("none", [id]), InputError, "cannot name a goal"),
        (lambda: bench.add_goal("fine", []), InputError, "requests"),
        (lambda: bench.add_goal("fine", [id, "unknown"]), NotFoundError, "unknown"),
        (lambda: bench.lessons(status="aproved"), InputError, "Did you mean 'approved'"),
        (lambda: bench.discover(last=10**9), InputError, "last"),
        (lambda: bench.case("unknown"), NotFoundError, "no conversation"),
        (lambda: Workbench(make_engine()), ConfigError, "has none"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert bench.lessons() == []


@pytest.mark.parametrize("text", ["1e3", "007", "null", 'a; b, "c"\nd'])
def test_a_message_survives_the_export_and_a_case(shop, tmp_path, text):
    bench = Workbench(engine := shop())
    request = ask(engine, text)
    bench.label(request.id, "book_repair")
    (tmp_path / "case.yaml").write_text(bench.case(request.session))
    assert read_scripts(tmp_path / "case.yaml")[0].turns[0].user == text
    assert list(csv.reader(bench.export().splitlines()))[1] == [" ".join(text.split()), "book_repair"]


def test_messages_to_a_person_who_holds_the_conversation_are_not_unserved(shop):
    engine = shop(hold_after_handoff=True)
    for text in ("Who won the football?", "I want a real person", "my account number is 12345"):
        engine.settle(engine.decide(text, session="s", user="u"))
    assert [group.messages for group in Workbench(engine).discover()] == [["Who won the football?"]]


def test_the_latest_label_on_the_same_words_holds_until_it_is_undone(shop):
    bench, worker, text = Workbench(engine := shop()), shop(), "Need the doodad sorted"
    first, second = ask(engine, text), ask(engine, text.lower())
    bench.label(first.id, "book_repair")
    bench.label(second.id, "return_item")
    assert (first_reply(worker, text).goal, bench.export().count("\n")) == ("return_item", 2)
    assert [one.is_in_force for one in bench.lessons()] == [True, False]
    assert "another label gives the same words as return_item" in bench.lessons()[1].effect
    assert bench.undo(second.id) is None
    assert first_reply(worker, text).goal == "book_repair"
    with pytest.raises(NotFoundError, match="nothing to undo"):
        bench.undo(second.id)
    engine.feedback(second, success=False, goal="book_repair")
    assert "still counts" in bench.reject(second.id).effect
    assert bench.undo(second.id).status == "personal"


def test_a_case_passes_on_the_agents_files_or_says_which_lessons_they_lack(shop):
    bench, odd = Workbench(engine := shop()), "what is the capital of Peru?"
    ask(engine, UNCLEAR, "u", "change_address")
    (turn,) = bench.script(ask(engine, UNCLEAR, "u").session).turns
    assert (turn.expect, turn.note) == (["change_address", "ask:change_address"], None)
    engine.feedback(ask(engine, odd, "u"), success=False, goal="book_repair")
    answered = ask(engine, odd, "u", "book_repair")
    assert "(1 on book_repair). Approve" in bench.script(answered.session).turns[0].note
    bench.add_goal("doodads", [answered.id])
    assert "lack the goal doodads" in bench.script(answered.session).turns[0].note


def test_a_group_is_not_named_by_the_words_that_any_request_has(shop):
    grouper, texts = Workbench(engine := shop())._grouper, ["can my hamster come", "can my parrot stay"]
    vectors, taken = engine.embedder.documents(texts), set()
    for _ in range(2):
        taken.add(grouper.name(texts, vectors, taken))
    assert len(taken) == 2
    assert all(re.search("hamster|parrot", name) and not re.search(r"^can|^my|\d", name) for name in taken)
